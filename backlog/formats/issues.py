"""Items from GitHub issues, as the API gives them and as `gh issue list --json` saves them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Protocol

from pydantic import StringConstraints, ValidationError

from backlog.formats.checklist import criteria_in
from backlog.formats.loose import LooseModel, Moment, explain
from backlog.formats.records import Backlog, BadRow, ItemRecord
from backlog.formats.sizes import check_rows
from backlog.formats.words import status_for
from backlog.text.names import parse_repo

SOURCE = "GitHub issues"

_DEFAULT_LIMIT = 30
_ISSUE_URL = re.compile(r"https?://[^/\s]+/(?P<repo>[\w.-]+/[\w.-]+)/issues/[1-9]\d*", re.ASCII)
_BETWEEN_ENTRIES = re.compile(r"\s*[\[,]\s*")


class IssueLike(Protocol):
    @property
    def url(self) -> str: ...
    @property
    def title(self) -> str: ...
    @property
    def body(self) -> str: ...
    @property
    def labels(self) -> Sequence[str]: ...


class _Label(LooseModel):
    name: str


class _Person(LooseModel):
    login: str


class _Listed(LooseModel):
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    number: int | None = None
    body: str = ""
    state: str = "open"
    state_reason: str = ""
    url: str = ""
    labels: tuple[_Label | str, ...] = ()
    assignees: tuple[_Person, ...] = ()
    created_at: Moment = None


def from_issues(issues: Iterable[IssueLike]) -> Backlog:
    """Open issues, from the API."""
    backlog = Backlog(source=SOURCE)
    for issue in issues:
        backlog.items.append(_item(issue.title, issue.body, issue.labels, issue.url))
        check_rows(len(backlog.items))
    return backlog


def read_issue_list(entries: list[Any], text: str) -> Backlog:
    """`text` is the JSON that `entries` came from, which alone knows their lines."""
    check_rows(len(entries))
    used = {field.alias for field in _Listed.model_fields.values()}
    fields = dict.fromkeys(name for entry in entries if isinstance(entry, dict) for name in entry)
    backlog = Backlog(source=SOURCE, ignored=[name for name in fields if name not in used])
    for number, (entry, line) in enumerate(zip(entries, _entry_lines(text), strict=False), 1):
        try:
            backlog.items.append(_listed_item(_Listed.model_validate(entry), line))
        except ValidationError as error:
            backlog.bad_rows.append(BadRow(line, f"Entry {number}: {explain(error)}"))
    if len(entries) == _DEFAULT_LIMIT:
        backlog.warnings.append(
            f"The file has exactly {_DEFAULT_LIMIT} issues, which is where `gh issue list` stops "
            "by default. If there are more, run it again with `--limit 1000`."
        )
    if entries and "url" not in fields:
        backlog.warnings.append(
            "Without `url` among the `--json` fields, the items cannot name their repository "
            "or link to their issues."
        )
    return backlog


def linked_to(item: ItemRecord, url: str) -> ItemRecord:
    """Tie an item to its issue. Any other link is only noted: no pull request could close it."""
    if not (issue := _ISSUE_URL.match(url)) or not parse_repo(url):
        repo = parse_repo(url) if "github.com/" in url else None
        return replace(item, repo=item.repo or repo or "", notes=(*item.notes, f"Link: {url}"))
    return replace(item, key=item.key or issue[0], url=issue[0], repo=item.repo or issue["repo"])


def _item(title: str, body: str, labels: Iterable[str], url: str) -> ItemRecord:
    description = body.replace("\r\n", "\n").strip()
    item = ItemRecord(
        title=" ".join(title.split()),
        description=description,
        acceptance_criteria=criteria_in(description),
        status="ready",
        # GitHub allows a comma in a label; the board separates labels with it.
        labels=tuple(" ".join(label.replace(",", " ").split()) for label in labels),
    )
    return linked_to(item, url) if url else item


def _listed_item(issue: _Listed, line: int) -> ItemRecord:
    labels = (label if isinstance(label, str) else label.name for label in issue.labels)
    item = _item(issue.title, issue.body, labels, issue.url)
    status = status_for(issue.state)
    if status == "done" and status_for(issue.state_reason) == "archived":
        status = "archived"
    assignee, *others = [person.login for person in issue.assignees] or [""]
    notes = [] if status else [f"Status at the source: {issue.state}"]
    notes += [f"Also assigned to: {', '.join(others)}"] if others else []
    return replace(
        item,
        line=line,
        key=item.key or (f"#{issue.number}" if issue.number else ""),
        status=status or "idea",
        assignee=assignee,
        notes=(*item.notes, *notes),
        created_at=issue.created_at,
    )


def _entry_lines(text: str) -> Iterator[int]:
    decoder = json.JSONDecoder()
    line, start, end = 1, 0, 0
    while gap := _BETWEEN_ENTRIES.match(text, end):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        yield line
        _, end = decoder.raw_decode(text, start)
