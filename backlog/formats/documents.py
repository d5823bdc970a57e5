"""JSON values, each with its line, with the lists that may be long kept out of memory."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import Any

import ijson

from backlog.formats.decoding import PIECE, Text
from backlog.formats.records import MAX_ROWS, Unreadable
from backlog.formats.sizes import check_rows
from backlog.formats.spool import Spool

# An entry is in memory whole, and `{}` takes thirty times as much room there as in a file.
_MOST_TOKENS = 10 * MAX_ROWS
_MOST_MEMBERS = 10_000
_DEEPEST = 100
_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
# The faster backend turns half of a surrogate pair into "?", and refuses long integers.
_PARSER = ijson.get_backend("python")
# Copied from a chat, it may come in a code fence.
_FENCE = re.compile(r"```\w*\n?")
_UNEXPECTED = re.compile(r"(Unexpected symbol .*) at (\d+)", re.DOTALL)

Token = tuple[int, str, Any]


class Listed(Spool[tuple[int, Any]]):
    """A list's entries, each after the line on which it starts."""


def documents(text: Text, *, any_size: bool = False) -> Iterator[tuple[int, Any]]:
    """JSON Lines has many. In the first, a list at the top or just below it is `Listed`."""
    with closing(_tokens(text)) as tokens:
        builder = _Builder(tokens, any_size)
        for count, (line, event, value) in enumerate(tokens, start=1):
            check_rows(count)
            yield (
                line,
                builder.outermost(event, value) if count == 1 else builder.entry(event, value),
            )


def in_memory(document: Any) -> Any:
    """For a document that has turned out to be one record."""
    if isinstance(document, Listed):
        return [value for _, value in document]
    if isinstance(document, dict):
        return {k: in_memory(v) if isinstance(v, Listed) else v for k, v in document.items()}
    return document


class _Builder:
    def __init__(self, tokens: Iterator[Token], any_size: bool) -> None:
        self.tokens, self.any_size = tokens, any_size

    def outermost(self, event: str, value: Any) -> Any:
        if event != "start_map":
            return self._member(event, value)
        members = {}
        while (token := next(self.tokens))[1] != "end_map":
            members[token[2]] = self._member(*next(self.tokens)[1:])
            if len(members) > _MOST_MEMBERS:
                raise Unreadable(
                    f"This JSON object has more than {_MOST_MEMBERS:,} keys. "
                    "Put the records in a list."
                )
        return members

    def entry(self, event: str, value: Any) -> Any:
        built, depth, count = ijson.ObjectBuilder(), 0, 0
        while True:
            built.event(event, value)
            depth += _NESTING.get(event, 0)
            if not depth:
                return built.value
            line, event, value = next(self.tokens)
            count += 1
            if depth > _DEEPEST:
                raise Unreadable(f"The JSON is nested too deeply, on line {line}.")
            if count > _MOST_TOKENS and not self.any_size:
                raise Unreadable(
                    f"One entry of this JSON is too large, at line {line}. Put the records in a "
                    f"list at the top of the file, with at most {MAX_ROWS:,} rows."
                )

    def _member(self, event: str, value: Any) -> Any:
        if event != "start_array":
            return self.entry(event, value)
        entries = Listed()
        while (token := next(self.tokens))[1] != "end_array":
            check_rows(len(entries) + 1)
            entries.append((token[0], self.entry(*token[1:])))
        return entries


def _tokens(text: Text) -> Generator[Token, None, None]:
    """The parser counts no lines, so it is given one at a time."""
    found = ijson.sendable_list()
    parser = _PARSER.basic_parse_coro(found, multiple_values=True, use_float=True)
    line, line_start, offset = 0, 0, 0
    piece, is_new_line = "", True
    try:
        for piece in text.lines(PIECE):
            if is_new_line:
                line, line_start = line + 1, offset
                piece = "\n" if _FENCE.fullmatch(piece) else piece
            parser.send(piece.encode())
            offset, is_new_line = offset + len(piece), piece.endswith("\n")
            yield from ((line, event, value) for event, value in found)
            found.clear()
        parser.close()
        yield from ((line, event, value) for event, value in found)
    except json.JSONDecodeError as error:  # Within one string, which may have run over lines.
        line -= error.doc.count("\n")
        raise _broken(f"line {line}", error.msg.removesuffix(" at")) from None
    except (ijson.JSONError, UnicodeError) as error:
        if unexpected := _UNEXPECTED.fullmatch(str(error)):
            at = int(unexpected[2])
            # Python writes these, and the parser would name only their first letter.
            is_nan = piece.startswith(("NaN", "Infinity", "-Infinity"), at - offset)
            cause = "NaN and Infinity are not JSON, so write null" if is_nan else unexpected[1][:80]
            raise _broken(f"line {line}, column {max(at - line_start, 0) + 1}", cause) from None
        raise _broken(f"line {line}", str(error)[:80]) from None
    finally:
        with suppress(ijson.JSONError, ValueError):
            parser.close()


def _broken(place: str, cause: str) -> Unreadable:
    return Unreadable(f"The JSON is broken at {place}: {cause}.")
