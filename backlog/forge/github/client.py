"""GitHub, as a Forge."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from cachetools import TTLCache

from backlog.agents.errors import AuthError, ClientError, InvalidResponse, NotFound
from backlog.agents.http import Answer, segment
from backlog.agents.http.github import Allowance, AnswerStore, GitHubHttp, Invalid, repo_path
from backlog.agents.http.github_repos import ListedPull
from backlog.agents.protocol import Connection
from backlog.agents.types import RemotePullRequest
from backlog.forge import changes
from backlog.forge import wire as shared
from backlog.forge.checks import end_of, verdict_of, with_checks
from backlog.forge.github import checks, wire
from backlog.forge.github.graphql import GraphQL
from backlog.forge.protocol import NotYet, PullExists
from backlog.forge.rest import RestForge, fit_title, new_pull, pull_path
from backlog.forge.reviews import Given
from backlog.forge.types import (
    Check,
    Checks,
    Comment,
    Glance,
    Issue,
    MergeMethod,
    PullRequest,
    PullState,
    Review,
)
from backlog.text.patches import FileDiff

# A 403 costs quota each time, so a missing permission is only tried again after this long.
DENIAL_SECONDS = 15 * 60
REFUSALS = (AuthError, NotFound, ClientError)
DECISIONS = {
    "APPROVED": Review.APPROVED,
    "CHANGES_REQUESTED": Review.CHANGES_REQUESTED,
    "DISMISSED": Review.NONE,
}

T = TypeVar("T")


class GitHub(RestForge):
    """Keep it: repeating a read then costs no quota."""

    def __init__(
        self,
        connection: Connection,
        *,
        answers: AnswerStore | None = None,
        on_allowance: Callable[[Allowance], None] | None = None,
    ) -> None:
        super().__init__(GitHubHttp(connection, answers=answers, on_allowance=on_allowance))
        self._graphql = GraphQL(connection)
        self._denied = TTLCache[tuple[str, str], bool](1000, DENIAL_SECONDS, timer=time.time)
        self._lock = threading.Lock()

    def check_connection(self) -> None:
        """With the one read that needs neither a permission nor quota."""
        try:
            self._http.read("rate_limit").parse(wire.RateLimit)
        except NotFound:  # An Enterprise Server that has no rate limit.
            self._http.read("user").parse(shared.User)

    def branch_tip(self, repo: str, branch: str) -> str:
        answer = self._http.read(f"{repo_path(repo)}/branches/{segment(branch)}")
        return answer.parse(wire.Branch).commit.sha

    def writers(self, repo: str, number: int, logins: Collection[str]) -> set[str]:
        try:
            return {login for login in logins if self._may_write(repo, login)}
        except AuthError:
            return set()

    def list_issues(self, repo: str, *, label: str = "") -> Iterator[Issue]:
        params = {"state": "open", "direction": "asc", "labels": label}
        listed = self._list(f"{repo_path(repo)}/issues", shared.Issue, params)
        return (issue.as_issue() for issue in listed if issue.pull_request is None)

    # Reading pull requests.

    def glance(self, repo: str, *, since: datetime | None) -> Glance:
        order = {"sort": "updated", "direction": "desc", "per_page": str(changes.PAGE_SIZE)}
        return changes.glance(self._http, repo, since=since, latest_first=order)

    def find_pull(self, repo: str, head_branch: str) -> RemotePullRequest | None:
        # The filter needs the owner's name of today, and no redirect corrects a query.
        name = self._repositories.current_name(repo)
        pulls = self._repositories.pulls_from(name, head_branch) if head_branch else []
        pull = max(pulls, key=lambda each: (each.state == "open", each.number), default=None)
        return pull.as_remote() if pull else None

    def read_pull(self, repo: str, number: int) -> PullRequest:
        found = self._http.read(pull_path(repo, number)).parse(shared.Pull)
        # Its name of today spares the other reads a redirect.
        pull, repo = found.as_pull_request(), found.base.repo.full_name
        if pull.state is PullState.MERGED:
            return pull
        if pull.state is PullState.OPEN:
            runs, hidden = self._checks(repo, pull.head_sha)
            pull = with_checks(pull, runs, hidden=hidden)
        return self._with_words(pull, found, self._reviews(repo, number))

    def read_diff(self, repo: str, number: int, *, commit: str) -> list[FileDiff] | None:
        files = [
            FileDiff(
                path=file.filename,
                text=file.patch,
                added=file.additions,
                removed=file.deletions,
                renamed_from=file.previous_filename,
                is_new=file.status == "added",
                is_deleted=file.status == "removed",
            )
            for file in self._list(f"{pull_path(repo, number)}/files", wire.File)
        ]
        return files if self._head_of(repo, number) == commit else None

    def checks_on(self, repo: str, commit: str) -> tuple[Check, ...]:
        return self._checks(repo, commit)[0]

    def end_of_log(self, repo: str, commit: str, check: Check) -> str:
        actions = f"{repo_path(repo)}/actions"
        kind, _, job = check.log.partition("/")
        with suppress(*REFUSALS, InvalidResponse):
            if kind == checks.RUN:
                pages = self._http.pages(f"{actions}/{check.log}/jobs")
                jobs = (each for page in pages for each in page.parse(wire.Jobs).jobs)
                failed = (each for each in jobs if verdict_of(each.conclusion) is Checks.FAILING)
                job = next((str(each.id) for each in failed), "")
            if job:
                return end_of(self._http.download(f"{actions}/jobs/{job}/logs"))
        return ""

    def _checks(self, repo: str, commit: str) -> tuple[tuple[Check, ...], bool]:
        """With whether there may be others. Workflows do not show the checks of apps."""
        home = repo_path(repo)
        at = f"{home}/commits/{segment(commit)}"
        jobs = self._if_permitted(
            (home, "checks"),
            self._http.pages(f"{at}/check-runs"),
            lambda page: page.parse(wire.CheckRuns).check_runs,
        )
        workflows = self._if_permitted(
            (home, "actions"),
            self._http.pages(f"{home}/actions/runs", {"head_sha": commit}),
            lambda page: page.parse(wire.WorkflowRuns).workflow_runs,
        )
        statuses = self._if_permitted(
            (home, "statuses"),
            self._http.pages(f"{at}/status"),
            lambda page: page.parse(wire.CombinedStatus).statuses,
        )
        runs = checks.gather(jobs or (), workflows or (), statuses or ())
        return tuple(runs), jobs is None or statuses is None

    def _reviews(self, repo: str, number: int) -> list[Given]:
        listed = self._list(f"{pull_path(repo, number)}/reviews", shared.Review)
        sent = [review for review in listed if review.state != "PENDING"]
        on_lines = self._open_threads(repo, number) if sent else {}
        return [
            Given(
                words=review.as_comment("review"),
                decision=DECISIONS.get(review.state),
                commit=review.commit_id,
                on_lines=on_lines.get(review.id, ()),
            )
            for review in sent
        ]

    def _open_threads(self, repo: str, number: int) -> dict[int | None, list[Comment]]:
        """Their comments, by review. Where GitHub will not say which are resolved, none is."""
        said = list(self._list(f"{pull_path(repo, number)}/comments", wire.ReviewComment))
        resolved: set[int] = set()
        with suppress(*REFUSALS):
            resolved = self._graphql.resolved_threads(repo, number) if said else set()
        comments = defaultdict(list)
        for each in said:
            if (each.in_reply_to_id or each.id) not in resolved:
                comment = each.as_comment(
                    "line", path=each.path, line=each.line or each.original_line
                )
                comments[each.pull_request_review_id].append(comment)
        return comments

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

    # Writing.

    def open_pull(
        self, repo: str, *, head: str, base: str, title: str, body: str, draft: bool
    ) -> RemotePullRequest:
        """Where the repository's plan has no drafts, the title says that it is one."""
        request = new_pull(head=head, base=base, title=title, body=body) | {"draft": draft}
        try:
            answer = self._http.write("POST", f"{repo_path(repo)}/pulls", request)
        except Invalid as error:
            # GitHub has no code for either of these, only its words.
            said = error.words.lower()
            if "a pull request already exists" in said:
                raise PullExists(str(error)) from error
            if not (draft and "draft pull requests are not supported" in said):
                raise
            title = self.draft_title(title)
            return self.open_pull(repo, head=head, base=base, title=title, body=body, draft=False)
        return answer.parse(ListedPull).as_remote()

    def draft_title(self, title: str) -> str:
        return fit_title(f"[Draft] {title}")

    def mark_ready(self, repo: str, number: int) -> None:
        self._graphql.mark_ready(self._http.read(pull_path(repo, number)).parse(wire.Node).node_id)

    def merge_methods(self, repo: str) -> list[MergeMethod]:
        settings = self._http.read(repo_path(repo)).parse(wire.MergeSettings)
        allowed = {
            MergeMethod.SQUASH: settings.allow_squash_merge,
            MergeMethod.MERGE: settings.allow_merge_commit,
            MergeMethod.REBASE: settings.allow_rebase_merge,
        }
        return [method for method in allowed if allowed[method]]

    def merge(self, repo: str, number: int, *, commit: str, method: MergeMethod) -> None:
        request = {"sha": commit, "merge_method": method}
        try:
            self._http.write("PUT", f"{pull_path(repo, number)}/merge", request).parse(wire.Merged)
        except ClientError as error:
            if "base branch was modified" in str(error).lower():
                raise NotYet(str(error)) from error
            raise
