"""Waiting for a session. However many wait, they share one small query, and never ask the agent."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import anyio
from mcp.server.mcpserver import Context

from backlog.core.lookups import find_session
from backlog.mcp.calls import in_thread
from backlog.mcp.shapes.sessions import SessionDetail
from backlog.models import AgentSession
from backlog.queries.listings import standings
from backlog.states import Phase

Until = Literal["checks", "merged"]

CHECK_SECONDS = 0.25
PROGRESS_SECONDS = 2
# A phase is recorded just before the plan, question or patch that goes with it is fetched.
ACTIVITIES_GRACE_SECONDS = 5


class Watcher:
    """Whichever waiter finds the last look stale takes the next one for all of them."""

    def __init__(self) -> None:
        self._watched: Counter[int] = Counter()
        self._seen: dict[int, AgentSession] = {}
        self._seen_at = self._asked_at = 0.0

    @contextmanager
    def watching(self, session_id: int) -> Iterator[None]:
        self._watched[session_id] += 1
        try:
            yield
        finally:
            self._watched -= Counter([session_id])

    async def look(self, session_id: int, *, since: float) -> AgentSession | None:
        """The session, if a look that began after `since` has seen it."""
        now = time.monotonic()
        if now - self._asked_at >= CHECK_SECONDS:
            self._asked_at, watched = now, list(self._watched)
            self._seen, self._seen_at = await in_thread(lambda: standings(watched)), now
        return self._seen.get(session_id) if self._seen_at >= since else None


_watcher = Watcher()


def _is_moving(session: AgentSession, until: Until | None) -> bool:
    if session.is_open:
        return not (session.waits_on_person or session.needs_reconnect)
    if until == "merged":
        return session.phase == Phase.NEEDS_REVIEW
    return until == "checks" and session.awaits_checks


async def wait(
    session: AgentSession, seconds: float, context: Context, *, until: Until | None = None
) -> SessionDetail:
    began = moving_at = time.monotonic()
    report_at = 0.0
    with _watcher.watching(session.pk):
        while (waited := time.monotonic() - began) < seconds:
            if _is_moving(session, until):
                moving_at = time.monotonic()
            elif (
                not session.poll.activities_due
                or time.monotonic() - moving_at > ACTIVITIES_GRACE_SECONDS
            ):
                break
            if waited >= report_at:
                await context.report_progress(round(waited, 1), seconds, session.badge)
                report_at = waited + PROGRESS_SECONDS
            await anyio.sleep(min(CHECK_SECONDS, seconds - waited))
            session = await _watcher.look(session.pk, since=began) or session
    return await in_thread(lambda: SessionDetail.of(find_session(session.pk)))
