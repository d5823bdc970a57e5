"""A simulated Cursor account: its repositories, sessions, limits and quirks."""

import math
from bisect import insort
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import uuid4

from backlog.simulator.base import Route, Simulator
from backlog.simulator.cursor.api import ROUTES
from backlog.simulator.cursor.autopilot import Autopilot
from backlog.simulator.cursor.session import Session
from backlog.simulator.cursor.wire import check_request, complaint
from backlog.simulator.exchange import Call, Refusal, Response
from backlog.simulator.github import GitHubSimulator


class Source(NamedTuple):
    default_branch: str
    branches: list[str]


class CursorSimulator(Simulator):
    """Sessions stay put until they are moved, or take a step every `autopilot` seconds.

    For a slow create, inject a `Stall`.
    """

    routes = ROUTES

    # Switches: assign to them at any time.
    requests_per_minute: int | None = 20
    rations_repositories = True  # One list a minute, and 30 an hour.
    concurrent_limit: int | None = None
    usage_spent = False
    paid_plan = True
    github_connected = True
    steering = True  # Whether the account may send a message into a running agent.
    stream_failures = 0  # So many of the next streams break off with an error event.
    events_before_failure = 0
    replay_pause = (0, 0.0)  # After so many bytes of a stream, so many seconds of silence.
    wraps_errors = True
    heartbeats = True  # Otherwise a working run's stream just falls silent.
    log_lifetime = 24 * 60 * 60.0  # Seconds after a run's end until its stream gives 410.
    max_page_size = 100

    def __init__(
        self,
        key: str = "test-key",
        port: int = 0,
        autopilot: float | None = None,
        github: GitHubSimulator | None = None,
    ) -> None:
        super().__init__(key=key, port=port)
        self.autopilot = autopilot
        self.github = github
        self.sources: dict[str, Source] = {}
        self._sessions: list[Session] = []
        self._pilots: dict[Session, Autopilot] = {}
        self._admitted: list[tuple[str, datetime]] = []
        self._pulls_opened = 0

    @property
    def sessions(self) -> list[Session]:
        """Oldest first. Vanished ones are still here; deleted ones are not."""
        with self.lock:
            for pilot in self._pilots.values():
                pilot.catch_up()
            return list(self._sessions)

    @property
    def at_limit(self) -> bool:
        working = sum(each.run.is_active and not each.vanished for each in self.sessions)
        return self.concurrent_limit is not None and working >= self.concurrent_limit

    def add_source(
        self, repo: str, default_branch: str = "main", branches: Sequence[str] | None = None
    ) -> None:
        """Connect a repository. Its branches are checked at a create, and never reported."""
        pushed = [default_branch] if branches is None else list(branches)
        with self.lock:
            self.sources[repo] = Source(default_branch, pushed)

    def add_session(
        self,
        prompt: str = "A task that was started elsewhere",
        repo: str | None = None,
        title: str = "",
        state: str = "RUNNING",
        created_at: datetime | None = None,
        *,
        branch: str | None = None,
        session_id: str | None = None,
        auto_create_pr: bool = True,
        autopilot: bool = False,
    ) -> Session:
        """Start a session as if on Cursor's own site."""
        if autopilot and self.autopilot is None:
            raise ValueError("This simulator was made without an autopilot.")
        if repo and not branch:
            branch = self.sources[repo].default_branch if repo in self.sources else "main"
        session = Session(
            id=session_id or f"bc-{uuid4()}",
            prompt=prompt,
            title=title,
            repo=repo,
            branch=branch,
            created_at=created_at or datetime.now(UTC),
            auto_create_pr=auto_create_pr,
            open_pull=self._open_pull,
        )
        session.state = state
        with self.lock:
            insort(self._sessions, session, key=lambda each: each.created_at)
            if autopilot:
                self.fly(session)
        return session

    def remove_session(self, session: Session) -> None:
        with self.lock:
            session.vanish()
            self._sessions.remove(session)
            self._pilots.pop(session, None)

    def fly(self, session: Session) -> None:
        """Hand the latest run to the autopilot, if there is one."""
        if self.autopilot is not None:
            self._pilots[session] = Autopilot(session, self.autopilot)

    def perform(self, call: Call, route: Route, arguments: Sequence[str]) -> Response:
        if call.headers.get("authorization") != f"Bearer {self.key}":
            raise Refusal(401, "Invalid API key.")
        if wait := self._wait_for(call):
            refused = self.render_refusal(Refusal(429))
            return replace(refused, headers={"Retry-After": str(math.ceil(wait))})
        self._admitted.append((call.name, datetime.now(UTC)))
        check_request(call)
        answer = route.handler(self, call, *arguments)
        return answer if isinstance(answer, Response) else Response.json(answer)

    def render_refusal(self, refusal: Refusal) -> Response:
        details = complaint(refusal)
        return Response.json({"error": details} if self.wraps_errors else details, refusal.code)

    def _wait_for(self, call: Call) -> float:
        """Seconds until every limit would let this call through."""
        ages = [(name, (datetime.now(UTC) - at).total_seconds()) for name, at in self._admitted]
        limits = [(self.requests_per_minute, 60, [age for _, age in ages])]
        if call.name == "list_sources" and self.rations_repositories:
            lists = [age for name, age in ages if name == call.name]
            limits += [(1, 60, lists), (30, 60 * 60, lists)]
        waits = [span - used[-most] for most, span, used in limits if most and len(used) >= most]
        return max([0.0, *waits])

    def _open_pull(self, session: Session) -> str:
        """A follow-up pushes to the pull request that is already open."""
        assert session.repo
        if self.github is None:
            self._pulls_opened += 1
            opened = f"https://github.com/{session.repo}/pull/{self._pulls_opened}"
            return session.pull_request_url or opened
        return self.github.publish(
            session.repo,
            head=session.head_branch,
            base=session.branch or "",
            title=session.headline,
            body="Opened by the Cursor simulator.",
        ).url
