"""What a forge tells us, with its quirks already ironed out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto


class PullState(StrEnum):
    OPEN = auto()
    MERGED = auto()
    CLOSED = auto()


class Checks(StrEnum):
    NONE = auto()
    PENDING = auto()
    # A person must allow the workflows to run, as is usual on an agent's pull request.
    ACTION_REQUIRED = auto()
    PASSING = auto()
    FAILING = auto()
    # The token may not read them.
    UNKNOWN = auto()
    # Those that it may read have passed.
    PARTLY_HIDDEN = auto()


class Review(StrEnum):
    NONE = auto()
    APPROVED = auto()
    CHANGES_REQUESTED = auto()


class MergeMethod(StrEnum):
    SQUASH = auto()
    MERGE = auto()
    REBASE = auto()


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    # NONE for one that was skipped.
    verdict: Checks
    url: str = ""
    summary: str = ""
    # What its forge needs in order to find its log. Blank if there is none to be had.
    log: str = ""


@dataclass(frozen=True, kw_only=True)
class Comment:
    """On a line, in the conversation, or the words of a review."""

    id: str
    author: str
    text: str
    is_bot: bool = False
    url: str = ""
    written_at: datetime | None = None
    path: str = ""
    line: int | None = None
    # It is a review's request for changes, which may have no words.
    asks_for_changes: bool = False

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.path else self.text

    @property
    def number(self) -> int:
        """The forge's own id, among comments of its kind."""
        return int(self.id.rpartition("-")[2])

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


@dataclass(frozen=True, kw_only=True)
class PullRequest:
    url: str
    number: int
    title: str = ""
    description: str = ""
    state: PullState = PullState.OPEN
    draft: bool = False
    head_branch: str = ""
    base_branch: str = ""
    head_sha: str = ""
    # None while the forge works it out, and once the pull request is no longer open.
    conflicts: bool | None = None
    changed_files: int = 0
    additions: int = 0
    deletions: int = 0
    checks: Checks = Checks.NONE
    failing_checks: tuple[str, ...] = ()
    check_runs: tuple[Check, ...] = ()
    checks_hidden: bool = False
    review: Review = Review.NONE
    # Whose approval is of the latest commit.
    approved_by: tuple[str, ...] = ()
    # All that are unresolved, and the same as text, where one on a line starts with "PATH:LINE: ".
    comments: tuple[Comment, ...] = ()
    review_comments: tuple[str, ...] = ()
    # Why it was closed without a merge, if anyone said.
    closing_comment: str = ""
    opened_at: datetime | None = None
    merged_at: datetime | None = None
    closed_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Glance:
    """A repository's most recently changed pull requests."""

    # By number. A stamp changes with a merge, close, push, review or comment, but not with
    # checks or conflicts.
    stamps: Mapping[int, str]
    # By the forge's clock. It is the next glance's `since`.
    newest: datetime | None = None
    # False if so many have changed that some were left out.
    complete: bool = True
    # The last push to any branch.
    pushed_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Issue:
    url: str
    number: int
    title: str
    body: str = ""
    labels: tuple[str, ...] = ()
    author: str = field(default="", compare=False)
    is_closed: bool = False


@dataclass(frozen=True, kw_only=True)
class IssueChanges:
    issues: tuple[Issue, ...]
    # By the forge's clock. It is the next call's `since`.
    newest: datetime | None
