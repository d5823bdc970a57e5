"""The calls that GitHub and Gitea answer alike, since one API is modelled on the other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from backlog.agents.errors import NotFound
from backlog.agents.http import segment
from backlog.agents.http.client import Params
from backlog.agents.http.github import GitHubHttp, repo_path
from backlog.agents.http.github_repos import Repositories
from backlog.agents.http.shapes import Model
from backlog.agents.types import RemoteSource
from backlog.forge import reviews, wire
from backlog.forge.types import Comment, Issue, IssueChanges, PullRequest, PullState

# In characters.
LONGEST_TITLE = 255
LONGEST_BODY = 65_536
MAY_WRITE = ("owner", "admin", "write")


class RestForge:
    def __init__(self, http: GitHubHttp) -> None:
        self._http = http
        self._repositories = Repositories(http)

    def get_repository(self, repo: str) -> RemoteSource:
        return self._repositories.get(repo)

    def changed_issues(self, repo: str, *, since: datetime) -> IssueChanges:
        query = {"state": "all", "since": f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        listed = list(self._list(f"{repo_path(repo)}/issues", wire.Issue, query))
        issues = (self._issue(repo, each) for each in listed if each.pull_request is None)
        return IssueChanges(
            issues=tuple(sorted(issues, key=lambda issue: issue.number)),
            newest=max(filter(None, (each.updated_at for each in listed)), default=None),
        )

    def read_issue(self, repo: str, number: int) -> Issue:
        found = self._http.read(f"{repo_path(repo)}/issues/{number}").parse(wire.Issue)
        return self._issue(repo, found)

    def list_comments(self, repo: str, number: int) -> list[Comment]:
        said = self._list(f"{repo_path(repo)}/issues/{number}/comments", wire.Remark)
        return [each.as_comment("comment") for each in said]

    def add_comment(self, repo: str, number: int, text: str) -> Comment:
        path = f"{repo_path(repo)}/issues/{number}/comments"
        return (
            self._http.write("POST", path, {"body": text}).parse(wire.Remark).as_comment("comment")
        )

    def edit_comment(self, repo: str, comment_id: int, text: str) -> None:
        path = f"{repo_path(repo)}/issues/comments/{comment_id}"
        self._http.write("PATCH", path, {"body": text}).acknowledge()

    def edit_pull(self, repo: str, number: int, *, title: str = "", body: str = "") -> None:
        # The body is not cut to fit, since its end may be a person's.
        edits = {"title": fit_title(title), "body": body}
        self._http.write("PATCH", pull_path(repo, number), {k: v for k, v in edits.items() if v})

    def _with_words(
        self, pull: PullRequest, found: wire.Pull, given: Sequence[reviews.Given]
    ) -> PullRequest:
        conversation = self.list_comments(found.base.repo.full_name, pull.number)
        if pull.state is PullState.OPEN or not pull.closed_at:
            return reviews.with_reviews(pull, given, conversation, author=found.user.login)
        reason = reviews.reason_for_closing(given, conversation, pull.closed_at)
        return replace(pull, closing_comment=reason)

    def _issue(self, repo: str, found: wire.Issue) -> Issue:
        return found.as_issue()

    def _head_of(self, repo: str, number: int) -> str:
        return self._http.read(pull_path(repo, number)).parse(wire.Pull).head.sha

    def _may_write(self, repo: str, login: str) -> bool:
        try:
            answer = self._http.read(f"{repo_path(repo)}/collaborators/{segment(login)}/permission")
        except NotFound:
            return False
        return answer.parse(wire.Permission).permission in MAY_WRITE

    def _list(self, path: str, model: type[Model], params: Params | None = None) -> Iterator[Model]:
        for page in self._http.pages(path, params):
            yield from page.parse_list(model)


def pull_path(repo: str, number: int) -> str:
    return f"{repo_path(repo)}/pulls/{number}"


def new_pull(*, head: str, base: str, title: str, body: str) -> dict[str, object]:
    title, body = fit_title(title) or head, _cut(body, LONGEST_BODY)
    return {"head": head, "base": base, "title": title, "body": body}


def fit_title(text: str) -> str:
    return _cut(" ".join(text.split()), LONGEST_TITLE)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
