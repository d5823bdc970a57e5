"""What a backlog file holds, as plain values that no database has checked yet."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from backlog.formats.spool import Spool

MAX_BYTES = 50 * 1024 * 1024
MAX_ROWS = 100_000

StatusName = Literal["idea", "ready", "in_progress", "review", "done", "archived"]
PriorityName = Literal["urgent", "high", "medium", "low", "none"]


class Unreadable(Exception):
    """Nothing can be taken from the file. The message names the cause, for a person to read."""


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What a person has said of a file, which outranks all that we would work out."""

    # A field's name by heading, and a status by word, as the file spells them.
    columns: Mapping[str, str] = field(default_factory=dict)
    statuses: Mapping[str, StatusName] = field(default_factory=dict)
    sheet: str = ""
    encoding: str = ""


NO_CHOICES = Choices()


class Heading(NamedTuple):
    name: str
    # The name of the field that its column is read as.
    field: str
    example: str


class StatusWord(NamedTuple):
    # Blank for the rows that have none.
    word: str
    # None if we do not know the word.
    status: StatusName | None
    rows: int


class Said(NamedTuple):
    """What a row without a lasting id is known by."""

    title: str
    key: str = ""
    description: str = ""
    criteria: tuple[str, ...] = ()
    repo: str = ""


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
    # Of an archived item, where it was. One that was done blocks nothing.
    previous_status: StatusName = "idea"
    priority: PriorityName = "none"
    labels: tuple[str, ...] = ()
    assignee: str = ""
    # Comments at the source, and values that have no place on the board.
    notes: tuple[str, ...] = ()
    blocked_by: tuple[str, ...] = ()
    # The key or the title of the record that it is a step of.
    parent: str = ""
    # The issue that it came from.
    url: str = ""
    created_at: datetime | None = None
    session: SessionRecord | None = None
    # In our own CSV, what every board knows it by. Its `key` is then its number.
    import_key: str = ""
    # What tells it from a row that says the same: all its cells, or the headings above it.
    context: str = field(default="", compare=False)
    # How the first release read this row, if that may differ.
    formerly: Said | None = field(default=None, compare=False)


@dataclass(kw_only=True)
class Backlog:
    # The kind of file, as the preview names it: "Jira", "Spreadsheet".
    source: str
    items: Spool[ItemRecord] = field(default_factory=Spool)
    # The columns or fields that went unused.
    ignored: list[str] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    # How it was read, for a person to correct with `Choices`.
    headings: list[Heading] = field(default_factory=list)
    words: list[StatusWord] = field(default_factory=list)
    # Those of a workbook, starting with the one that was read.
    sheets: list[str] = field(default_factory=list)
    encoding: str = ""

    @property
    def needs_title(self) -> bool:
        """It is a table, and gives no items until someone says which column has their titles."""
        return bool(self.headings) and all(heading.field != "title" for heading in self.headings)
