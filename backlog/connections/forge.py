"""The way to the forge. Nothing that goes wrong here touches an agent's account."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache

from django.conf import settings
from django.utils import timezone

from backlog.agents.errors import AgentError, AuthError, NotFound, RateLimited
from backlog.agents.http.github import Allowance, limit_reached, time_of_day
from backlog.agents.protocol import Connection
from backlog.connections.agents import LONGEST_BACKOFF, NoKey, end_of_backoff, require_key
from backlog.connections.answers import KeptAnswers
from backlog.core.changes import change
from backlog.forge import CLIENTS, Forge
from backlog.models import GitHubAccount, PullRequest
from backlog.queries.forge import label, service

# The share of the hourly rate limit that following leaves for dispatching and for people.
RESERVE = 0.2


class TokenRejected(AuthError):
    """The connection test fails, so the token is at fault rather than one repository."""


# These would stop a call about any other repository too.
GENERAL_ERRORS = (NoKey, TokenRejected, RateLimited)


def connect_forge() -> Forge:
    return _client(settings.FORGE, _connection(require_key(service())))


@contextmanager
def calling_forge() -> Iterator[Forge]:
    """Give the client, unless the forge has told any worker to wait."""
    with _minding_the_token():
        yield connect_forge()


@contextmanager
def following_forge() -> Iterator[Forge]:
    """The same for work that can wait. It leaves the reserve alone, and stores its ETags."""
    if reason := rate_limit_notice(GitHubAccount.load()):
        raise RateLimited(reason)
    with _minding_the_token():
        yield _follower(settings.FORGE, _connection(require_key(service())))


def rate_limit_notice(account: GitHubAccount) -> str:
    """Why pull requests are not being followed, if that is because of the rate limit."""
    if account.backoff_until and account.is_backing_off:
        return limit_reached(account.backoff_until)
    if account.reserved_until and account.is_on_reserve:
        return (
            "GitHub's rate limit is nearly reached, and the rest is kept for dispatching. "
            f"Pull requests are followed again at {time_of_day(account.reserved_until)}."
        )
    return ""


def verify_token() -> None:
    with _within_rate_limit():
        try:
            connect_forge().check_connection()
        except AuthError as error:
            problem = f"{error} An admin can replace the token in Settings."
            report_problem(problem)
            raise TokenRejected(problem) from error
    _accept_token()


def try_token(token: str) -> None:
    """Run the connection test on a token that is not ours yet, so its result marks nothing."""
    _client(settings.FORGE, _connection(token)).check_connection()


def explain_unread(pull: PullRequest, error: AgentError) -> str:
    """A forge says "not found" of a private repository that the token cannot see."""
    if isinstance(error, NotFound | AuthError):
        return f"The {label()} token cannot read it. Give the token access to {pull.repository}."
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
def _minding_the_token() -> Iterator[None]:
    with _within_rate_limit():
        try:
            yield
        except AuthError:
            verify_token()
            raise
    _accept_token()


@contextmanager
def _within_rate_limit() -> Iterator[None]:
    if (account := GitHubAccount.load()).is_backing_off:
        raise RateLimited(rate_limit_notice(account))
    try:
        yield
    except RateLimited as error:
        if not GitHubAccount.load().is_backing_off:
            GitHubAccount.note(backoff_until=end_of_backoff(error))
        raise


def _keep_reserve(allowance: Allowance) -> None:
    if allowance.remaining <= allowance.limit * RESERVE:
        wait = min(timedelta(seconds=allowance.seconds_to_reset), LONGEST_BACKOFF)
        GitHubAccount.note(reserved_until=timezone.now() + wait)


def _connection(token: str) -> Connection:
    url = settings.API_URLS[settings.FORGE]
    return Connection(base_url=url, key=token, retry=settings.RETRY_CALLS)


@lru_cache(maxsize=4)
def _follower(name: str, connection: Connection) -> Forge:
    return CLIENTS[name](connection, answers=KeptAnswers(connection), on_allowance=_keep_reserve)


@lru_cache(maxsize=4)
def _client(name: str, connection: Connection) -> Forge:
    """Kept, since a client remembers the ETags that make a repeated read free."""
    return CLIENTS[name](connection)
