"""Records as a table whose headings are their keys: a JSON list, JSON Lines, or front matter."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from backlog.formats import own
from backlog.formats.columns import locate
from backlog.formats.records import NO_CHOICES, Backlog, Choices, Unreadable
from backlog.formats.sizes import check_rows
from backlog.formats.table import Cell, Row, Source, Table, read_table
from backlog.text.storable import storable

_GH_DEFAULT_LIMIT = 30
_LONGEST_FRONT_MATTER = 10_000
_GITHUB_ISSUE = re.compile(r"https://(?:api\.)?github\.com/\S+/(?:issues|pull)/\d")
# An object that stands for a label, a person or a comment says which under one of these.
_NAMES = ("full_name", "nameWithOwner", "login", "name", "displayName", "body", "text", "title")
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_BETWEEN_ENTRIES = re.compile(r"\s*[\[,]\s*")
_FRONT_MATTER = re.compile(r"\s*+---[ \t]*\n(.+?\n)---[ \t]*(?:\n|$)", re.DOTALL)
_TITLE_KEY = re.compile(r"""^["']?title["']?\s*:""", re.IGNORECASE | re.MULTILINE)


class Entry(NamedTuple):
    line: int
    name: str
    value: object


def read_json(text: str, choices: Choices) -> Backlog:
    # Copied from a chat, it may come in a code fence.
    text = _FENCE.sub("", text)
    documents = list(_documents(text))
    match documents:
        case [(_, {"format_version": _} as export)]:
            return own.read(export)
        case [(_, list(values))]:
            numbered = list(zip(_entry_lines(text, len(values)), values, strict=True))
        case [(_, dict(wrapper))] if values := _wrapped(wrapper):
            numbered = [(0, value) for value in values]
        case [(_, only)] if not isinstance(only, dict) or "items" in only:
            raise Unreadable(
                "This JSON is neither a list of records nor an export of ours, "
                "which has “format_version” and “items”."
            )
        case _:
            numbered = documents
    check_rows(len(numbered))
    entries = [Entry(line, f"Entry {n}", value) for n, (line, value) in enumerate(numbered, 1)]
    if any(_is_issue(entry.value) for entry in entries):
        return _read_issues(entries, choices)
    return read_table(_table(entries, Source.RECORDS), choices)


def is_task(text: str) -> bool:
    """Markdown whose front matter has a title is one task, and its boxes are its criteria."""
    return bool((front := _FRONT_MATTER.match(text)) and _TITLE_KEY.search(front[1]))


def read_tasks(texts: dict[Path, str], choices: Choices) -> Backlog:
    line = 1 if len(texts) == 1 else 0
    entries = [Entry(line, path.name, _task(path, text)) for path, text in texts.items()]
    return read_table(_table(entries, Source.TASKS), choices)


def _task(path: Path, text: str) -> object:
    front = _FRONT_MATTER.match(text)
    assert front
    if len(front[1]) > _LONGEST_FRONT_MATTER:
        raise Unreadable(
            f"The front matter of {path.name} has more than {_LONGEST_FRONT_MATTER:,} characters. "
            "Move long text below it."
        )
    try:
        # Every value stays text, so that a title such as "No" or "1.10" is kept.
        fields = yaml.load(front[1].replace("\N{NO-BREAK SPACE}", " "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" on line {text.count(chr(10), 0, front.start(1)) + mark.line + 1}" if mark else ""
        raise Unreadable(
            f"The front matter of {path.name} is broken{place}. "
            "Put quotation marks around a value that has a colon or starts with a symbol."
        ) from None
    if not isinstance(fields, dict):
        return fields
    parts = (_name(fields.get("description")), text[front.end() :].strip())
    return fields | {"description": "\n\n".join(filter(None, parts))}


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the text, with its line. JSON Lines has many."""
    decoder = json.JSONDecoder()
    line, start, end, count = 1, 0, 0, 0
    while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start, count = gap.end(), count + 1
        check_rows(count)
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise Unreadable(
                f"The JSON is broken at line {error.lineno}, column {error.colno}: "
                f"{error.msg.removesuffix(' at')}."
            ) from None
        except (ValueError, RecursionError):
            raise Unreadable("The JSON is nested too deeply, or has a number too long.") from None
        yield line, document


def _entry_lines(text: str, count: int) -> Iterator[int]:
    check_rows(count)
    decoder = json.JSONDecoder()
    line, start, end = 1, 0, 0
    while count and (gap := _BETWEEN_ENTRIES.match(text, end)):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        yield line
        _, end = decoder.raw_decode(text, start)


def _wrapped(document: dict[str, Any]) -> list[Any]:
    """The records of an answer such as {"total": 2, "issues": [...]}."""
    lists = {
        key: value
        for key, value in document.items()
        # A lone record has lists too, such as its labels.
        if isinstance(value, list) and value and isinstance(value[0], dict)
        if not locate([key], NO_CHOICES)
    }
    if len(lists) > 1:
        raise Unreadable(
            f"This JSON holds several lists: {storable(', '.join(list(lists)[:10]))}. "
            "Save the one with the tasks as a file of its own."
        )
    return next(iter(lists.values()), [])


def _is_issue(value: object) -> bool:
    return isinstance(value, dict) and (
        value.keys() >= {"number", "title"}
        or any(_GITHUB_ISSUE.match(_name(value.get(key))) for key in ("url", "html_url"))
    )


def _read_issues(entries: list[Entry], choices: Choices) -> Backlog:
    issues = [
        entry
        for entry in entries
        if not isinstance(entry.value, dict) or entry.value.get("pull_request") is None
    ]
    if not issues:
        raise Unreadable("The file lists only pull requests, and no issues.")
    table = _table(issues, Source.ISSUES)
    backlog = read_table(table, choices)
    if pulls := len(entries) - len(issues):
        backlog.warnings.append(f"Pull requests are left out: {pulls:,}.")
    if len(entries) == _GH_DEFAULT_LIMIT:
        backlog.warnings.append(
            f"The file has exactly {_GH_DEFAULT_LIMIT} entries, which is where GitHub stops by "
            "default. If there are more, run `gh issue list` with `--limit 1000`."
        )
    if not {"url", "html_url"} & set(table.headings):
        backlog.warnings.append(
            "Without `url` among the `--json` fields, the items cannot name their repository "
            "or link to their issues."
        )
    return backlog


def _table(entries: Iterable[Entry], source: Source) -> Table:
    places: dict[str, int] = {}
    rows = []
    for line, name, value in entries:
        if not isinstance(value, dict):
            rows.append(Row(line, {}, name, fault="It is not an object."))
            continue
        # "Title" in one record and "title" in the next are one column.
        cells = {places.setdefault(key.strip().lower(), len(places)): c for key, c in _cells(value)}
        rows.append(Row(line, {at: cell for at, cell in cells.items() if cell}, name))
    return Table(list(map(storable, places)), rows, source)


def _cells(record: dict[str, Any]) -> Iterator[tuple[str, Cell]]:
    for key, value in record.items():
        if isinstance(value, dict) and value and (key == "fields" or not _name(value)):
            # Jira and Airtable keep a record's columns under "fields".
            prefix = "" if key == "fields" else f"{key}."
            yield from ((prefix + inner, _cell(each)) for inner, each in value.items())
        else:
            yield key, _cell(value)


def _cell(value: object) -> Cell:
    return tuple(filter(None, map(_name, value))) if isinstance(value, list) else _name(value)


def _name(value: object) -> str:
    match value:
        case str():
            return value.replace("\r\n", "\n").strip()
        case bool() | int() | float():
            return json.dumps(value).removesuffix(".0")
        # Beads lists a parent and related issues along with the blockers.
        case {"depends_on_id": str(blocker), **link}:
            return blocker if link.get("type", "blocks") == "blocks" else ""
        case dict():
            return next(
                (_name(value[key]) for key in _NAMES if isinstance(value.get(key), str)), ""
            )
    return ""
