import asyncio
import os
import subprocess
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import Response

from dispatcher.data_folder import DataFolder
from tests.processes import DISPATCHER, free_port, wait_until

pytestmark = pytest.mark.slow


@contextmanager
def board(port):
    """A stand-in for /mcp, whose `wait` ends only by being cancelled."""
    server, cancelled = MCPServer("board", instructions="Be brief."), threading.Event()

    @server.tool()
    def echo(text: str) -> str:
        return text

    @server.tool()
    async def wait(context: Context) -> None:
        try:
            await context.report_progress(1, 2, "Running")
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    app = server.streamable_http_app(stateless_http=True)

    async def guarded(scope, receive, send):
        allowed = scope["type"] != "http" or (b"authorization", b"Bearer right") in scope["headers"]
        await (app if allowed else Response(status_code=401))(scope, receive, send)

    web = uvicorn.Server(uvicorn.Config(guarded, port=port, log_config=None))
    thread = threading.Thread(target=web.run, daemon=True)
    thread.start()
    wait_until(lambda: web.started)
    try:
        yield cancelled
    finally:
        web.should_exit = True
        thread.join(10)


def environment(folder, port, token):
    return {
        "PATH": os.environ["PATH"],
        "DISPATCHER_DATA_DIR": str(folder),
        "DISPATCHER_URL": f"http://127.0.0.1:{port}",
        "DISPATCHER_TOKEN": token,
    }


def test_calls_progress_and_cancels_are_relayed_across_a_restart(tmp_path):
    port = free_port()
    command, *args = [*DISPATCHER, "mcp"]
    env = environment(tmp_path, port, "right")

    async def journey():
        progress = asyncio.Queue()
        client = Client(StdioServerParameters(command=command, args=args, env=env))
        with board(port) as cancelled:
            await client.__aenter__()
            assert client.instructions == "Be brief."
            assert [tool.name for tool in (await client.list_tools()).tools] == ["echo", "wait"]
            waiting = asyncio.create_task(
                client.call_tool("wait", progress_callback=lambda *step: progress.put(step))
            )
            assert await progress.get() == (1, 2, "Running")
            echoed = await client.call_tool("echo", {"text": "meanwhile"})
            assert echoed.structured_content == {"result": "meanwhile"}
            waiting.cancel()
            assert await asyncio.to_thread(cancelled.wait, 10)
        down = await client.call_tool("echo", {"text": "down"})
        assert down.is_error
        assert "dispatcher serve" in down.content[0].text
        with board(port):
            assert not (await client.call_tool("echo", {"text": "back"})).is_error
        await client.__aexit__(None, None, None)

    asyncio.run(asyncio.wait_for(journey(), 60))
    assert not list(tmp_path.iterdir())


def test_without_a_url_it_finds_the_board_that_last_ran_here(tmp_path):
    with board(port := free_port()):
        env = environment(tmp_path, port, "bad")
        DataFolder(tmp_path).remember_address(env.pop("DISPATCHER_URL"))
        result = subprocess.run([*DISPATCHER, "mcp"], env=env, input=b"", capture_output=True)
    assert b"rejected" in result.stderr


@pytest.mark.parametrize(
    ("token", "running", "message"),
    [
        ("", True, "Set DISPATCHER_TOKEN"),
        ("bad", True, "rejected"),
        ("right", False, "Cannot reach"),
    ],
)
def test_a_bad_start_is_one_line(tmp_path, token, running, message):
    with board(port := free_port()):
        env = environment(tmp_path / "data", port if running else free_port(), token)
        result = subprocess.run(
            [*DISPATCHER, "mcp"], env=env, input="", capture_output=True, text=True, timeout=60
        )
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert message in line
    assert not (tmp_path / "data").exists()
