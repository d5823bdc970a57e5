"""Every call of every client, with the answers that the simulators really gave to it."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from uuid import uuid4

import httpx
import pytest

from backlog.agents.protocol import Capability, Connection
from backlog.agents.registry import PROFILES
from backlog.agents.types import Task
from backlog.forge.github.client import GitHub
from backlog.sessions.prompts import marked
from tests.properties.agents import CLOUDS, REPOS, Agents

REPO = REPOS[0]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict
    # Parsed JSON, or for an event stream its lines, with each line of data parsed.
    body: object
    is_stream: bool

    @classmethod
    def of(cls, response):
        response.read()
        if is_stream := "event-stream" in response.headers["Content-Type"]:
            body = [
                json.loads(line.removeprefix("data:")) if line.startswith("data:") else line
                for line in response.text.split("\n")
            ]
        else:
            body = response.json()
        return cls(response.status_code, dict(response.headers), body, is_stream)

    def as_response(self):
        text = json.dumps(self.body)
        if self.is_stream and isinstance(self.body, list):
            lines = (x if isinstance(x, str) else f"data: {json.dumps(x)}" for x in self.body)
            text = "\n".join(lines)
        headers = {name: value.encode("latin-1") for name, value in self.headers.items()}
        content = httpx.ByteStream(text.encode(errors="surrogatepass"))
        return httpx.Response(self.status, headers=headers, stream=content)


@dataclass(frozen=True, repr=False)
class Conversation:
    name: str
    connect: Callable
    call: Callable
    replies: tuple[Reply, ...] = ()

    def __repr__(self):
        return self.name

    def hold(self, answer):
        """Make the call with a new client, whose requests all go to `answer`."""
        with pytest.MonkeyPatch.context() as patch:
            client = partial(httpx.Client, transport=httpx.MockTransport(answer))
            patch.setattr(httpx, "Client", client)
            result = self.call(self.connect())
            return list(result) if isinstance(result, Iterator) else result

    def recorded(self, network):
        replies = []

        def listen(request):
            replies.append(Reply.of(network.handle_request(request)))
            return replies[-1].as_response()

        self.hold(listen)
        return replace(self, replies=tuple(replies))

    def replay(self, replies):
        """A client that asks more than it did before is told 404."""
        remaining = (reply.as_response() for reply in replies)
        not_found = Reply(404, {}, {}, is_stream=False)
        return self.hold(lambda request: next(remaining, None) or not_found.as_response())


def record_all():
    with ExitStack() as stack:
        agents, network = (
            Agents(stack, with_runner=False),
            stack.enter_context(httpx.HTTPTransport()),
        )
        agents.by_name["cursor"].requests_per_minute = None
        agents.by_name["cursor"].rations_repositories = False
        services = {name: (PROFILES[name].connect, _agent_calls(name, agents)) for name in CLOUDS}
        services["github"] = GitHub, _github_calls(agents.github)
        conversations = {}
        for name, (client, calls) in services.items():
            connection = Connection(base_url=agents.urls[name], key=agents.keys[name], retry=False)
            conversations[name] = [
                Conversation(title, partial(client, connection), call).recorded(network)
                for title, call in calls.items()
            ]
        return conversations


def _agent_calls(name, agents):
    simulator, profile, marker = agents.by_name[name], PROFILES[name], uuid4()
    task = Task(
        marker=str(marker), repo=REPO, branch="main", title="Fix", prompt=marked("Fix", marker)
    )
    done, failed, working = (simulator.add_session(repo=REPO) for _ in range(3))
    if profile.can(Capability.APPROVE_PLAN):
        done.propose_plan()
        done.approve_plan()
        done.work(image=True)
    if profile.can(Capability.ACTIVITIES):
        done.work(command="make test", output="1 failed", exit_code=1)
    done.complete()
    failed.fail()

    def read_the_log_twice(agent):
        first = agent.list_activities(done.id)
        return first, agent.list_activities(done.id, cursor=first.cursor)

    calls = {
        "check_connection": lambda agent: agent.check_connection(),
        "list_sources": lambda agent: agent.list_sources(),
        "get_source": lambda agent: agent.get_source(REPO),
        "create": lambda agent: agent.create(task),
        "find": lambda agent: agent.find(task, sent_at=done.created_at),
        "glance": lambda agent: agent.glance({s.id: s.created_at for s in (done, working)}),
        "read finished": lambda agent: agent.read(done.id),
        "read failed": lambda agent: agent.read(failed.id),
        "list_sessions": lambda agent: agent.list_sessions(),
    }
    optional = {
        Capability.ACTIVITIES: read_the_log_twice,
        Capability.STOP: lambda agent: agent.stop(working.id),
        Capability.FOLLOW_UP: lambda agent: agent.send_message(failed.id, "Try again"),
        Capability.FOLLOW_UP_TASK: lambda agent: agent.create(
            replace(task, head_branch=done.head_branch)
        ),
    }
    return calls | {
        str(ability): call for ability, call in optional.items() if profile.can(ability)
    }


def _github_calls(github):
    reviewed, closed = (github.open_pull(REPO, head=head) for head in ("reviewed", "closed"))
    reviewed.set_check("tests", "failure")
    reviewed.set_status("deploy", "pending")
    reviewed.review("CHANGES_REQUESTED", "Not yet.", [("cart.py", 3, "Round this.")])
    closed.close("Not this way.")
    github.add_issue(REPO, "The total is wrong", "By a cent.", labels=["bug"])
    return {
        "check_connection": lambda client: client.check_connection(),
        "get_repository": lambda client: client.get_repository(REPO),
        "find_pull": lambda client: client.find_pull(REPO, reviewed.head),
        "glance": lambda client: client.glance(REPO, since=None),
        "read a tip": lambda client: client.branch_tip(REPO, reviewed.base),
        "read an open pull": lambda client: client.read_pull(REPO, reviewed.number),
        "read a closed pull": lambda client: client.read_pull(REPO, closed.number),
        "list_issues": lambda client: client.list_issues(REPO),
    }
