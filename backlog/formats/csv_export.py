"""The board as a CSV file that is safe in a spreadsheet, and that reads back unchanged."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator

from backlog.formats.formulas import guard
from backlog.formats.records import ItemRecord

COLUMNS: dict[str, Callable[[ItemRecord], str]] = {
    "ID": lambda item: item.key,
    "Title": lambda item: item.title,
    "Description": lambda item: item.description,
    "Acceptance criteria": lambda item: "\n".join(item.acceptance_criteria),
    "Repo": lambda item: item.repo,
    "Branch": lambda item: item.branch,
    "Status": lambda item: item.status,
    "Priority": lambda item: item.priority,
    "Labels": lambda item: ", ".join(item.labels),
    "Assignee": lambda item: item.assignee,
    "Blocked by": lambda item: ", ".join(item.blocked_by),
    "URL": lambda item: item.url,
    "Archived from": lambda item: item.previous_status if item.status == "archived" else "",
    "Import key": lambda item: item.import_key,
    "Parent": lambda item: item.parent,
}


def write_csv(items: Iterable[ItemRecord]) -> Iterator[str]:
    return write_table(COLUMNS, ([cell(item) for cell in COLUMNS.values()] for item in items))


def write_table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    """One row at a time, to be encoded as UTF-8. Excel needs the byte order mark to see that."""
    yield "\N{BYTE ORDER MARK}" + _row(headings)
    for row in rows:
        yield _row(map(guard, row))


def _row(cells: Iterable[str]) -> str:
    line = io.StringIO()
    # All quoted, for spreadsheets that would also split at a semicolon or a tab.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()
