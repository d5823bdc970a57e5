"""The one interface that every forge stands behind."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Protocol

from backlog.agents.errors import AgentError, ClientError, Delivery
from backlog.agents.types import RemotePullRequest, RemoteSource
from backlog.forge.types import (
    Check,
    Comment,
    Glance,
    Issue,
    IssueChanges,
    MergeMethod,
    PullRequest,
)
from backlog.text.patches import FileDiff


class PullExists(ClientError):
    """The branch already has an open pull request into that base."""


class NotYet(AgentError):
    """The forge is still catching up with a push, and will take the same merge shortly."""

    delivery = Delivery.NEVER_ARRIVED


class Forge(Protocol):
    """A thread-safe client for one token. Every method may raise an AgentError.

    A repository that the token cannot see is NotFound. A write is sent once, with no retry, and
    its error's `delivery` says what became of it.
    """

    def check_connection(self) -> None:
        """Make the cheapest read that proves the token."""

    def get_repository(self, repo: str) -> RemoteSource:
        """With too many branches to list, it has none. A person is waiting: fail quickly."""

    def branch_tip(self, repo: str, branch: str) -> str:
        """Its latest commit."""

    def writers(self, repo: str, number: int, logins: Collection[str]) -> set[str]:
        """Those, of these people in that thread, who are known to have write access."""

    def list_issues(self, repo: str, *, label: str = "") -> Iterator[Issue]:
        """Open issues, oldest first, without pull requests."""

    def changed_issues(self, repo: str, *, since: datetime) -> IssueChanges:
        """Open or closed, whatever their labels."""

    def read_issue(self, repo: str, number: int) -> Issue: ...

    def list_comments(self, repo: str, number: int) -> list[Comment]:
        """Those in an issue's conversation, oldest first."""

    def add_comment(self, repo: str, number: int, text: str) -> Comment: ...

    def edit_comment(self, repo: str, comment_id: int, text: str) -> None: ...

    def glance(self, repo: str, *, since: datetime | None) -> Glance:
        """At least those that changed after `since`. In a quiet repository it is one request."""

    def find_pull(self, repo: str, head_branch: str) -> RemotePullRequest | None:
        """The open pull request from a branch, or else its newest."""

    def read_pull(self, repo: str, number: int) -> PullRequest:
        """Checks and comments are read only while it is open."""

    def read_diff(self, repo: str, number: int, *, commit: str) -> list[FileDiff] | None:
        """None if that is no longer its latest commit."""

    def checks_on(self, repo: str, commit: str) -> tuple[Check, ...]: ...

    def end_of_log(self, repo: str, commit: str, check: Check) -> str:
        """Blank if the forge keeps none, or will not show it."""

    def open_pull(
        self, repo: str, *, head: str, base: str, title: str, body: str, draft: bool
    ) -> RemotePullRequest:
        """Raise PullExists if `head` has one open."""

    def edit_pull(self, repo: str, number: int, *, title: str = "", body: str = "") -> None:
        """Replace whichever is given."""

    def draft_title(self, title: str) -> str:
        """What a draft is called where only its title can say that it is one."""

    def mark_ready(self, repo: str, number: int) -> None: ...

    def merge_methods(self, repo: str) -> list[MergeMethod]:
        """Those that the repository allows, the usual one first."""

    def merge(self, repo: str, number: int, *, commit: str, method: MergeMethod) -> None:
        """The forge refuses it unless that is the latest commit. It may raise NotYet."""
