"""GitHub issues: those that the API gives, and a row's link to one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from backlog.formats.checklist import criteria_in
from backlog.formats.records import Backlog, ItemRecord
from backlog.formats.sizes import check_rows
from backlog.text.names import parse_repo

SOURCE = "GitHub issues"
_ISSUE_URL = re.compile(
    r"https?://[^/\s]+(?:/[\w.~-]+){0,3}?/(?P<repo>[\w.-]+/[\w.-]+)/issues/[1-9]\d*", re.ASCII
)


class IssueLike(Protocol):
    @property
    def url(self) -> str: ...
    @property
    def title(self) -> str: ...
    @property
    def body(self) -> str: ...
    @property
    def labels(self) -> Sequence[str]: ...


def from_issues(issues: Iterable[IssueLike], source: str = SOURCE) -> Backlog:
    """Open issues, from the API."""
    backlog = Backlog(source=source)
    for issue in issues:
        backlog.items.append(item_of(issue.title, issue.body, issue.labels, issue.url))
        check_rows(len(backlog.items))
    return backlog


def linked_to(item: ItemRecord, url: str) -> ItemRecord:
    """Tie an item to its issue. Any other link is only noted: no pull request could close it."""
    url = url.replace("//api.github.com/repos/", "//github.com/", 1)
    if not (issue := _ISSUE_URL.match(url)) or not parse_repo(url):
        repo = parse_repo(url) if "github.com/" in url else None
        return replace(item, repo=item.repo or repo or "", notes=(*item.notes, f"Link: {url}"))
    return replace(item, key=item.key or issue[0], url=issue[0], repo=item.repo or issue["repo"])


def without_commas(label: str) -> str:
    """GitHub allows a comma in a label; the board separates labels with it."""
    return " ".join(label.replace(",", " ").split())


def item_of(title: str, body: str, labels: Iterable[str], url: str) -> ItemRecord:
    description = body.replace("\r\n", "\n").strip()
    item = ItemRecord(
        title=" ".join(title.split()),
        description=description,
        acceptance_criteria=criteria_in(description),
        status="ready",
        labels=tuple(map(without_commas, labels)),
    )
    # The forge itself gave the address, so it is an issue's whatever its host.
    issue = _ISSUE_URL.match(url)
    return replace(item, key=issue[0], url=issue[0], repo=issue["repo"]) if issue else item
