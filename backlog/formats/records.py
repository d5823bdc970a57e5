"""What a backlog file holds, as plain values that no database has checked yet."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

MAX_BYTES = 50 * 1024 * 1024
MAX_ROWS = 100_000

StatusName = Literal["idea", "ready", "in_progress", "review", "done", "archived"]
PriorityName = Literal["urgent", "high", "medium", "low", "none"]


class Unreadable(Exception):
    """Nothing can be taken from the file. The message names the cause, for a person to read."""


class BadRow(NamedTuple):
    # The line of the file on which the row starts, or 0 if it is not part of one file.
    line: int
    message: str


@dataclass(frozen=True, kw_only=True)
class SessionRecord:
    """A task that an agent has finished."""

    agent: str
    remote_id: str
    phase: Literal["done", "failed", "stopped"]
    remote_state: str = ""
    head_branch: str = ""
    summary: str = ""
    # Unified diffs, oldest first.
    patches: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ItemRecord:
    title: str
    line: int = 0
    # Its id at the source, if it has one. `blocked_by` holds other records' keys.
    key: str = ""
    description: str = ""
    acceptance_criteria: tuple[str, ...] = ()
    repo: str = ""
    branch: str = ""
    status: StatusName = "idea"
    priority: PriorityName = "none"
    labels: tuple[str, ...] = ()
    assignee: str = ""
    # Comments at the source, and values that have no place on the board.
    notes: tuple[str, ...] = ()
    blocked_by: tuple[str, ...] = ()
    # The GitHub issue that it came from.
    url: str = ""
    created_at: datetime | None = None
    session: SessionRecord | None = None


@dataclass(kw_only=True)
class Backlog:
    # The kind of file, as the preview names it: "Jira", "Spreadsheet".
    source: str
    items: list[ItemRecord] = field(default_factory=list)
    # The columns or fields that went unused.
    ignored: list[str] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
