"""Markdown task lists: a file of them as items, and one in a description as criteria.

Read line by line, since people indent more loosely than CommonMark allows: two spaces under
"1." are nesting to them, and a new list to a Markdown parser.
"""

import io
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from backlog.formats.records import Backlog, BadRow, ItemRecord, Unreadable
from backlog.formats.sizes import check_rows

_MARKER = re.compile(r"(?:[-*+•]|\d{1,9}[.)])(?:\s+|$)(?:\[(?P<box>[ xX])\](?:\s+|$))?")
_BOX = re.compile(r"\[[ xX]\]")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_BOLD_TITLE = re.compile(r"(\*\*|__)(?P<title>.+?)\1(?:$|[:.]\s*|\s+(?:[-:\u2013\u2014]+\s+)?)")
_NESTED = 2


class _Line(NamedTuple):
    number: int
    indent: int
    raw: str
    # What follows the list marker and the box. None unless the line starts a list entry.
    entry: str | None = None
    box: str | None = None


def has_tasks(text: str) -> bool:
    return bool(_BOX.search(text)) and any(line.box for line in _lines(text))


def criteria_in(description: str) -> tuple[str, ...]:
    if not _BOX.search(description):
        return ()
    return tuple(line.entry for line in _lines(description) if line.box and line.entry)


def without_marker(line: str) -> str:
    marker = _MARKER.match(line)
    return line[marker.end() :] if marker else line


def read_checklist(text: str) -> Backlog:
    backlog = Backlog(source="Markdown checklist")
    tasks: list[list[_Line]] = []
    task: list[_Line] = []
    boxless = []
    for line in _lines(text):
        if task and (not line.raw or line.indent >= task[0].indent + _NESTED):
            task.append(line)
        elif line.box:
            tasks.append(task := [line])
            check_rows(len(tasks))
        else:
            task = []
            if line.entry:
                boxless.append(line.number)
    if not tasks:
        raise Unreadable("The file has no checklist. Start each item's line with “- [ ]”.")
    for first, *below in tasks:
        if (item := _item(first, below)).title:
            backlog.items.append(item)
        else:
            backlog.bad_rows.append(BadRow(first.number, "The task has no title."))
    if boxless:
        backlog.warnings.append(
            f"List entries without a “[ ]” box are left out: {len(boxless):,}, "
            f"the first on line {boxless[0]}."
        )
    return backlog


def _item(first: _Line, below: list[_Line]) -> ItemRecord:
    title, lead = first.entry or "", ""
    if bold := _BOLD_TITLE.match(title):
        title, lead = bold["title"].removesuffix(":"), title[bold.end() :]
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
    return ItemRecord(
        line=first.number,
        title=" ".join(title.split()),
        description="\n".join([lead, textwrap.dedent("\n".join(prose))]).strip(),
        acceptance_criteria=tuple(filter(None, (" ".join(parts).strip() for parts in criteria))),
        status="ready" if first.box == " " else "done",
    )


def _lines(text: str) -> Iterator[_Line]:
    """Every line, though nothing in fenced code or an HTML comment counts as a list entry."""
    fence = ""
    in_comment = False
    for number, whole in enumerate(io.StringIO(text), start=1):
        content = whole.replace("\N{NO-BREAK SPACE}", " ").strip()
        indent = len(whole[: len(whole) - len(whole.lstrip())].expandtabs(4)) if content else 0
        raw = " " * indent + content
        entry = box = None
        if fence:
            if content.startswith(fence) and not content.strip(fence[0]):
                fence = ""
        elif in_comment or content.startswith("<!--"):
            in_comment = "-->" not in content
        elif opening := _FENCE.match(content):
            fence = opening[0]
        elif marker := _MARKER.match(content):
            entry, box = content[marker.end() :], marker["box"]
        yield _Line(number, indent, raw, entry, box)
