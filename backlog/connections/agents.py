"""The way to an agent: its client, its request budget and the condition of our account."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import lru_cache, partial

from django.conf import settings
from django.db.models import F, Value
from django.db.models.functions import Greatest, Least
from django.utils import timezone

from backlog.agents.errors import AgentError, AuthError, Delivery, InvalidResponse, RateLimited
from backlog.agents.protocol import Agent, Connection, Profile, Service
from backlog.agents.registry import PROFILES
from backlog.connections.jobs import RunnerAgent
from backlog.connections.seen_tasks import StoredTasks
from backlog.core import keys
from backlog.core.changes import change, record
from backlog.core.refusals import AgentRefused
from backlog.models import AgentAccount, AgentSession, EventKind
from backlog.models.polls import HEALTHY
from backlog.notifications.outbox import announce_key_rejected

DEFAULT_BACKOFF = timedelta(seconds=15)
LONGEST_BACKOFF = timedelta(hours=1)


class NoKey(AgentError):
    """Nothing was sent, because we have no key that we can read."""

    delivery = Delivery.NEVER_ARRIVED
    cause_is_known = True


def require_key(service: Service) -> str:
    try:
        key = keys.read(service.name)
    except keys.KeyUnreadable as error:
        raise NoKey(str(error)) from error
    if not key:
        raise NoKey(f"{service.label} has no {service.key_label}. An admin can add it in Settings.")
    return key


def connect(profile: Profile) -> Agent:
    if profile.on_runners:
        return RunnerAgent(profile)
    if profile.retired:
        raise NoKey(f"This board no longer works with {profile.label}.")
    url, key = settings.API_URLS[profile.service.name], require_key(profile.service)
    return _client(profile.name, url, key, settings.RETRY_CALLS)


@contextmanager
def calling(profile: Profile) -> Iterator[Agent]:
    """Give the agent's client, and note on the account what its errors say about the account."""
    try:
        yield connect(profile)
    except RateLimited as error:
        _back_off(profile, error)
        raise
    except AuthError:
        _suspect_key(profile)
        raise
    except InvalidResponse as error:
        report_problem(profile, str(error))
        raise


@contextmanager
def asking(profile: Profile) -> Iterator[Agent]:
    """Like `calling`, for when a person is waiting: any error becomes a refusal."""
    try:
        with calling(profile) as agent:
            yield agent
    except AgentError as error:
        raise AgentRefused(explain(profile, error)) from error


def explain(profile: Profile, error: AgentError) -> str:
    return f"{error} {likely_cause(profile, error)}".strip()


def likely_cause(profile: Profile, error: AgentError) -> str:
    return "" if error.cause_is_known else profile.likely_cause


def try_key(profile: Profile, key: str) -> None:
    """Run the connection test on a key that is not ours yet, so its result marks no account."""
    url = settings.API_URLS[profile.service.name]
    _client(profile.name, url, key, settings.RETRY_CALLS).check_connection()


def verify_key(profile: Profile) -> None:
    """Run the connection test, which alone sets and clears Reconnect required."""
    try:
        connect(profile).check_connection()
    except AuthError as error:
        _reject_key(profile, explain(profile, error))
        raise
    except RateLimited as error:
        _back_off(profile, error)
        raise
    _accept_key(profile)


def report_problem(profile: Profile, problem: str) -> None:
    """Show a problem in Settings until the next connection test passes."""
    account = AgentAccount.objects.filter(pk=profile.name).exclude(problem=problem)
    if account.exists():
        with change():
            account.update(problem=problem, problem_at=timezone.now())


@lru_cache(maxsize=16)
def _client(agent: str, url: str, key: str, retry: bool) -> Agent:
    spend = partial(spend_requests, PROFILES[agent])
    connection = Connection(
        base_url=url, key=key, retry=retry, on_request=spend, seen_tasks=StoredTasks(agent)
    )
    return PROFILES[agent].connect(connection)


def spend_requests(profile: Profile, count: int = 1) -> None:
    if not count:
        return
    cost = timedelta(minutes=count) / profile.requests_per_minute
    AgentAccount.objects.filter(pk=profile.name).update(
        budget_spent_until=Greatest("budget_spent_until", Value(timezone.now())) + cost
    )


def end_of_backoff(error: RateLimited) -> datetime:
    wait = DEFAULT_BACKOFF
    if error.retry_after is not None:
        wait = timedelta(seconds=min(error.retry_after, LONGEST_BACKOFF.total_seconds()))
    return timezone.now() + wait


def _back_off(profile: Profile, error: RateLimited) -> None:
    AgentAccount.objects.filter(pk=profile.name).update(backoff_until=end_of_backoff(error))


def _suspect_key(profile: Profile) -> None:
    try:
        verify_key(profile)
    except AgentError as error:
        logging.getLogger(profile.name).debug("%s connection test failed: %s", profile.name, error)


def _reject_key(profile: Profile, problem: str) -> None:
    now = timezone.now()
    account = AgentAccount.objects.filter(pk=profile.name, rejected_at=None)
    if not account.exists():
        report_problem(profile, problem)
        return
    with change():
        if not account.update(rejected_at=now, problem=problem, problem_at=now):
            return
        record(EventKind.KEY, f"{profile.label} rejected the {profile.service.key_label}")
        announce_key_rejected(profile)
    logging.getLogger(profile.name).warning("%s key rejected: %s", profile.name, problem)


def _accept_key(profile: Profile) -> None:
    now = timezone.now()
    with change():
        account = AgentAccount.load(profile.name)
        if account.rejected_at:
            # The fail-soft clocks stood still while the key was rejected.
            sessions = AgentSession.objects.open().filter(account=account)
            sessions.polls().update(**HEALTHY)
            sessions.exclude(working_since=None).update(
                working_since=Least(F("working_since") + (now - account.rejected_at), Value(now))
            )
            record(EventKind.KEY, f"{profile.label} accepts the {profile.service.key_label} again")
        AgentAccount.objects.filter(pk=account.pk).update(
            connected_at=now, rejected_at=None, problem="", problem_at=None
        )
