"""One sheet of an Excel workbook as a table.

A workbook is a ZIP archive, so a small file can hold a huge sheet. What it declares is checked
before anything is unpacked, and what it holds is counted as it is read.
"""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from backlog.formats.columns import HEADER_WITHIN_ROWS, find_header, spelling
from backlog.formats.records import MAX_BYTES, MAX_ROWS, Backlog, Choices, Unreadable
from backlog.formats.spool import Spool
from backlog.formats.table import grid, read_table

SAVE_AGAIN = "Open it, save it as .xlsx without a password or as CSV, and import that file."

_LAST_ROW = MAX_ROWS + HEADER_WITHIN_ROWS
_TOO_LARGE = (
    f"Unpacked, this workbook is larger than {MAX_BYTES // 2**20} MB, the limit for one import. "
    "Save the sheet as CSV, or split it up."
)

# They are about styles and drop-down lists, which we do not read.
warnings.filterwarnings("ignore", module="openpyxl")


def read_workbook(file: IO[bytes], choices: Choices) -> Backlog:
    # Here, so that only an import pays for loading it.
    from openpyxl import load_workbook

    with _refusing_the_damaged():
        with ZipFile(file) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                raise Unreadable(_TOO_LARGE)
        book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheets = {each.title: each for each in book.worksheets if each.sheet_state == "visible"}
            extents = {name: sheet.max_row or 0 for name, sheet in sheets.items()}
            name, others = _choose(sheets, choices)
            _check_extent(extents[name])
            rows = Spool(_rows(sheets[name]))
    header = find_header(rows[:HEADER_WITHIN_ROWS], choices).place
    below = ((n, row) for n, row in enumerate(rows, start=1) if n > header + 1 and any(row))
    # A cell to the right of the headings is in a column without one.
    headings = rows[header] + [""] * (max(map(len, rows)) - len(rows[header]))
    backlog = read_table(grid(headings, below), choices)
    backlog.sheets = [name, *others]
    if others:
        backlog.warnings.append(f"Only the sheet “{name}” is read, and not: {', '.join(others)}.")
    return backlog


def _choose(sheets: dict[str, Any], choices: Choices) -> tuple[str, list[str]]:
    """The sheet that was asked for or has the best header, and the others that are not empty."""
    merits = {}
    for name, sheet in sheets.items():
        top = list(islice(_rows(sheet), HEADER_WITHIN_ROWS))
        if any(map(any, top)):
            merits[name] = find_header(top, choices).merit
    if not merits:
        raise Unreadable("The workbook is empty.")
    named = [name for name in merits if spelling(choices.sheet) in ("", spelling(name))]
    if not named:
        raise Unreadable(f"There is no sheet “{choices.sheet}”. Choose from: {', '.join(merits)}.")
    best = max(named, key=merits.__getitem__)
    return best, [name for name in merits if name != best]


def _rows(sheet: Any) -> Iterator[list[str]]:
    from openpyxl.utils.escape import unescape

    # Some programs declare a sheet smaller than it is.
    sheet.reset_dimensions()
    size = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        _check_extent(number)
        cells = ["" if value is None else unescape(str(value)) for value in values]
        # One long text can be stored once and shown in every cell.
        size += len(cells) + sum(map(len, cells))
        if size > MAX_BYTES:
            raise Unreadable(_TOO_LARGE)
        yield [cell.replace("\r\n", "\n").strip() for cell in cells]


def _check_extent(last_row: int) -> None:
    if last_row > _LAST_ROW:
        raise Unreadable(
            f"The sheet has more than {MAX_ROWS:,} rows, the limit for one import. Split it up, "
            "or if most are empty, save it as CSV."
        )


@contextmanager
def _refusing_the_damaged() -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise Unreadable(f"This is damaged, or is not an Excel workbook. {SAVE_AGAIN}") from error
