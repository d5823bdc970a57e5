"""Markdown task lists: a file of them as items, and one in a description as criteria.

Read line by line, since people indent more loosely than CommonMark allows: two spaces under
"1." are nesting to them, and a new list to a Markdown parser.
"""

import io
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backlog import limits
from backlog.formats.records import (
    Backlog,
    BadRow,
    Choices,
    ItemRecord,
    Said,
    StatusName,
    Unreadable,
)
from backlog.formats.sizes import check_rows
from backlog.formats.words import StatusWords

_MARKER = re.compile(r"(?:[-*+•]|\d{1,9}[.)])(?:\s+|$)(?:\[(?P<box>[ xX/~>?!*✓✔-]?)\](?:\s+|$))?")
_BOX = re.compile(r"\[.?\]")
_STATUS_OF_BOX: dict[str, StatusName] = {"[ ]": "ready", "[x]": "done", "[X]": "done"}
_HEADING = re.compile(r"#{1,6}(?=\s)")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_BOLD = re.compile(r"(\*\*|__)(?P<title>.+?)\1(?:$|(?P<stop>[:.]\s*|\s+[-:\u2013\u2014]+\s+)|\s+)")
_NESTED = 2
_BOXLESS = "List entries without a “[ ]” box"
_ASTRAY = "Lines that have a box but do not start with “- [ ]”"


class _Line(NamedTuple):
    number: int
    indent: int
    raw: str
    # What follows the list marker and the box. None unless the line starts a list entry.
    entry: str | None = None
    # With its brackets.
    box: str | None = None
    # It has a box, but is no list entry.
    is_astray: bool = False


def has_tasks(lines: Iterable[str]) -> bool:
    return any(line.box for line in _lines(lines))


def criteria_in(description: str) -> tuple[str, ...]:
    if not _BOX.search(description):
        return ()
    lines = _lines(io.StringIO(description))
    return tuple(line.entry for line in lines if line.box and line.entry)


def without_marker(line: str) -> str:
    marker = _MARKER.match(line)
    return line[marker.end() :] if marker else line


def read_checklist(lines: Iterable[str], choices: Choices) -> Backlog:
    backlog, words = Backlog(source="Markdown checklist"), StatusWords(choices)
    left_out: dict[str, list[int]] = {_BOXLESS: [], _ASTRAY: []}
    for count, (section, (first, *below)) in enumerate(_tasks(lines, left_out), start=1):
        check_rows(count)
        if (item := _item(first, below, section, words)).title:
            backlog.items.append(item)
        else:
            backlog.bad_rows.append(BadRow(first.number, "The task has no title."))
    if not backlog.items and not backlog.bad_rows:
        raise Unreadable("The file has no checklist. Start each item's line with “- [ ]”.")
    backlog.words = words.met()
    for what, numbers in left_out.items():
        if numbers:
            backlog.warnings.append(
                f"{what} are left out: {len(numbers):,}, the first on line {numbers[0]}."
            )
    return backlog


def _tasks(
    lines: Iterable[str], left_out: dict[str, list[int]]
) -> Iterator[tuple[str, list[_Line]]]:
    """The headings above each task, and its lines."""
    task: list[_Line] = []
    # The headings in force, by level. Any other line above a list counts as the lowest.
    above: dict[int, str] = {}
    for line in _lines(lines):
        if task and (not line.raw or line.indent >= task[0].indent + _NESTED):
            task.append(line)
            continue
        if task:
            yield "\n".join(above.values()), task
        task = [line] if line.box else []
        if line.raw and not line.box:
            level = len(marks[0]) if (marks := _HEADING.match(line.raw)) else 7
            above = {n: title for n, title in above.items() if n < level}
            above[level] = line.raw[: limits.TITLE]
            if line.entry or line.is_astray:
                left_out[_BOXLESS if line.entry else _ASTRAY].append(line.number)
    if task:
        yield "\n".join(above.values()), task


def _item(first: _Line, below: list[_Line], section: str, words: StatusWords) -> ItemRecord:
    criteria: list[list[str]] = []
    prose = []
    wraps_at = None
    for line in below:
        if line.entry is not None:
            criteria.append([line.entry])
            wraps_at = line.indent + _NESTED
        elif wraps_at and line.indent >= wraps_at and not _FENCE.match(line.raw.lstrip()):
            criteria[-1].append(line.raw.strip())
        else:
            prose.append(line.raw)
            wraps_at = None
    entry, box = " ".join((first.entry or "").split()), first.box or ""
    listed = tuple(filter(None, (" ".join(parts).strip() for parts in criteria)))
    body = textwrap.dedent("\n".join(prose))
    said = split = Said(entry, description=body.strip(), criteria=listed)
    if bold := _BOLD.match(first.entry or ""):
        title, lead = " ".join(bold["title"].split()), bold.string[bold.end() :]
        split = Said(title.removesuffix(":"), "", f"{lead}\n{body}".strip(), listed)
        # Without punctuation between them, the bold words only begin the title.
        whole = " ".join([title, *lead.split()])
        stops = bold["stop"] or title.endswith((":", ".", "?", "!"))
        said = split if stops or len(whole) > limits.TITLE else said._replace(title=whole)
    status = words.read(box, _STATUS_OF_BOX.get(box))
    return ItemRecord(
        line=first.number,
        title=said.title,
        description=said.description,
        acceptance_criteria=listed,
        status=status or "idea",
        notes=() if status else (f"Status at the source: {box}",),
        context=f"{section}\n{box}",
        formerly=split,
    )


def _lines(lines: Iterable[str]) -> Iterator[_Line]:
    """Every line, though nothing in fenced code or an HTML comment counts as a list entry."""
    fence = ""
    in_comment = False
    for number, whole in enumerate(lines, start=1):
        content = whole.replace("\N{NO-BREAK SPACE}", " ").strip()
        indent = len(whole[: len(whole) - len(whole.lstrip())].expandtabs(4)) if content else 0
        raw = " " * indent + content
        entry = box = None
        is_astray = False
        if fence:
            if content.startswith(fence) and not content.strip(fence[0]):
                fence = ""
        elif in_comment or content.startswith("<!--"):
            in_comment = "-->" not in content
        elif opening := _FENCE.match(content):
            fence = opening[0]
        elif marker := _MARKER.match(content):
            entry, box = content[marker.end() :], marker["box"]
            box = None if box is None else f"[{box or ' '}]"
        else:
            is_astray = bool(re.search(r"\[[ xX]\]\s", content))
        yield _Line(number, indent, raw, entry, box, is_astray)
