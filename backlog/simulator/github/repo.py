"""A simulated repository and its issues."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from backlog.simulator.github.wire import new_id, new_sha, now

if TYPE_CHECKING:
    from backlog.simulator.github.pull import Pull


@dataclass(eq=False)
class Repo:
    name: str  # OWNER/REPO
    default_branch: str
    branches: list[str]
    private: bool
    hidden: bool = False  # The token cannot see it.
    has_drafts: bool = True  # Not every plan has draft pull requests.
    former_names: list[str] = field(default_factory=list)
    issues: list[Issue] = field(default_factory=list, repr=False)
    pulls: list[Pull] = field(default_factory=list, repr=False)
    id: int = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)
    pushed_at: datetime = field(default_factory=now)
    tips: dict[str, str] = field(default_factory=dict)  # Of the branches that have moved.
    merge_methods: tuple[str, ...] = ("merge", "squash", "rebase")
    merge_rule: str = ""  # Why a branch's protection refuses every merge.
    writers: set[str] = field(default_factory=lambda: {"reviewer", "lead"})
    failing_on_base: tuple[str, ...] = ()  # Checks, on any commit that heads no pull request.

    def advance(self, branch: str) -> str:
        """Add a commit to a branch."""
        self.tips[branch], self.pushed_at = new_sha(), now()
        return self.tips[branch]

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    @property
    def url(self) -> str:
        return f"https://github.com/{self.name}"

    @property
    def next_number(self) -> int:
        """Issues and pull requests share one sequence."""
        return len(self.issues) + len(self.pulls) + 1


@dataclass(frozen=True)
class Comment:
    author: str
    body: str
    path: str = ""
    line: int | None = None
    id: int = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)


@dataclass(eq=False, kw_only=True)
class Issue:
    repo: Repo
    number: int
    title: str
    body: str
    labels: list[str] = field(default_factory=list)
    author: str = "reporter"
    comments: list[Comment] = field(default_factory=list)
    closed_at: datetime | None = None
    id: int = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)
    updated_at: datetime = field(default_factory=now)

    @property
    def url(self) -> str:
        return f"{self.repo.url}/issues/{self.number}"

    @property
    def state(self) -> str:
        """A merged pull request is just "closed"."""
        return "closed" if self.closed_at else "open"

    def edit(self, **fields: object) -> None:
        vars(self).update(fields, updated_at=now())

    def comment(self, body: str, author: str = "reviewer") -> None:
        """Add to the conversation. An author that ends in "[bot]" is an app."""
        self.edit(comments=[*self.comments, Comment(author, body)])

    def close(self, comment: str = "") -> None:
        if comment:
            self.comment(comment)
        self.edit(closed_at=now())

    def reopen(self) -> None:
        self.edit(closed_at=None)
