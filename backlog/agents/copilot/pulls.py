"""Which pull request a task belongs to. The task gives its database id, and not its number."""

import threading

from cachetools import LRUCache

from backlog.agents.copilot import wire
from backlog.agents.errors import (
    AgentError,
    AuthError,
    ClientError,
    Delivery,
    NetworkError,
    NotFound,
    RateLimited,
)
from backlog.agents.http.github_repos import Repositories
from backlog.agents.types import RemotePullRequest, RemoteSession, State

REMEMBERED = 10_000


class PullFinder:
    def __init__(self, repositories: Repositories) -> None:
        self._repositories = repositories
        self._lock = threading.Lock()
        # By database id. Blank for one that the token may not read.
        self._urls: LRUCache[int, str] = LRUCache(REMEMBERED)

    def recall(self, pull_id: int) -> str | None:
        """The URL that `find` came to, which never changes. None if it has yet to look."""
        with self._lock:
            return self._urls.get(pull_id)

    def find(self, task: wire.Task, session: RemoteSession) -> RemotePullRequest | None:
        """Trouble here holds back only a completion, which would be misjudged without it."""
        completed = session.state == State.COMPLETED
        if task.pull_id is None and not (completed and session.head_branch):
            return None
        try:
            pull = self._look_up(task, session)
        except (AuthError, NotFound) as error:
            self._remember(task, "")
            if completed and task.pull_id is not None:
                raise ClientError(
                    "Copilot opened a pull request that the GitHub token may not read. Give the "
                    "token the “Pull requests” permission (read) for this repository."
                ) from error
            return None
        except AgentError as error:
            if completed or isinstance(error, RateLimited):
                raise
            return None
        if pull:
            self._remember(task, pull.url)
        elif completed and task.pull_id is not None:
            raise AgentError("Copilot opened a pull request, but GitHub does not list it yet.")
        return pull

    def base_of_open(self, repo: str, head: str) -> str:
        """Copilot ignores a head branch unless it has an open pull request into the given base."""
        try:
            pulls = self._repositories.pulls_from(repo, head)
        except AgentError as error:
            if error.delivery is not Delivery.UNKNOWN:
                raise
            # Whatever became of this read, no task has been sent.
            raise NetworkError(str(error), delivery=Delivery.NEVER_ARRIVED) from error
        for pull in pulls:
            if pull.state == "open":
                return pull.base.ref
        raise ClientError(
            f"The pull request from {head} is no longer open, so Copilot cannot carry on with it. "
            "Reopen it, or dispatch the item afresh."
        )

    def _look_up(self, task: wire.Task, session: RemoteSession) -> RemotePullRequest | None:
        pulls = self._repositories.pulls_from(session.repo, session.head_branch)
        if task.pull_id is not None:
            ours = (pull for pull in pulls if pull.id == task.pull_id)
        else:
            # A branch can have had other pull requests before this task.
            ours = (p for p in pulls if not p.closed_at or p.closed_at >= task.created_at)
        return next((pull.as_remote() for pull in ours), None)

    def _remember(self, task: wire.Task, url: str) -> None:
        if task.pull_id is not None:
            with self._lock:
                self._urls[task.pull_id] = url
