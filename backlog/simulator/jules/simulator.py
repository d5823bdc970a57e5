"""A simulated Jules account: its repositories, sessions, limits and quirks."""

import secrets
from bisect import insort
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from backlog.simulator.base import Route, Simulator
from backlog.simulator.exchange import Call, Refusal, Response
from backlog.simulator.github import GitHubSimulator
from backlog.simulator.jules import masks
from backlog.simulator.jules.autopilot import Autopilot
from backlog.simulator.jules.routes import ROUTES, check_request, requested_mask
from backlog.simulator.jules.session import Session
from backlog.simulator.jules.source import Source
from backlog.simulator.jules.wire import error_response


class JulesSimulator(Simulator):
    """Sessions stay put until they are moved, or take a step every `autopilot` seconds."""

    base_path = "/v1alpha"
    routes = ROUTES

    # Switches: assign to them at any time.
    concurrent_limit: int | None = None
    daily_limit: int | None = None
    limit_code = 400  # What a create past a limit gets. Some clients expect 403 or 429.
    activity_lists_per_minute: int | None = 120
    max_page_size = 100
    refuse_masks = False
    terse_creates = True  # A create's answer has no state or times.
    empty_bodies = False  # Messages and approvals are answered with nothing instead of {}.
    overlapping_creates_fail = True  # With a misleading 404. Set `latency` to make them overlap.
    session_delay = 0.0  # Seconds for which a new session is unlisted and gives 404.
    activities_delay = 0.0  # Seconds for which a new session's activities give 404.
    plan_lifetime: float | None = None  # Seconds until an unapproved plan expires; Jules's is ~600.
    approval_revives = True  # Approving an expired plan restarts the session.
    state_lags = False  # A message or approval leaves the state as it was.
    archive_pauses = True  # Otherwise an archived session works on.

    def __init__(
        self,
        key: str = "test-key",
        port: int = 0,
        autopilot: float | None = None,
        github: GitHubSimulator | None = None,
    ) -> None:
        super().__init__(key=key, port=port)
        self.autopilot = autopilot
        self.github = github  # Where pull requests are opened. Without it they are only URLs.
        self.sources: dict[str, Source] = {}
        self.peak_concurrent = 0
        self._sessions: list[Session] = []
        self._pilots: dict[Session, Autopilot] = {}
        self._start_times: list[datetime] = []
        self._activity_reads: list[datetime] = []

    @property
    def sessions(self) -> list[Session]:
        """Oldest first. Vanished ones are still here; deleted ones are not."""
        with self.lock:
            self._catch_up()
            return list(self._sessions)

    @property
    def concurrent(self) -> int:
        return sum(session.holds_slot for session in self._sessions)

    @property
    def at_limit(self) -> bool:
        today = len(_within(timedelta(days=1), self._start_times))
        usage = ((self.concurrent, self.concurrent_limit), (today, self.daily_limit))
        return any(limit is not None and used >= limit for used, limit in usage)

    def add_source(
        self,
        repo: str,
        default_branch: str = "main",
        branches: Sequence[str] | None = None,
        private: bool = True,
    ) -> Source:
        """Connect a repository, or replace one. By default it has only its default branch."""
        pushed = [default_branch] if branches is None else list(branches)
        with self.lock:
            self.sources[repo] = Source(repo, default_branch, pushed, private)
            return self.sources[repo]

    def add_session(
        self,
        prompt: str = "A task that was started elsewhere",
        repo: str | None = None,
        title: str = "",
        state: str = "IN_PROGRESS",
        created_at: datetime | None = None,
        *,
        branch: str | None = None,
        require_plan_approval: bool = False,
        automation_mode: str | None = "AUTO_CREATE_PR",
        autopilot: bool = False,
    ) -> Session:
        """Start a session as if on Jules's own site. No limit refuses it, but it counts."""
        if autopilot and self.autopilot is None:
            raise ValueError("This simulator was made without an autopilot.")
        if repo and not branch:
            branch = self.sources[repo].default_branch if repo in self.sources else "main"
        with self.lock:
            session = Session(
                id=str(2**64 + secrets.randbits(64)),
                number=len(self._start_times) + 1,
                prompt=prompt,
                title=title,
                repo=repo,
                branch=branch,
                created_at=created_at or datetime.now(UTC),
                require_plan_approval=require_plan_approval,
                automation_mode=automation_mode,
                on_state_change=self._record_peak,
                publish=self._publish,
            )
            session.state = state
            session.updated_at = session.created_at
            insort(self._sessions, session, key=lambda each: each.created_at)
            self._start_times.append(session.created_at)
            self._record_peak()
            if autopilot and self.autopilot is not None:
                self._pilots[session] = Autopilot(session, self.autopilot)
            return session

    def remove_session(self, session: Session) -> None:
        with self.lock:
            session.vanish()
            self._sessions.remove(session)
            self._pilots.pop(session, None)

    def pause(self, session: Session) -> None:
        session.state = "PAUSED"
        if pilot := self._pilots.get(session):
            pilot.hold()

    def resume(self, session: Session) -> None:
        if not self.state_lags:
            session.state = "IN_PROGRESS"
        if pilot := self._pilots.get(session):
            pilot.resume()

    def spend_activity_read(self) -> None:
        self._activity_reads = _within(timedelta(minutes=1), self._activity_reads)
        limit = self.activity_lists_per_minute
        if limit is not None and len(self._activity_reads) >= limit:
            raise Refusal(429)
        self._activity_reads.append(datetime.now(UTC))

    def perform(self, call: Call, route: Route, arguments: Sequence[str]) -> Response:
        if call.headers.get("x-goog-api-key") != self.key:
            raise Refusal(401)
        check_request(call)
        if self.refuse_masks and "fields" in call.query:
            raise Refusal(400)
        mask = requested_mask(call)
        self._catch_up()
        document = route.handler(self, call, *arguments)
        return Response() if document is None else Response.json(masks.apply(mask, document))

    def render_refusal(self, refusal: Refusal) -> Response:
        return error_response(refusal)

    def _catch_up(self) -> None:
        for pilot in self._pilots.values():
            pilot.catch_up()
        if self.plan_lifetime is not None:
            cutoff = datetime.now(UTC) - timedelta(seconds=self.plan_lifetime)
            for session in self._sessions:
                if session.state == "AWAITING_PLAN_APPROVAL" and session.updated_at <= cutoff:
                    session.expire_plan()

    def _publish(self, session: Session, repo: str) -> str:
        if self.github is None:
            return f"https://github.com/{repo}/pull/{session.number}"
        base, title = session.branch or "", session.headline
        return self.github.publish(repo, head=session.head, base=base, title=title).url

    def _record_peak(self) -> None:
        with self.lock:
            self.peak_concurrent = max(self.peak_concurrent, self.concurrent)


def _within(period: timedelta, moments: list[datetime]) -> list[datetime]:
    cutoff = datetime.now(UTC) - period
    return [moment for moment in moments if moment > cutoff]
