"""Delimited text as rows of cells, each with the line on which it starts."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from backlog.formats.columns import Column, fold, locate
from backlog.formats.records import MAX_BYTES, MAX_ROWS, Unreadable
from backlog.formats.sizes import check_rows

_DELIMITERS = ",;\t"
# In a table of one column, a comma is part of the text.
_NO_DELIMITER = "\x1f"
# A table copied from a chat may bring the end of its code fence along.
_EMPTY = ("", "```")
_HEADER_WITHIN_LINES = 100
_LONGEST_HEADER = 200_000

# Otherwise one long cell would fail the whole file, instead of its own row.
csv.field_size_limit(MAX_BYTES)


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


class Row(NamedTuple):
    line: int
    cells: list[str]


def find_header(text: str) -> Header | None:
    """Of the first lines, split each way, the one that names a title and the most other columns.

    This settles the delimiter too, which csv.Sniffer gets wrong when a title precedes the header.
    """
    lines = text[:_LONGEST_HEADER].split("\n")[:_HEADER_WITHIN_LINES]
    best, most, widest = None, 0, 0
    for number, line in enumerate(lines, start=1):
        splits = {d: next(csv.reader([line], delimiter=d)) for d in _DELIMITERS}
        delimiter = max(splits, key=lambda d: (len(locate(splits[d])), len(splits[d])))
        names = splits[delimiter]
        columns, width = locate(names), sum(map(bool, names))
        # Under a header that we do not know, a row of data may well say "Task" in one cell.
        is_data = len(columns) == 1 and 1 < width <= widest
        if Column.TITLE in columns and len(columns) > most and not is_data:
            best = Header(number, delimiter if len(names) > 1 else _NO_DELIMITER, names)
            most = len(columns)
        widest = max(widest, width)
    return best


def read_table(text: str, header: Header) -> tuple[list[str], list[Row]]:
    """The headings in full, since one may wrap, and the rows below them that are not empty."""
    first, *rows = islice(_rows(text, header), MAX_ROWS + 2)
    check_rows(len(rows))
    return first.cells, [row for row in rows if not _repeats(row.cells, first.cells)]


def _repeats(cells: list[str], headings: list[str]) -> bool:
    """Exports that were joined end to end repeat their header, byte order mark and all."""
    return len(cells) > 1 and cells[1:] == headings[1:] and fold(cells[0]) == fold(headings[0])


def _rows(text: str, header: Header) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()[header.line - 1 :]
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while reader.line_num < len(lines):
        start = reader.line_num
        try:
            cells = next(reader)
        except csv.Error:
            if reader.line_num > start + 1 or lines[start].count('"') % 2:
                raise Unreadable(
                    f"The row on line {header.line + start} has a quotation mark that is "
                    'never closed. Close it, and write a mark inside a quoted cell as "".'
                ) from None
            # Typed by hand, as in: "Save" does nothing. The marks are part of the text.
            cells = lines[start].split(header.delimiter)
        if "".join(cells).strip() not in _EMPTY:
            yield Row(header.line + start, [cell.strip() for cell in cells])
