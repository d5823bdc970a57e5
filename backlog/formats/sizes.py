"""How much one import may hold."""

from collections.abc import Iterable

from backlog.formats.records import MAX_BYTES, MAX_ROWS, Unreadable

# Room for long descriptions, and for the million empty rows that Excel sometimes saves.
MAX_LINES = 20 * MAX_ROWS
TOO_LARGE = (
    f"This is larger than {MAX_BYTES // 2**20} MB, the limit for one import. Split it up. "
    "Only `dispatcher import` takes more, from a JSON export just as this board wrote it."
)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Unreadable(TOO_LARGE)


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise Unreadable(
            f"This has more than {MAX_ROWS:,} rows, the limit for one import. Split it up."
        )


def check_lines(pieces: Iterable[str]) -> None:
    """Spare the readers a file that is plainly too long, before they look for its rows."""
    if sum(piece.count("\n") for piece in pieces) > MAX_LINES:
        raise Unreadable(
            f"This has more than {MAX_LINES:,} lines. "
            f"Split it up: one import takes at most {MAX_ROWS:,} rows."
        )
