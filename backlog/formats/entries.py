"""Records as a table whose headings are their keys: a JSON list, JSON Lines, or front matter."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import yaml

from backlog.formats import own
from backlog.formats.columns import locate
from backlog.formats.decoding import Text
from backlog.formats.documents import Listed, documents, in_memory
from backlog.formats.records import NO_CHOICES, Backlog, Choices, Unreadable
from backlog.formats.table import Cell, Row, Source, Table, read_table
from backlog.text.storable import storable

_GH_DEFAULT_LIMIT = 30
_LONGEST_FRONT_MATTER = 10_000
_GITHUB_ISSUE = re.compile(r"https://(?:api\.)?github\.com/\S+/(?:issues|pull)/\d")
# An object that stands for a label, a person or a comment says which under one of these.
_NAMES = ("full_name", "nameWithOwner", "login", "name", "displayName", "body", "text", "title")
_FRONT_MATTER = re.compile(r"\s*+---[ \t]*\n(.+?\n)---[ \t]*(?:\n|$)", re.DOTALL)
_TITLE_KEY = re.compile(r"""^["']?title["']?\s*:""", re.IGNORECASE | re.MULTILINE)


class Entry(NamedTuple):
    line: int
    name: str
    value: object


def read_json(text: Text, choices: Choices, *, any_size: bool = False) -> Backlog:
    found = documents(text, any_size=any_size)
    match list(islice(found, 2)):
        case [(_, {"format_version": _} as export)]:
            return own.read(export)
        case [(_, Listed() as records)]:
            pass
        case [(_, dict(wrapper))] if records := _wrapped(wrapper):
            pass
        case [(_, only)] if not isinstance(only, dict) or "items" in only:
            raise Unreadable(
                "This JSON is neither a list of records nor an export of ours, "
                "which has “format_version” and “items”."
            )
        case first:
            records = Listed((line, in_memory(value)) for line, value in chain(first, found))
    entries = (Entry(line, f"Entry {n}", value) for n, (line, value) in enumerate(records, 1))
    if any(_is_issue(value) for _, value in records):
        return _read_issues(entries, len(records), choices)
    return read_table(_table(entries, Source.RECORDS), choices)


def is_task(text: str) -> bool:
    """Markdown whose front matter has a title is one task, and its boxes are its criteria."""
    return bool((front := _FRONT_MATTER.match(text)) and _TITLE_KEY.search(front[1]))


def read_tasks(texts: Sequence[tuple[str, str]], choices: Choices) -> Backlog:
    """From each file's name and text."""
    line = 1 if len(texts) == 1 else 0
    entries = (Entry(line, name, _task(name, text)) for name, text in texts)
    return read_table(_table(entries, Source.TASKS), choices)


def _task(name: str, text: str) -> object:
    front = _FRONT_MATTER.match(text)
    assert front
    if len(front[1]) > _LONGEST_FRONT_MATTER:
        raise Unreadable(
            f"The front matter of {name} has more than {_LONGEST_FRONT_MATTER:,} characters. "
            "Move long text below it."
        )
    try:
        # Every value stays text, so that a title such as "No" or "1.10" is kept.
        fields = yaml.load(front[1].replace("\N{NO-BREAK SPACE}", " "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" on line {text.count(chr(10), 0, front.start(1)) + mark.line + 1}" if mark else ""
        raise Unreadable(
            f"The front matter of {name} is broken{place}. "
            "Put quotation marks around a value that has a colon or starts with a symbol."
        ) from None
    if not isinstance(fields, dict):
        return fields
    parts = (_name(fields.get("description")), text[front.end() :].strip())
    return fields | {"description": "\n\n".join(filter(None, parts))}


def _wrapped(document: dict[str, Any]) -> Listed:
    """The records of an answer such as {"total": 2, "issues": [...]}."""
    lists = {
        key: value
        for key, value in document.items()
        # A lone record has lists too, such as its labels.
        if isinstance(value, Listed) and value and isinstance(value[0][1], dict)
        if not locate([key], NO_CHOICES)
    }
    if len(lists) > 1:
        raise Unreadable(
            f"This JSON holds several lists: {storable(', '.join(list(lists)[:10]))}. "
            "Save the one with the tasks as a file of its own."
        )
    return next(iter(lists.values()), Listed())


def _is_issue(value: object) -> bool:
    return isinstance(value, dict) and (
        value.keys() >= {"number", "title"}
        or any(_GITHUB_ISSUE.match(_name(value.get(key))) for key in ("url", "html_url"))
    )


def _read_issues(entries: Iterable[Entry], count: int, choices: Choices) -> Backlog:
    issues = (
        entry
        for entry in entries
        if not isinstance(entry.value, dict) or entry.value.get("pull_request") is None
    )
    table = _table(issues, Source.ISSUES)
    if not table.rows:
        raise Unreadable("The file lists only pull requests, and no issues.")
    backlog = read_table(table, choices)
    if pulls := count - len(table.rows):
        backlog.warnings.append(f"Pull requests are left out: {pulls:,}.")
    if count == _GH_DEFAULT_LIMIT:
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
    table = Table([], source)
    for line, name, value in entries:
        if not isinstance(value, dict):
            table.add(Row(line, {}, name, fault="It is not an object."))
            continue
        # "Title" in one record and "title" in the next are one column.
        cells = {places.setdefault(key.strip().lower(), len(places)): c for key, c in _cells(value)}
        table.add(Row(line, {at: cell for at, cell in cells.items() if cell}, name))
    table.headings = list(map(storable, places))
    return table


def _cells(record: dict[str, Any]) -> Iterator[tuple[str, Cell]]:
    for key, value in record.items():
        if isinstance(value, dict) and value and (key == "fields" or not _name(value)):
            # Jira and Airtable keep a record's columns under "fields".
            prefix = "" if key == "fields" else f"{key}."
            yield from ((prefix + inner, _cell(each)) for inner, each in value.items())
        else:
            yield key, _cell(value)
    # Beads names its parent among its dependencies.
    links = record.get("dependencies")
    for link in links if isinstance(links, list) and "parent" not in record else ():
        if isinstance(link, dict) and link.get("type") == "parent-child":
            yield "parent", _name(link.get("depends_on_id"))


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
