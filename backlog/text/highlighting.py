"""One file's diff as numbered, coloured lines, a bounded stretch at a time."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.util import ClassNotFound
from unidiff.constants import RE_HUNK_HEADER

from backlog.text.direction import with_controls_shown
from backlog.text.patches import WHOLE_PATCH, FileDiff

MOST_LINES = 400
LONGEST_LINE = 500
# Lexers are regular expressions, and odd text can hold one for minutes. Colour is not worth that.
COLOURING_CPU_SECONDS = 0.5
# The lexers of the C family backtrack through this within one token, where no clock is checked.
_LONG_BLANK = re.compile(r"\s{200}")

_KINDS = {"+": "added", "-": "removed", "\\": "remark"}
_PLAIN = TextLexer(stripnl=False)
_FORMATTER = HtmlFormatter(nowrap=True)


@dataclass(frozen=True, kw_only=True)
class Line:
    kind: str
    code: str
    old: int | None = None
    new: int | None = None
    html: str = ""

    @property
    def is_cut(self) -> bool:
        return len(self.code) > LONGEST_LINE

    @property
    def is_remark(self) -> bool:
        return self.kind == "remark"


@dataclass(frozen=True)
class Stretch:
    lines: list[Line]
    # Where the next stretch starts, if there is one.
    next_offset: int | None


def stretch_of(file: FileDiff, *, offset: int = 0) -> Stretch:
    lines = list(islice(lines_of(file), offset, offset + MOST_LINES + 1))
    lexer, coloured = _lexer_for(file.path), []
    deadline = time.thread_time() + COLOURING_CPU_SECONDS
    # Hunk by hunk, so that a string left open in one does not colour the next.
    for is_remark, run in groupby(lines[:MOST_LINES], key=lambda line: line.is_remark):
        coloured += _colour(list(run), _PLAIN if is_remark else lexer, deadline)
    return Stretch(coloured, offset + MOST_LINES if len(lines) > MOST_LINES else None)


def lines_of(file: FileDiff) -> Iterator[Line]:
    # Pygments would take a carriage return for the end of a line.
    rows = file.text.replace("\r", "").removesuffix("\n").split("\n")
    if file.path == WHOLE_PATCH and not (file.added or file.removed):
        yield from (Line(kind="context", code=row) for row in rows)
        return
    old = new = 0
    in_hunk = False
    for row in rows:
        if hunk := RE_HUNK_HEADER.match(row):
            old, new, in_hunk = int(hunk[1]), int(hunk[3]), True
            yield Line(kind="remark", code=row)
        elif in_hunk:
            kind = _KINDS.get(row[:1], "context")
            in_old, in_new = kind in ("context", "removed"), kind in ("context", "added")
            yield Line(
                kind=kind, code=row[1:], old=old if in_old else None, new=new if in_new else None
            )
            old, new = old + in_old, new + in_new


def _lexer_for(path: str) -> Lexer:
    try:
        lexer: Lexer = get_lexer_for_filename(path, stripnl=False)
    except ClassNotFound:
        lexer = _PLAIN
    return lexer


def _colour(lines: list[Line], lexer: Lexer, deadline: float) -> list[Line]:
    code = with_controls_shown("".join(f"{line.code[:LONGEST_LINE]}\n" for line in lines))
    tokens = []
    for token in (_PLAIN if _LONG_BLANK.search(code) else lexer).get_tokens(code):
        tokens.append(token)
        if time.thread_time() > deadline:
            tokens = list(_PLAIN.get_tokens(code))
            break
    marked = pygments.format(tokens, _FORMATTER).split("\n")
    return [replace(line, html=html) for line, html in zip(lines, marked, strict=False)]
