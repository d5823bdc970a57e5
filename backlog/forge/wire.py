"""The parts of an answer that GitHub and Gitea spell alike."""

from typing import Annotated

from pydantic import Field

from backlog.agents.http import WireModel
from backlog.agents.http.github_repos import Repository
from backlog.agents.http.shapes import Timestamp
from backlog.forge import types
from backlog.forge.types import PullState
from backlog.text.names import web_link

# Small enough for any database's integer column.
Count = Annotated[int, Field(ge=0, lt=2**31)]


class User(WireModel):
    login: str = ""
    type: str = ""


class Permission(WireModel):
    permission: str


class Label(WireModel):
    name: str = ""


class Head(WireModel):
    ref: str
    sha: str


class Home(Repository):
    pushed_at: Timestamp | None = None


class Base(WireModel):
    ref: str
    sha: str = ""
    repo: Home


class ChangedPull(WireModel):
    number: Count
    state: str
    head: Head
    base: Base
    draft: bool = False
    updated_at: Timestamp


class Pull(WireModel):
    html_url: str
    number: Count
    state: str
    title: str = ""
    body: str = ""
    user: User = User()
    head: Head
    base: Base
    draft: bool = False
    mergeable: bool | None = None
    created_at: Timestamp
    merged_at: Timestamp | None = None
    closed_at: Timestamp | None = None
    changed_files: Count = 0
    additions: Count = 0
    deletions: Count = 0

    def as_pull_request(self) -> types.PullRequest:
        # The forge's own state is only open or closed.
        state = PullState.CLOSED if self.state == "closed" else PullState.OPEN
        computed = state is PullState.OPEN and self.mergeable is not None
        return types.PullRequest(
            url=self.html_url,
            number=self.number,
            title=self.title,
            description=self.body,
            state=PullState.MERGED if self.merged_at else state,
            draft=self.draft,
            head_branch=self.head.ref,
            base_branch=self.base.ref,
            head_sha=self.head.sha,
            conflicts=not self.mergeable if computed else None,
            changed_files=self.changed_files,
            additions=self.additions,
            deletions=self.deletions,
            opened_at=self.created_at,
            merged_at=self.merged_at,
            closed_at=self.closed_at if state is PullState.CLOSED else None,
        )


class Remark(WireModel):
    id: int
    user: User = User()  # Null once the account is deleted.
    body: str = ""
    html_url: str = ""
    created_at: Timestamp | None = None
    submitted_at: Timestamp | None = None

    def as_comment(self, kind: str, *, path: str = "", line: int | None = None) -> types.Comment:
        """Each kind of remark has its own run of ids."""
        return types.Comment(
            id=f"{kind}-{self.id}",
            author=self.user.login,
            text=self.body.strip(),
            is_bot=self.user.type == "Bot",
            url=web_link(self.html_url),
            written_at=self.submitted_at or self.created_at,
            path=path,
            line=line or None,
        )


class Review(Remark):
    state: str
    commit_id: str = ""


class Issue(WireModel):
    html_url: str
    number: Count
    title: str
    body: str = ""
    state: str = "open"
    user: User = User()
    updated_at: Timestamp | None = None
    labels: list[Label | str] = []
    pull_request: dict[str, object] | None = None

    def as_issue(self) -> types.Issue:
        return types.Issue(
            url=self.html_url,
            number=self.number,
            title=self.title,
            body=self.body,
            labels=tuple(each if isinstance(each, str) else each.name for each in self.labels),
            author=self.user.login,
            is_closed=self.state == "closed",
        )
