"""What GitHub tells us, with its quirks already ironed out."""

from collections.abc import Mapping
from dataclasses import dataclass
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


class Review(StrEnum):
    NONE = auto()
    APPROVED = auto()
    CHANGES_REQUESTED = auto()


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
    # None while GitHub works it out, and once the pull request is no longer open.
    conflicts: bool | None = None
    changed_files: int = 0
    additions: int = 0
    deletions: int = 0
    checks: Checks = Checks.NONE
    failing_checks: tuple[str, ...] = ()
    review: Review = Review.NONE
    # What the reviewers who still ask for changes wrote. One on a line starts with "PATH:LINE: ".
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
