"""The way to GitHub. Nothing that goes wrong here touches an agent's account."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from django.conf import settings
from django.utils import timezone

from backlog.agents.errors import AgentError, AuthError, NotFound, RateLimited
from backlog.agents.protocol import Connection
from backlog.connections.agents import end_of_backoff, require_key
from backlog.core.changes import change
from backlog.forge import SERVICE, GitHub
from backlog.models import GitHubAccount, PullRequest


class TokenRejected(AuthError):
    """The connection test fails, so the token is at fault rather than one repository."""


def connect_github() -> GitHub:
    return _client(settings.API_URLS[SERVICE.name], require_key(SERVICE), settings.RETRY_CALLS)


@contextmanager
def calling_github() -> Iterator[GitHub]:
    """Give the client, unless GitHub has told any worker to wait."""
    with _within_rate_limit():
        try:
            yield connect_github()
        except AuthError:
            verify_token()
            raise
    _accept_token()


def verify_token() -> None:
    with _within_rate_limit():
        try:
            connect_github().check_connection()
        except AuthError as error:
            problem = f"{error} An admin can replace the token in Settings."
            report_problem(problem)
            raise TokenRejected(problem) from error
    _accept_token()


def try_token(token: str) -> None:
    """Run the connection test on a token that is not ours yet, so its result marks nothing."""
    _client(settings.API_URLS[SERVICE.name], token, settings.RETRY_CALLS).check_connection()


def explain_unread(pull: PullRequest, error: AgentError) -> str:
    """GitHub says "not found" of a private repository that the token cannot see."""
    if isinstance(error, NotFound | AuthError):
        return f"The GitHub token cannot read it. Give the token access to {pull.repository}."
    return str(error)


def report_problem(problem: str) -> None:
    """Show a problem in Settings until a call gets through."""
    if GitHubAccount.load().problem != problem:
        with change():
            GitHubAccount.note(problem=problem, problem_at=timezone.now())


def _accept_token() -> None:
    account = GitHubAccount.load()
    if account.problem or not account.connected_at:
        with change():
            GitHubAccount.note(connected_at=timezone.now(), problem="", problem_at=None)


@contextmanager
def _within_rate_limit() -> Iterator[None]:
    if GitHubAccount.load().is_backing_off:
        raise RateLimited("GitHub's rate limit has been reached. We wait until it lifts.")
    try:
        yield
    except RateLimited as error:
        if not GitHubAccount.load().is_backing_off:
            GitHubAccount.note(backoff_until=end_of_backoff(error))
        raise


@lru_cache(maxsize=4)
def _client(url: str, token: str, retry: bool) -> GitHub:
    """Kept, since a client remembers the ETags that make a repeated read free."""
    return GitHub(Connection(base_url=url, key=token, retry=retry))
