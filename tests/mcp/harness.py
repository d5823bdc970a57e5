"""The official client, calling the real ASGI application in this process over loopback HTTP.

def test_a_viewer_can_look(assistant_of, viewer, item):
    assistant = assistant_of(viewer)
    assert assistant.call("get_item", item_id=item.pk)["title"] == item.title
    assert "only read" in assistant.refusal("add_note", item_id=item.pk, text="Hello")

Outside tests/mcp, import the fixtures `assistant_of` and `mcp_url`.
"""

import socket
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from threading import Thread

import httpx2
import pytest
import uvicorn
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from backlog.people.tokens import create_token
from dispatcher.asgi import application
from tests.processes import PATIENCE_SECONDS


@asynccontextmanager
async def connected(url, token, *, verify=True, **options):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(
            headers=headers, timeout=PATIENCE_SECONDS, trust_env=False, verify=verify
        ) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


def content_of(result):
    assert not result.is_error, result.content[0].text
    return result.structured_content


class Assistant(ExitStack):
    """A connected client, for tests that are not themselves asynchronous."""

    def __init__(self, portal, connection):
        super().__init__()
        self.portal = portal
        self.client = self.enter_context(portal.wrap_async_context_manager(connection))

    def tools(self):
        return self.portal.call(self.client.list_tools).tools

    def start(self, tool, /, *, on_progress=None, **arguments):
        """A future of the tool's raw result. Cancelling it cancels the call."""
        return self.portal.start_task_soon(
            partial(self.client.call_tool, tool, arguments, progress_callback=on_progress)
        )

    def call(self, tool, /, **arguments):
        """The structured content of a call that must succeed."""
        return content_of(self.start(tool, **arguments).result())

    def refusal(self, tool, /, **arguments):
        """The words of a call that must be refused."""
        result = self.start(tool, **arguments).result()
        assert result.is_error, result.structured_content
        return result.content[0].text

    def pages(self, tool, /, **arguments):
        pages = [self.call(tool, **arguments)]
        while token := pages[-1]["next_page_token"]:
            pages.append(self.call(tool, page_token=token, **arguments))
        return pages


@pytest.fixture(scope="session")
def mcp_url():
    config = uvicorn.Config(
        application, lifespan="off", log_config=None, timeout_keep_alive=PATIENCE_SECONDS
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        thread.join()


@pytest.fixture
def assistant_of(transactional_db, mcp_url):
    """`assistant_of(actor)` connects with a new token of theirs. Options go to the client."""
    with start_blocking_portal() as portal, ExitStack() as assistants:

        def connect(actor, *, read_only=False, **options):
            token = create_token(actor=actor, user=actor.user, read_only=read_only)
            return assistants.enter_context(Assistant(portal, connected(mcp_url, token, **options)))

        yield connect
