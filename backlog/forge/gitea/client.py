"""Gitea, as a Forge."""

import re
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from urllib.parse import urljoin

from cachetools import LRUCache

from backlog.agents.errors import AuthError, ClientError, InvalidResponse, NotFound
from backlog.agents.http import segment
from backlog.agents.http.github import repo_path
from backlog.agents.http.github_repos import ListedPull
from backlog.agents.protocol import Connection
from backlog.agents.types import RemotePullRequest
from backlog.forge import changes
from backlog.forge import wire as shared
from backlog.forge.checks import end_of, verdict_of, with_checks
from backlog.forge.gitea import API, SERVICE, wire
from backlog.forge.gitea.http import GiteaHttp
from backlog.forge.protocol import NotYet, PullExists
from backlog.forge.rest import RestForge, fit_title, new_pull, pull_path
from backlog.forge.reviews import Given
from backlog.forge.types import Check, Glance, Issue, MergeMethod, PullRequest, PullState, Review
from backlog.text.names import web_link
from backlog.text.patches import FileDiff, split_files
from backlog.text.storable import storable

# Gitea says "not mergeable" while it is still finding out, so that is believed only once it lasts.
FINDING_OUT_SECONDS = 5
# How far back `find_pull` looks, since no filter takes a head without its base.
MOST_SEARCHED = 500
DRAFT = re.compile(r"^(WIP:|\[WIP\])\s*", re.IGNORECASE)
DECISIONS = {"APPROVED": Review.APPROVED, "REQUEST_CHANGES": Review.CHANGES_REQUESTED}
LATEST_FIRST = {"sort": "recentupdate"}


