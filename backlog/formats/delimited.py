"""CSV and TSV as a table, each row with the line on which it starts."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from backlog.formats.columns import HEADER_WITHIN_ROWS, Header, find_header
from backlog.formats.records import MAX_BYTES, Choices, Unreadable
from backlog.formats.table import Table, grid

_DELIMITERS = ",;\t"
# In a table of one column, a comma is part of the text.
_NO_DELIMITER = "\x1f"
# A table copied from a chat may bring the end of its code fence along.
_EMPTY = ("", "```")

# Otherwise one long cell would fail the whole file, instead of its own row.
csv.field_size_limit(MAX_BYTES)


class Layout(NamedTuple):
    header: Header
    delimiter: str

    @property
    def has_columns(self) -> bool:
        return self.delimiter != _NO_DELIMITER


def find_layout(head: str, choices: Choices) -> Layout:
    """Split the first lines each way, and take the way that gives the best header.

    csv.Sniffer gets the delimiter wrong when a title precedes the header.
    """
    lines = head.split("\n")[:HEADER_WITHIN_ROWS]
    layouts = {}
    for delimiter in _DELIMITERS:
        rows = [next(csv.reader([line], delimiter=delimiter)) for line in lines]
        header = find_header(rows, choices)
        width = len(rows[header.place])
        alike = Counter(map(len, rows))[width] if width > 1 else 0
        layout = Layout(header, delimiter if width > 1 else _NO_DELIMITER)
        layouts[header.merit, alike, width] = layout
    return layouts[max(layouts)]


def read_delimited(lines: Iterable[str], layout: Layout) -> Table:
    rows = _rows(lines, layout)
    # Read again, since a heading may wrap.
    _, headings = next(rows, (0, []))
    return grid(headings, rows)


def _rows(lines: Iterable[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    first, latest = layout.header.place + 1, ""
    below = ((latest := line) for line in islice(lines, first - 1, None))
    reader = csv.reader(below, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    while True:
        start = reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if reader.line_num > start + 1 or latest.count('"') % 2:
                raise Unreadable(
                    f"The row on line {first + start} has a quotation mark that is "
                    'never closed. Close it, and write a mark inside a quoted cell as "".'
                ) from None
            # Typed by hand, as in: "Save" does nothing. The marks are part of the text.
            cells = latest.split(layout.delimiter)
        if "".join(cells).strip() not in _EMPTY:
            yield first + start, [cell.strip() for cell in cells]
