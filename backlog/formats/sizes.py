"""How much one import may hold."""

from backlog.formats.records import MAX_BYTES, MAX_ROWS, Unreadable


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Unreadable(
            f"This is larger than {MAX_BYTES // 2**20} MB, the limit for one import. Split it up."
        )


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise Unreadable(
            f"This has more than {MAX_ROWS:,} rows, the limit for one import. Split it up."
        )