class Gitea(RestForge):
    def __init__(self, connection: Connection, **_: object) -> None:
        """It has no ETags to keep, and no rate limit to watch."""
        super().__init__(GiteaHttp(connection, service=SERVICE))
        self._home = connection.base_url.removesuffix(API)
        self._unmergeable_since = LRUCache[tuple[str, str], float](10_000)
        self._lock = threading.Lock()

    def check_connection(self) -> None:
        """With a read that needs only the scope for repositories."""
        self._http.read("repos/search", {"limit": 1}).json()

    def branch_tip(self, repo: str, branch: str) -> str:
        answer = self._http.read(f"{repo_path(repo)}/branches/{segment(branch)}")
        return answer.parse(wire.Branch).commit.id

    def writers(self, repo: str, number: int, logins: Collection[str]) -> set[str]:
        """Only a repository's admin may ask. Anyone else can go by its official reviews."""
        with suppress(AuthError):
            return {login for login in logins if self._may_write(repo, login)}
        with suppress(NotFound):
            given = self._list(f"{pull_path(repo, number)}/reviews", wire.Review)
            return {review.user.login for review in given if review.official} & {*logins}
        return set()

    def list_issues(self, repo: str, *, label: str = "") -> Iterator[Issue]:
        params = {"state": "open", "type": "issues", "labels": label}
        listed = self._list(f"{repo_path(repo)}/issues", shared.Issue, params)
        for issue in sorted(
            (self._issue(repo, each) for each in listed), key=lambda each: each.number
        ):
            # A label that the repository lacks is ignored, and every issue comes back.
            if not label or label.casefold() in map(str.casefold, issue.labels):
                yield issue

    def _issue(self, repo: str, found: shared.Issue) -> Issue:
        return replace(found.as_issue(), url=f"{self._home}/{repo}/issues/{found.number}")

    # Reading pull requests.

    def glance(self, repo: str, *, since: datetime | None) -> Glance:
        """The list has the tip of each one's base, so a push there marks it as changed."""
        return changes.glance(
            self._http,
            repo,
            since=since,
            latest_first={**LATEST_FIRST, "limit": changes.PAGE_SIZE},
            also=lambda pull: pull.state == "open" and pull.base.sha,
        )

    def find_pull(self, repo: str, head_branch: str) -> RemotePullRequest | None:
        for state in ("open", "closed"):
            listed = self._list(f"{repo_path(repo)}/pulls", ListedPull, {"state": state})
            for pull in islice(listed, MOST_SEARCHED):
                if pull.head.ref == head_branch:
                    return replace(pull.as_remote(), url=self._url(repo, pull.number))
        return None

    def read_pull(self, repo: str, number: int) -> PullRequest:
        found = self._http.read(pull_path(repo, number)).parse(wire.Pull)
        repo = found.base.repo.full_name
        pull = replace(found.as_pull_request(), url=self._url(repo, number))
        if pull.state is PullState.MERGED:
            return pull
        if pull.state is PullState.OPEN:
            pull = replace(pull, conflicts=self._conflicts(found))
            pull = with_checks(pull, self.checks_on(repo, pull.head_sha))
        return self._with_words(pull, found, list(self._reviews(repo, number)))

    def read_diff(self, repo: str, number: int, *, commit: str) -> list[FileDiff] | None:
        diff = storable(self._http.read(f"{pull_path(repo, number)}.diff").text)
        return split_files(diff) if self._head_of(repo, number) == commit else None

    def checks_on(self, repo: str, commit: str) -> tuple[Check, ...]:
        pages = self._http.pages(f"{repo_path(repo)}/commits/{segment(commit)}/status")
        return tuple(
            Check(
                name=status.context,
                verdict=verdict_of(status.status),
                url=status.target_url and web_link(urljoin(self._home, status.target_url)),
                summary=status.description,
                log=status.target_url if "/actions/runs/" in status.target_url else "",
            )
            for page in pages
            for status in page.parse(wire.CombinedStatus).statuses
        )

    def end_of_log(self, repo: str, commit: str, check: Check) -> str:
        """A status links to its job's page, which is all that ties the two together."""
        actions = f"{repo_path(repo)}/actions"
        with suppress(AuthError, NotFound, ClientError, InvalidResponse):
            pages = self._http.pages(f"{actions}/runs", {"head_sha": commit}) if check.log else ()
            for run in (run for page in pages for run in page.parse(wire.Runs).workflow_runs):
                for page in self._http.pages(f"{actions}/runs/{run.id}/jobs"):
                    for job in page.parse(wire.Jobs).jobs:
                        if _page_of(job.html_url) == _page_of(check.log):
                            return end_of(self._http.read(f"{actions}/jobs/{job.id}/logs").text)
        return ""

    def _conflicts(self, pull: wire.Pull) -> bool | None:
        if pull.mergeable or pull.merge_base == pull.base.sha:
            return False
        if pull.draft:  # Never mergeable, whatever the reason.
            return None
        with self._lock:
            since = self._unmergeable_since.setdefault((pull.head.sha, pull.base.sha), time.time())
        return True if time.time() - since >= FINDING_OUT_SECONDS else None

    def _reviews(self, repo: str, number: int) -> Iterator[Given]:
        path = f"{pull_path(repo, number)}/reviews"
        listed = self._list(path, wire.Review)
        sent = [review for review in listed if review.state in (*DECISIONS, "COMMENT")]
        said = {
            review.id: self._http.read(f"{path}/{review.id}/comments").parse_list(
                wire.ReviewComment
            )
            for review in sent
            if review.comments_count
        }
        # Only a thread's first comment shows that it is resolved.
        resolved = {_thread(each) for some in said.values() for each in some if each.resolver}
        for review in sent:
            yield Given(
                words=review.as_comment("review"),
                decision=Review.NONE if review.dismissed else DECISIONS.get(review.state),
                commit=review.commit_id,
                on_lines=[
                    each.as_comment(
                        "line", path=each.path, line=each.position or each.original_position
                    )
                    for each in said.get(review.id, ())
                    if _thread(each) not in resolved
                ],
            )

    def _url(self, repo: str, number: int) -> str:
        """At the address that the board was given, which is how it knows one of its own."""
        return f"{self._home}/{repo}/pulls/{number}"

    # Writing.

    def open_pull(
        self, repo: str, *, head: str, base: str, title: str, body: str, draft: bool
    ) -> RemotePullRequest:
        title = self.draft_title(title) if draft else title
        request = new_pull(head=head, base=base, title=title, body=body)
        try:
            pull = self._http.write("POST", f"{repo_path(repo)}/pulls", request).parse(ListedPull)
        except ClientError as error:
            if "pull request already exists" in str(error):
                raise PullExists(str(error)) from error
            raise
        return replace(pull.as_remote(), url=self._url(repo, pull.number))

    def draft_title(self, title: str) -> str:
        return fit_title(f"WIP: {title}")

    def mark_ready(self, repo: str, number: int) -> None:
        title = self._http.read(pull_path(repo, number)).parse(wire.Pull).title
        self.edit_pull(repo, number, title=DRAFT.sub("", title) or f"Pull request {number}")

    def merge_methods(self, repo: str) -> list[MergeMethod]:
        settings = self._http.read(repo_path(repo)).parse(wire.MergeSettings)
        allowed = {
            MergeMethod.SQUASH: settings.allow_squash_merge,
            MergeMethod.MERGE: settings.allow_merge_commits,
            MergeMethod.REBASE: settings.allow_rebase,
        }
        methods = [method for method in allowed if allowed[method]]
        return sorted(methods, key=lambda method: method != settings.default_merge_style)

    def merge(self, repo: str, number: int, *, commit: str, method: MergeMethod) -> None:
        request = {"Do": method, "head_commit_id": commit}
        try:
            self._http.write("POST", f"{pull_path(repo, number)}/merge", request).acknowledge()
        except ClientError as error:
            if "try again later" in str(error).lower():
                raise NotYet(str(error)) from error
            raise


def _thread(comment: wire.ReviewComment) -> tuple[str, int, int]:
    return comment.path, comment.position, comment.original_position


def _page_of(url: str) -> str:
    return url.rpartition("/actions/")[2]
