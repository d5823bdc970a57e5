"""The official client against a real `dispatcher serve`, beside a person using the pages."""

import asyncio
import os
import re

import httpx
import pytest
from mcp import Client, StdioServerParameters

from backlog.simulator import samples
from backlog.simulator.jules import JulesSimulator
from tests.conftest import PASSWORD
from tests.loops import run_apart
from tests.mcp.harness import connected, content_of
from tests.processes import DISPATCHER, Deployment, wait_until

pytestmark = pytest.mark.slow

LONG_PATCH = samples.FULL_PATCH + samples.new_file_patch("notes.md", "All work. " * 2000)


class Board:
    """A running server, with the member's two ways into it."""

    def __init__(self, deployment, jules):
        self.jules, self.deployment = jules, deployment
        deployment.run(
            "user", "add", "member", "--role", "member", "--password-stdin", stdin=PASSWORD
        )
        deployment.run("agent", "enable", "jules")
        self.token = deployment.run("token", "create", "member").stdout.strip()
        self.url = deployment.serve().url
        self.pages = deployment.enter_context(httpx.Client(base_url=self.url, trust_env=False))
        self.pages.get("/login/")
        self.post("/login/", username="member", password=PASSWORD)

    def post(self, path, **fields):
        [token] = [value for name, value in self.pages.cookies.items() if "csrf" in name]
        answer = self.pages.post(path, data=fields, headers={"X-CSRFToken": token})
        assert answer.status_code == 302, answer.text
        return answer

    def over_http(self):
        return connected(f"{self.url}/mcp", self.token)

    def over_stdio(self):
        command, *args = [*DISPATCHER, "mcp"]
        env = {
            "PATH": os.environ["PATH"],
            "DISPATCHER_DATA_DIR": str(self.deployment.folder / "client"),
            "DISPATCHER_URL": self.url,
            "DISPATCHER_TOKEN": self.token,
        }
        return Client(StdioServerParameters(command=command, args=args, env=env))


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    with JulesSimulator(key="test-key") as jules:
        env = {
            "JULES_API_URL": jules.url,
            "JULES_API_KEY": jules.key,
            "DISPATCHER_POLL_SECONDS": "1",
        }
        with Deployment(tmp_path_factory.mktemp("board"), **env) as deployment:
            yield Board(deployment, jules)


def run(journey):
    return run_apart(asyncio.wait_for(journey, 120))


async def call(client, tool, **arguments):
    return content_of(await client.call_tool(tool, arguments))


@pytest.mark.parametrize("transport", ["over_http", "over_stdio"])
def test_an_assistant_takes_an_item_to_a_pull_request(board, transport):
    repo = f"acme/{transport}"
    board.jules.add_source(repo, default_branch="trunk")

    async def journey():
        async with getattr(board, transport)() as client:
            item = await call(client, "create_item", title="Fix the cart total", repo=repo)
            order = {"item_id": item["id"], "require_plan_approval": True}

            refusal = await client.call_tool("dispatch_item", order)
            assert refusal.is_error
            assert not [sent for sent in board.jules.sessions if sent.repo == repo]
            board.post(re.search(r"http://\S+/consent/\S+/", refusal.content[0].text)[0])

            ours = {"session_id": (await call(client, "dispatch_item", **order))["id"]}
            [remote] = wait_until(lambda: [s for s in board.jules.sessions if s.repo == repo])

            remote.propose_plan(["Round each line", "Test the total"])
            assert "Round each line" in (await call(client, "wait_for_session", **ours))["plan"]
            await call(client, "approve_plan", **ours)

            remote.ask("Half up, or half even?")
            assert "half even" in (await call(client, "wait_for_session", **ours))["question"]
            await call(client, "send_message", message="Half even.", **ours)
            assert remote.messages == ["Half even."]

            async def finish_once_waited_for(*_):
                if remote.state != "COMPLETED":
                    remote.complete(patch=LONG_PATCH)

            waited = await client.call_tool(
                "wait_for_session", ours, progress_callback=finish_once_waited_for
            )
            assert waited.structured_content["badge"] == "Jules: Needs Review"
            assert waited.structured_content["pull_request_url"] == remote.pull_request_url

            parts, offset = [], 0
            while offset is not None:
                part = await call(client, "get_patch", offset=offset, **ours)
                parts.append(part["patch"])
                offset = part["next_offset"]
            assert len(parts) > 1
            assert "".join(parts) == LONG_PATCH

    run(journey())


def test_both_entry_points_leave_the_same_events(board):
    repo = "acme/both"
    board.jules.add_source(repo, default_branch="trunk")
    board.post(f"/consent/jules/{repo}/")

    async def through_tools(client):
        item = await call(client, "create_item", title="Same", repo=repo)
        yield item["id"]
        ours = {"item_id": item["id"]}
        await call(client, "add_note", text="Mind the rounding.", **ours)
        session = await call(client, "dispatch_item", require_plan_approval=True, **ours)
        yield
        await call(client, "approve_plan", session_id=session["id"])
        yield
        await call(client, "send_message", session_id=session["id"], message="Half even.")
        await call(client, "stop_session", session_id=session["id"])

    async def through_pages(client):
        board.post("/items/new/", title="Same", repo=repo, status="ready")
        item = max(row["id"] for row in (await call(client, "list_items", repo=repo))["items"])
        yield item
        board.post(f"/items/{item}/notes/", text="Mind the rounding.")
        options = {"require_plan_approval": "on", "open_pull_request": "on"}
        board.post(f"/items/{item}/dispatch/", agent="jules", repo=repo, prompt="Same", **options)
        session = (await call(client, "get_item", item_id=item))["session"]["id"]
        yield
        board.post(f"/sessions/{session}/approve/")
        yield
        board.post(f"/sessions/{session}/message/", message="Half even.")
        board.post(f"/sessions/{session}/stop/")

    async def events_left_by(entry_point):
        async with board.over_http() as client:
            steps = entry_point(client)
            item = await anext(steps)
            await anext(steps)
            session = (await call(client, "get_item", item_id=item))["session"]
            remote = board.jules.sessions[-1]
            for agents_turn in (remote.propose_plan, lambda: remote.ask("Which rounding?")):
                agents_turn()
                await call(client, "wait_for_session", session_id=session["id"])
                await anext(steps, None)
            events = (await call(client, "get_item", item_id=item))["events"]
            return [(e["kind"], e["text"].replace(remote.id, "ID"), e["actor"]) for e in events]

    by_tools, by_pages = run(events_left_by(through_tools)), run(events_left_by(through_pages))

    assert {"created", "note", "dispatched", "approved", "message"} <= {e[0] for e in by_pages}
    assert by_tools == [
        (kind, text, actor and f"{actor} via assistant") for kind, text, actor in by_pages
    ]
