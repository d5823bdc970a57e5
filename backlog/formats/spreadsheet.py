"""Items from a table: anyone's spreadsheet, or the export of a tracker."""

import re
from collections import defaultdict
from dataclasses import replace
from enum import StrEnum
from typing import get_args

from backlog.formats import csv_export
from backlog.formats.checklist import criteria_in, without_marker
from backlog.formats.columns import Column, fold, locate
from backlog.formats.formulas import unguard
from backlog.formats.issues import linked_to
from backlog.formats.records import Backlog, BadRow, ItemRecord, StatusName, Unreadable
from backlog.formats.table import Header, Row, read_table
from backlog.formats.words import priority_for, status_for

Cells = defaultdict[Column, str]

_OWN_STATUSES: dict[str, StatusName] = {name: name for name in get_args(StatusName)}
_NO = ("", "no", "n", "false", "0")
_TOTALS = ("total", "totals", "grandtotal")
_JIRA_COMMENT = re.compile(r"(\d[^;\n]*);[^;\n]*;(.*)", re.DOTALL)


class Source(StrEnum):
    OWN = "Backlog Dispatcher CSV"
    JIRA = "Jira"
    LINEAR = "Linear"
    PROJECTS = "GitHub Projects"
    SPREADSHEET = "Spreadsheet"


# The headings that give each source away. The first match wins.
_SIGNS = {
    Source.OWN: set(map(fold, csv_export.COLUMNS)),
    Source.JIRA: {"summary", "issuekey"},
    Source.LINEAR: {"id", "title", "archived"},
    Source.PROJECTS: {"title", "url", "assignees"},
    Source.SPREADSHEET: set(),
}


def read_spreadsheet(text: str, header: Header) -> Backlog:
    headings, rows = read_table(text, header)
    columns = locate(headings)
    if Column.TITLE not in columns:
        raise Unreadable(f"The header on line {header.line} has a stray quotation mark.")
    folded = set(map(fold, headings))
    source = next(source for source, signs in _SIGNS.items() if signs <= folded)
    backlog = Backlog(source=source.value, ignored=_ignored(headings, columns, rows))
    for row in rows:
        if any(row.cells[len(headings) :]):
            problem = (
                f"The row has {len(row.cells)} cells, but the header has {len(headings)}. "
                f"Put quotation marks around any cell that contains {header.delimiter!r}."
            )
            backlog.bad_rows.append(BadRow(row.line, problem))
        elif (item := _item(row, columns, source)).title:
            backlog.items.append(item)
        else:
            backlog.bad_rows.append(BadRow(row.line, "The row has no title."))
    if source is Source.SPREADSHEET and backlog.items and _is_total(last := backlog.items[-1]):
        backlog.items.pop()
        backlog.warnings.append(f"Line {last.line} is left out: it looks like a row of totals.")
    return backlog


def _is_total(item: ItemRecord) -> bool:
    return fold(item.title) in _TOTALS and item == ItemRecord(title=item.title, line=item.line)


def _ignored(headings: list[str], columns: dict[Column, list[int]], rows: list[Row]) -> list[str]:
    used = {position for positions in columns.values() for position in positions}
    nameless = {position for position, heading in enumerate(headings) if not heading}
    filled = nameless and {at for row in rows for at, cell in enumerate(row.cells) if cell}
    unused = (
        " ".join(heading.split()) or f"Column {position + 1}"
        for position, heading in enumerate(headings)
        if position not in used and (heading or position in filled)
    )
    return list(dict.fromkeys(unused))


def _item(row: Row, columns: dict[Column, list[int]], source: Source) -> ItemRecord:
    values = {
        column: [unguard(row.cells[at]) for at in places if at < len(row.cells) and row.cells[at]]
        for column, places in columns.items()
    }
    cells = Cells(str, {column: "\n".join(some) for column, some in values.items()})
    status = _status(cells, source)
    priority = priority_for(cells[Column.PRIORITY])
    assignee, *others = _split(cells[Column.ASSIGNEES], ",") or [cells[Column.ASSIGNEE]]
    unplaced = {
        "Status at the source": "" if status else _status_word(cells),
        "Priority at the source": "" if priority else cells[Column.PRIORITY],
        "Also assigned to": ", ".join(others),
    }
    comments = values.get(Column.COMMENTS, [])
    item = ItemRecord(
        line=row.line,
        key=cells[Column.KEY],
        title=" ".join(cells[Column.TITLE].split()),
        description=cells[Column.DESCRIPTION],
        acceptance_criteria=_criteria(cells, source),
        repo=cells[Column.REPO],
        branch=cells[Column.BRANCH],
        status=status or "idea",
        priority=priority or "none",
        labels=_split(cells[Column.LABELS], ",;" if source is Source.SPREADSHEET else ","),
        assignee=assignee,
        blocked_by=_split(cells[Column.BLOCKED_BY], ",;"),
        notes=(
            *(f"{name}: {value}" for name, value in unplaced.items() if value),
            *(map(_jira_comment, comments) if source is Source.JIRA else comments),
        ),
    )
    if not cells[Column.URL]:
        return item
    linked = linked_to(item, cells[Column.URL])
    # On this board, an item may have been left without its issue's repository.
    return replace(linked, repo=item.repo) if source is Source.OWN else linked


def _status(cells: Cells, source: Source) -> StatusName | None:
    if source is Source.OWN and cells[Column.STATUS] in _OWN_STATUSES:
        return _OWN_STATUSES[cells[Column.STATUS]]
    named = status_for(cells[Column.STATUS])
    # Jira files cancelled work under Done, so only the status or resolution tells them apart.
    cancelled = "archived" in (named, status_for(cells[Column.RESOLUTION]))
    if cancelled or fold(cells[Column.ARCHIVED]) not in _NO:
        return "archived"
    return status_for(cells[Column.STATUS_CATEGORY]) or named


def _status_word(cells: Cells) -> str:
    return cells[Column.STATUS] or cells[Column.STATUS_CATEGORY]


def _criteria(cells: Cells, source: Source) -> tuple[str, ...]:
    lines = [line.strip() for line in cells[Column.CRITERIA].split("\n")]
    if source is Source.OWN:
        return tuple(filter(None, lines))
    listed = tuple(filter(None, map(without_marker, lines)))
    return listed or criteria_in(cells[Column.DESCRIPTION])


def _split(cell: str, separators: str) -> tuple[str, ...]:
    parts = (part.strip() for part in re.split(f"[{separators}\n]", cell))
    return tuple(dict.fromkeys(filter(None, parts)))


def _jira_comment(cell: str) -> str:
    """Jira writes `date;account;text`, where the account is an id that tells a reader nothing."""
    match = _JIRA_COMMENT.fullmatch(cell)
    return f"Comment of {match[1]}: {match[2]}" if match else cell
