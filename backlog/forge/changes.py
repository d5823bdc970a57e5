"""Which of a repository's pull requests have changed, from one list."""

from collections.abc import Callable
from datetime import datetime
from hashlib import sha256
from itertools import islice

from backlog.agents.http.client import Params
from backlog.agents.http.github import GitHubHttp, repo_path
from backlog.forge import wire
from backlog.forge.types import Glance

# Small pages, since each entry is large and any change fetches the first page again.
PAGE_SIZE = 30
MAX_PAGES = 10


def glance(
    http: GitHubHttp,
    repo: str,
    *,
    since: datetime | None,
    latest_first: Params,
    also: Callable[[wire.ChangedPull], object] = lambda _: None,
) -> Glance:
    """`since` is not sent: the address stays the same, so its ETag does too."""
    listed: list[wire.ChangedPull] = []
    complete = False
    pages = http.pages(f"{repo_path(repo)}/pulls", {"state": "all", **latest_first})
    for page in islice(pages, MAX_PAGES):
        listed += page.parse_list(wire.ChangedPull)
        if not (since and listed and listed[-1].updated_at > since and http.next_page(page)):
            complete = True
            break
    return Glance(
        stamps={pull.number: _stamp(pull, also(pull)) for pull in listed},
        newest=listed[0].updated_at if listed else None,
        complete=complete,
        pushed_at=listed[0].base.repo.pushed_at if listed else None,
    )


def _stamp(pull: wire.ChangedPull, also: object) -> str:
    # The time alone is only good to a second.
    facts = (pull.updated_at.isoformat(), pull.state, pull.draft, pull.head.sha, pull.base.ref)
    return sha256(ascii((facts, also)).encode()).hexdigest()[:32]
