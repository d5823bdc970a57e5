"""The calls that the product makes of GitHub."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from cachetools import TTLCache

from backlog.agents.errors import AuthError
from backlog.agents.http import Answer, segment
from backlog.agents.http.client import Params
from backlog.agents.http.github import Allowance, AnswerStore, GitHubHttp, repo_path
from backlog.agents.http.github_repos import Repositories
from backlog.agents.http.shapes import Model
from backlog.agents.protocol import Connection
from backlog.agents.types import RemotePullRequest, RemoteSource
from backlog.forge import changes, checks, opening, reviews, wire
from backlog.forge.types import Glance, Issue, PullRequest, PullState, Review

# A 403 costs quota each time, so a missing permission is only tried again after this long.
DENIAL_SECONDS = 15 * 60

T = TypeVar("T")


class GitHub:
    """A thread-safe client for one token. Keep it: repeating a read then costs no quota.

    Every method may raise an AgentError. A repository that the token cannot see is NotFound.
    """

    def __init__(
        self,
        connection: Connection,
        *,
        answers: AnswerStore | None = None,
        on_allowance: Callable[[Allowance], None] | None = None,
    ) -> None:
        self._http = GitHubHttp(connection, answers=answers, on_allowance=on_allowance)
        self._repositories = Repositories(self._http)
        self._denied = TTLCache[tuple[str, str], bool](1000, DENIAL_SECONDS, timer=time.time)
        self._lock = threading.Lock()

    def check_connection(self) -> None:
        """Prove the token, with the one read that needs neither a permission nor quota."""
        self._http.read("rate_limit").parse(wire.RateLimit)

    def get_repository(self, repo: str) -> RemoteSource:
        """With too many branches to list, it has none. A person is waiting: fail quickly."""
        return self._repositories.get(repo)

    def find_pull(self, repo: str, head_branch: str) -> RemotePullRequest | None:
        """The open pull request from a branch, or else its newest."""
        # The filter needs the owner's name of today, and no redirect corrects a query.
        name = self._repositories.current_name(repo)
        pulls = self._repositories.pulls_from(name, head_branch) if head_branch else []
        pull = max(pulls, key=lambda each: (each.state == "open", each.number), default=None)
        return pull.as_remote() if pull else None

    def open_pull(
        self, repo: str, *, head: str, base: str, title: str, body: str, draft: bool
    ) -> RemotePullRequest:
        """Send once, with no retry. An error's `delivery` says what became of it.

        Raise PullExists if `head` has one open. Where the repository's plan has no drafts,
        the title says that it is one.
        """
        return opening.open_pull(
            self._http, repo, head=head, base=base, title=title, body=body, draft=draft
        )

    def edit_pull(self, repo: str, number: int, *, title: str = "", body: str = "") -> None:
        """Replace whichever is given. Send once, with no retry."""
        opening.edit_pull(self._http, repo, number, title=title, body=body)

    def glance(self, repo: str, *, since: datetime | None) -> Glance:
        """At least those that changed after `since`. In a quiet repository it is one request."""
        return changes.glance(self._http, repo, since=since)

    def branch_tip(self, repo: str, branch: str) -> str:
        """Its latest commit."""
        answer = self._http.read(f"{repo_path(repo)}/branches/{segment(branch)}")
        return answer.parse(wire.Branch).commit.sha

    def read_pull(self, repo: str, number: int) -> PullRequest:
        """Checks and reviews are read only while it is open."""
        found = self._http.read(f"{repo_path(repo)}/pulls/{number}").parse(wire.Pull)
        pull = _pull_request(found)
        # Its name of today spares the other reads a redirect.
        home = repo_path(found.base.repo.full_name)
        if pull.state is PullState.OPEN:
            return self._with_review(home, self._with_checks(home, pull))
        if pull.state is PullState.CLOSED and pull.closed_at:
            comment = self._closing_comment(home, number, pull.closed_at)
            return replace(pull, closing_comment=comment)
        return pull

    def list_issues(self, repo: str, *, label: str = "") -> Iterator[Issue]:
        """Open issues, oldest first, without the pull requests that GitHub lists among them."""
        params = {"state": "open", "direction": "asc", "labels": label}
        for issue in self._list(f"{repo_path(repo)}/issues", wire.Issue, params):
            if issue.pull_request is None:
                yield Issue(
                    url=issue.html_url,
                    number=issue.number,
                    title=issue.title,
                    body=issue.body,
                    labels=tuple(x if isinstance(x, str) else x.name for x in issue.labels),
                )

    def _with_checks(self, home: str, pull: PullRequest) -> PullRequest:
        commit = f"{home}/commits/{segment(pull.head_sha)}"
        verdict, failing = checks.summarise(
            self._if_permitted(
                (home, "checks"),
                self._http.pages(f"{commit}/check-runs"),
                lambda page: page.parse(wire.CheckRuns).check_runs,
            ),
            self._if_permitted(
                (home, "actions"),
                self._http.pages(f"{home}/actions/runs", {"head_sha": pull.head_sha}),
                lambda page: page.parse(wire.WorkflowRuns).workflow_runs,
            ),
            self._if_permitted(
                (home, "statuses"),
                self._http.pages(f"{commit}/status"),
                lambda page: page.parse(wire.CombinedStatus).statuses,
            ),
        )
        return replace(pull, checks=verdict, failing_checks=failing)

    def _with_review(self, home: str, pull: PullRequest) -> PullRequest:
        path = f"{home}/pulls/{pull.number}"
        given = list(self._list(f"{path}/reviews", wire.Review))
        pull = replace(pull, review=reviews.decision(given))
        if pull.review is not Review.CHANGES_REQUESTED:
            return pull
        comments = self._list(f"{path}/comments", wire.ReviewComment)
        return replace(pull, review_comments=reviews.requested_changes(given, comments))

    def _closing_comment(self, home: str, number: int, closed_at: datetime) -> str:
        since = (closed_at - reviews.AROUND_CLOSING).astimezone(UTC)
        params = {"since": f"{since:%Y-%m-%dT%H:%M:%SZ}"}
        comments = self._list(f"{home}/issues/{number}/comments", wire.Comment, params)
        return reviews.closing_comment(comments, closed_at)

    def _list(self, path: str, model: type[Model], params: Params | None = None) -> Iterator[Model]:
        for page in self._http.pages(path, params):
            yield from page.parse_list(model)

    def _if_permitted(
        self,
        permission: tuple[str, str],
        pages: Iterator[Answer],
        entries: Callable[[Answer], list[T]],
    ) -> list[T] | None:
        """All the entries, or None if the token lacks this permission on this repository."""
        with self._lock:
            if permission in self._denied:
                return None
        try:
            return [entry for page in pages for entry in entries(page)]
        except AuthError:
            with self._lock:
                self._denied[permission] = True
            return None


def _pull_request(pull: wire.Pull) -> PullRequest:
    # GitHub's own state is only open or closed.
    state = PullState.CLOSED if pull.state == "closed" else PullState.OPEN
    computed = state is PullState.OPEN and pull.mergeable is not None
    return PullRequest(
        url=pull.html_url,
        number=pull.number,
        title=pull.title,
        description=pull.body,
        state=PullState.MERGED if pull.merged_at else state,
        draft=pull.draft,
        head_branch=pull.head.ref,
        base_branch=pull.base.ref,
        head_sha=pull.head.sha,
        conflicts=not pull.mergeable if computed else None,
        changed_files=pull.changed_files,
        additions=pull.additions,
        deletions=pull.deletions,
        opened_at=pull.created_at,
        merged_at=pull.merged_at,
        closed_at=pull.closed_at,
    )
