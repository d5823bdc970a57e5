"""Items from a table. Delimited text, a workbook and a list of records all come through here."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import MAXYEAR, UTC, datetime
from enum import StrEnum
from typing import NamedTuple, get_args

from backlog.formats import issues
from backlog.formats.checklist import criteria_in, without_marker
from backlog.formats.columns import Column, fold, locate, name_of, spelling
from backlog.formats.formulas import unguard
from backlog.formats.records import (
    Backlog,
    BadRow,
    Choices,
    Heading,
    ItemRecord,
    Said,
    StatusName,
    Unreadable,
)
from backlog.formats.sizes import check_rows
from backlog.formats.spool import Spool
from backlog.formats.words import StatusWords, is_set, priority_for, status_for
from backlog.text.storable import storable

# A record's value can be a list, whose entries need no splitting.
Cell = str | tuple[str, ...]
Texts = defaultdict[Column, str]


class Source(StrEnum):
    OWN = "Backlog Dispatcher CSV"
    JIRA = "Jira"
    LINEAR = "Linear"
    ASANA = "Asana"
    PROJECTS = "GitHub Projects"
    SPREADSHEET = "Spreadsheet"
    ISSUES = issues.SOURCE
    RECORDS = "JSON list"
    TASKS = "Markdown task"


class Row(NamedTuple):
    line: int
    # Those that are filled, by position.
    cells: dict[int, Cell]
    # What to call it in a message, where its line is not enough.
    name: str = ""
    # Why it cannot be an item, if its reader has seen that already.
    fault: str = ""


@dataclass
class Table:
    headings: list[str]
    source: Source
    rows: Spool[Row] = field(default_factory=Spool)
    # The first cell that is filled in each column, by position.
    examples: dict[int, Cell] = field(default_factory=dict)

    def add(self, row: Row) -> None:
        check_rows(len(self.rows) + 1)
        self.rows.append(row)
        for at in row.cells.keys() - self.examples.keys():
            self.examples[at] = row.cells[at]


# The headings that give each source away. The first match wins.
_SIGNS = [
    (
        Source.OWN,
        "id title description acceptancecriteria repo branch status priority labels assignee "
        "blockedby url",
    ),
    (Source.JIRA, "summary issuekey"),
    (Source.JIRA, "resume cledeticket"),
    (Source.JIRA, "zusammenfassung vorgangsschlussel"),
    (Source.LINEAR, "id title archived"),
    (Source.ASANA, "taskid name completedat"),
    (Source.PROJECTS, "title url assignees"),
    (Source.SPREADSHEET, ""),
]
_OWN_STATUSES: dict[str, StatusName] = {name: name for name in get_args(StatusName)}
_TOTALS = ("total", "totals", "grandtotal")
_JIRA_COMMENT = re.compile(r"(\d[^;\n]*);[^;\n]*;(.*)", re.DOTALL)

# The first release knew only these headings, and its items are known by what it read under them.
_FORMER_HEADINGS = (
    "title summary task taskname name",
    "issuekey id key",
    "description body notes",
    "acceptancecriteria",
    "repo repository",
)
_FORMER_FIELDS = ("title", "number", "body", "", "")


def grid(headings: list[str], rows: Iterable[tuple[int, list[str]]]) -> Table:
    """A spreadsheet's table, from each row's line and cells."""
    folded = set(map(fold, headings))
    source = next(source for source, signs in _SIGNS if folded.issuperset(signs.split()))
    table = Table(headings, source)
    for line, cells in rows:
        # Exports that were joined end to end repeat their header, byte order mark and all.
        if len(cells) > 1 and cells[1:] == headings[1:] and fold(cells[0]) == fold(headings[0]):
            continue
        fault = ""
        if any(cells[len(headings) :]):
            fault = (
                f"The row has {len(cells)} cells, but the header has {len(headings)}. "
                "Put quotation marks around any cell that contains the separator."
            )
        filled: dict[int, Cell] = {at: unguard(cell) for at, cell in enumerate(cells) if cell}
        table.add(Row(line, filled, fault=fault))
    return table


def read_table(table: Table, choices: Choices) -> Backlog:
    reader = _Reader(table, choices)
    backlog = Backlog(source=table.source.value, headings=reader.headings())
    backlog.ignored = [each.name for each in backlog.headings if each.field == Column.IGNORE]
    if not backlog.headings:
        raise Unreadable("The file has no rows.")
    if backlog.needs_title:
        return backlog
    for number, row in enumerate(table.rows, start=1):
        item = None if row.fault else reader.item(row)
        if number == len(table.rows) and _is_total(row, item):
            backlog.warnings.append(f"Line {row.line} is left out: it looks like a row of totals.")
        elif item:
            backlog.items.append(item)
        else:
            fault = row.fault or "It has no title."
            backlog.bad_rows.append(BadRow(row.line, f"{row.name}: {fault}" if row.name else fault))
    backlog.words = reader.words.met()
    return backlog


class _Reader:
    def __init__(self, table: Table, choices: Choices) -> None:
        self.table, self.source, self.words = table, table.source, StatusWords(choices)
        self.names = [name_of(heading, at) for at, heading in enumerate(table.headings)]
        known = set(map(spelling, self.names))
        if missing := [name for name in choices.columns if spelling(name) not in known]:
            raise Unreadable(
                f"No column is headed “{missing[0]}”. Choose from: {', '.join(self.names[:50])}."
            )
        if self.source is Source.ISSUES:
            # An issue goes by its number. Its `id` means nothing to a person.
            usual = {"number": Column.KEY.value, "id": Column.IGNORE.value}
            choices = replace(choices, columns=usual | dict(choices.columns))
        located = locate(table.headings, choices)
        self.columns = {at: column for column, places in located.items() for at in places}
        self.former = self._former_places()

    def headings(self) -> list[Heading]:
        """Each name once, unless its columns are read in different ways."""
        examples = self.table.examples
        found: dict[tuple[str, str], Heading] = {}
        for at, name in enumerate(self.names):
            field = self.columns.get(at, Column.IGNORE).value
            is_there = self.table.headings[at] or at in examples
            if is_there and not ((name, field) in found and found[name, field].example):
                found[name, field] = Heading(name, field, storable(_text(examples.get(at, ""))))
        return list(found.values())

    def item(self, row: Row) -> ItemRecord | None:
        cells = defaultdict[Column, list[Cell]](list)
        for at, cell in row.cells.items():
            cells[self.columns.get(at, Column.IGNORE)].append(cell)
        texts = Texts(str, {column: "\n".join(map(_text, some)) for column, some in cells.items()})
        if not (title := " ".join(texts[Column.TITLE].split())):
            return None
        status, previous, status_notes = self._status(texts)
        priority = priority_for(texts[Column.PRIORITY])
        people = _split(cells[Column.ASSIGNEES], ",") or _split(cells[Column.ASSIGNEE], "")
        label_separators = ",;" if self.source is Source.SPREADSHEET else ","
        unplaced = {
            **status_notes,
            "Priority at the source": "" if priority else texts[Column.PRIORITY],
            "Also assigned to": ", ".join(people[1:]),
        }
        item = ItemRecord(
            line=row.line,
            key=_id(texts[Column.KEY]),
            import_key=texts[Column.IMPORT_KEY],
            title=title,
            description=texts[Column.DESCRIPTION],
            acceptance_criteria=self._criteria(texts[Column.CRITERIA], texts[Column.DESCRIPTION]),
            repo=texts[Column.REPO],
            branch=texts[Column.BRANCH],
            status=status,
            previous_status=previous,
            priority=priority or "none",
            labels=tuple(
                map(issues.without_commas, _split(cells[Column.LABELS], label_separators))
            ),
            assignee=people[0] if people else "",
            blocked_by=tuple(map(_id, _split(cells[Column.BLOCKED_BY], ",;"))),
            parent=_id(texts[Column.PARENT]),
            notes=(
                *(f"{name}: {value}" for name, value in unplaced.items() if value),
                *self._comments(cells[Column.NOTES]),
            ),
            created_at=_moment(texts[Column.CREATED]),
            context="\n".join(sorted(map(_text, row.cells.values()))),
            formerly=self._formerly(row),
        )
        return self._linked(item, texts[Column.URL])

    def _status(self, texts: Texts) -> tuple[StatusName, StatusName, dict[str, str]]:
        """The status, the one that it was archived from, and what could not be read."""
        word = texts[Column.STATUS] or texts[Column.STATUS_CATEGORY]
        usual = status_for(texts[Column.STATUS])
        if self.source is Source.OWN:
            usual = _OWN_STATUSES.get(word, usual)
        # Jira files cancelled work under Done, so only the status or resolution tells them apart.
        if usual != "archived":
            usual = status_for(texts[Column.STATUS_CATEGORY]) or usual
        flags = {flag: is_set(texts[flag]) for flag in (Column.COMPLETED, Column.ARCHIVED)}
        if flags[Column.COMPLETED] and usual != "archived":
            status: StatusName | None = "done"
        else:
            status = self.words.read(word, usual)
        unread = {f"{f.title()} at the source": texts[f] for f in flags if flags[f] is None}
        if unread and status == "ready":
            status = None
        if "archived" in (status, status_for(texts[Column.RESOLUTION])):
            return "archived", _OWN_STATUSES.get(texts[Column.ARCHIVED_FROM].lower(), "idea"), {}
        if flags[Column.ARCHIVED]:
            return "archived", "done" if status == "done" else "idea", {}
        return status or "idea", "idea", {"Status at the source": "" if status else word, **unread}

    def _criteria(self, cell: str, description: str) -> tuple[str, ...]:
        lines = [line.strip() for line in cell.split("\n")]
        if self.source is Source.OWN:
            return tuple(filter(None, lines))
        return tuple(filter(None, map(without_marker, lines))) or criteria_in(description)

    def _comments(self, cells: list[Cell]) -> list[str]:
        comments = [text for cell in cells for text in ((cell,) if isinstance(cell, str) else cell)]
        if self.source is Source.ISSUES:
            # The REST API gives only how many there are.
            return [text for text in comments if not text.isdigit()]
        return list(map(_jira_comment, comments)) if self.source is Source.JIRA else comments

    def _linked(self, item: ItemRecord, url: str) -> ItemRecord:
        if self.source is Source.ISSUES:
            linked = issues.linked_to(replace(item, key=""), url) if url else replace(item, key="")
            return replace(linked, key=linked.key or (item.key and f"#{item.key}"))
        linked = issues.linked_to(item, url) if url else item
        # On this board, an item may have been left without its issue's repository.
        return replace(linked, repo=item.repo) if self.source is Source.OWN else linked

    def _former_places(self) -> list[int]:
        is_json = self.source in (Source.ISSUES, Source.RECORDS)
        folded = [fold(heading).removeprefix("customfield") for heading in self.table.headings]
        return [
            next((folded.index(name) for name in names.split() if name in folded), -1)
            for names in (_FORMER_FIELDS if is_json else _FORMER_HEADINGS)
        ]

    def _formerly(self, row: Row) -> Said:
        title, key, description, criteria, repo = (
            _text(row.cells.get(at, "")) for at in self.former
        )
        if key and self.source in (Source.ISSUES, Source.RECORDS):
            key = f"#{key}"
        listed = () if key else self._criteria(criteria, description)
        return Said(title, key, description, listed, repo)


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else "\n".join(cell)


def _split(cells: list[Cell], separators: str) -> tuple[str, ...]:
    parts = (
        part.strip()
        for cell in cells
        for part in (re.split(f"[{separators}\n]", cell) if isinstance(cell, str) else cell)
    )
    return tuple(dict.fromkeys(filter(None, parts)))


def _id(text: str) -> str:
    """A spreadsheet takes an id for a number, and may write 12 as 12.0."""
    number = re.fullmatch(r"(\d{1,30})(?:\.0+)?", text)
    return unicodedata.normalize("NFKC", number[1]) if number else text


def _moment(text: str) -> datetime | None:
    """Only ISO 8601, since 01/02 is ambiguous. A date is never worth losing an item for."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        if 1 < moment.year < MAXYEAR:
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None


def _is_total(row: Row, item: ItemRecord | None) -> bool:
    says_total = fold(_text(next(iter(row.cells.values()), ""))) in _TOTALS
    if item is None:
        return says_total
    return fold(item.title) in _TOTALS and item == ItemRecord(title=item.title, line=item.line)


def _jira_comment(cell: str) -> str:
    """Jira writes `date;account;text`, where the account is an id that tells a reader nothing."""
    match = _JIRA_COMMENT.fullmatch(cell)
    return f"Comment of {match[1]}: {match[2]}" if match else cell
