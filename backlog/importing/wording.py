from collections.abc import Collection

from django.utils.text import Truncator

from backlog.formats.records import BadRow, ItemRecord

EXAMPLES = 5


def quote(text: str) -> str:
    return f"“{Truncator(text).chars(60)}”"


def some_of(names: Collection[str]) -> str:
    more = f" and {len(names) - EXAMPLES:,} more" if len(names) > EXAMPLES else ""
    return ", ".join(map(quote, sorted(names)[:EXAMPLES])) + more


def bad_row(record: ItemRecord, message: str) -> BadRow:
    """A row that has no line is found by its title."""
    return BadRow(record.line, message if record.line else f"{quote(record.title)}: {message}")
