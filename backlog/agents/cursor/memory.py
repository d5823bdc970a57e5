"""What earlier answers told us, kept to spare requests. Losing it only costs some."""

import threading
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from cachetools import LRUCache

from backlog.agents.cursor import wire
from backlog.agents.cursor.translate import ENDINGS
from backlog.agents.types import RemoteSession, State

REMEMBERED = 1000
SPOT_CHECK_GAP = timedelta(minutes=2)


class Memory:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest_runs: LRUCache[str, wire.Run] = LRUCache(REMEMBERED)
        self._asking: LRUCache[tuple[str, str], RemoteSession] = LRUCache(REMEMBERED)
        self._checked_at: LRUCache[str, datetime] = LRUCache(REMEMBERED)
        self._last_check: datetime | None = None

    def note_latest_run(self, agent_id: str, run: wire.Run) -> None:
        with self._lock:
            self._latest_runs[agent_id] = run

    def latest_run(self, agent_id: str) -> wire.Run | None:
        with self._lock:
            return self._latest_runs.get(agent_id)

    def ending(self, agent_id: str, run_id: str) -> wire.Run | None:
        """The run, if we have seen it end. No run ever starts again."""
        run = self.latest_run(agent_id)
        return run if run and run.id == run_id and run.status in ENDINGS else None

    def note_read(self, session: RemoteSession, run: wire.Run) -> None:
        self.note_latest_run(session.id, run)
        with self._lock:
            if session.state == State.NEEDS_REPLY:
                self._asking[session.id, run.id] = session
            else:
                self._asking.pop((session.id, run.id), None)

    def asking(self, agent: wire.Agent) -> RemoteSession | None:
        """The session as it was last read, if it needed a reply and has had none since."""
        with self._lock:
            session = self._asking.get((agent.id, agent.latest_run_id))
        return None if agent.status == "ARCHIVED" else session

    def spot_check(self, agent_ids: Collection[str]) -> str | None:
        """Now and then, name the one among these whose turn it is to be read directly."""
        now = datetime.now(UTC)
        with self._lock:
            self._last_check = self._last_check or now
            if not agent_ids or now - self._last_check < SPOT_CHECK_GAP:
                return None
            turn = min(agent_ids, key=lambda each: self._checked_at.setdefault(each, now))
            # A moment later than any that was first seen just now, so it goes to the back.
            self._checked_at[turn] = self._last_check = now + timedelta.resolution
            return turn
