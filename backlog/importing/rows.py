"""A row that has passed its checks, and the little of it that stays in memory."""

import re
import sys
from dataclasses import dataclass

from backlog import states
from backlog.formats import own
from backlog.formats.records import ItemRecord
from backlog.formats.spool import Spool
from backlog.states import Phase, Status


@dataclass(kw_only=True)
class Row:
    record: ItemRecord
    key: str
    sessions: list[own.SavedSession]
    # All else that our own export says of the item.
    saved: own.SavedItem | None

    @property
    def number(self) -> int | None:
        """Its number on the board that exported it."""
        if self.saved:
            return self.saved.id
        is_ours = self.record.import_key and re.fullmatch("[1-9][0-9]{0,8}", self.record.key)
        return int(self.record.key) if is_ours else None

    @property
    def assignee(self) -> str:
        return self.record.assignee

    @property
    def was_under_way(self) -> bool:
        return any(session.phase in states.OPEN for session in self.sessions)

    @property
    def was_queued(self) -> bool:
        return any(session.phase == Phase.WAITING for session in self.sessions)

    @property
    def status(self) -> Status:
        """Nobody follows an imported session, so the item of an open one must not wait for it."""
        return Status.READY if self.was_under_way else Status(self.record.status)


class Outline:
    """What planning needs to know of every row at once. The rest waits in the spool."""

    __slots__ = (
        "_place",
        "_spool",
        "assignee",
        "blocked_by",
        "has_repo",
        "id",
        "key",
        "number",
        "parent",
        "sessions",
        "status",
        "url",
    )

    def __init__(self, row: Row, spool: Spool[Row]) -> None:
        self._spool, self._place = spool, len(spool)
        spool.append(row)
        record = row.record
        self.key, self.number, self.status = row.key, row.number, row.status
        # What the file calls it.
        self.id = row.key if record.key == row.key else record.key
        self.url, self.blocked_by = record.url, record.blocked_by
        self.assignee, self.has_repo = sys.intern(record.assignee), bool(record.repo)
        self.parent = record.parent
        self.sessions = len(row.sessions)

    def load(self) -> Row:
        return self._spool[self._place]

    @property
    def record(self) -> ItemRecord:
        return self.load().record

    @property
    def size(self) -> int:
        return self._spool.size_of(self._place)
