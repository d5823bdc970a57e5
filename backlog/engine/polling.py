"""One round for one agent: learn many states in few calls, and mark what needs a closer look."""

import logging
from datetime import timedelta

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from backlog import states
from backlog.agents.errors import AgentError, RateLimited
from backlog.agents.protocol import Capability, Profile
from backlog.agents.types import RemoteSession
from backlog.engine import failures
from backlog.engine.budget import Errand, may_call
from backlog.engine.leases import lease
from backlog.engine.observing import is_overdue, news_in, observe
from backlog.engine.verdicts import ENDINGS
from backlog.models import AgentAccount, AgentSession, Origin
from backlog.models.sessions import HEALTHY, SessionQuerySet
from backlog.operations.changes import change
from backlog.operations.connections import calling, verify_key
from backlog.operations.viewing import ATTENTION_SPAN
from backlog.operations.waking import wake

# Sessions that nobody is looking at share six activity reads a minute.
ACTIVITY_TURN = timedelta(seconds=10)
# They get fewer on a small budget, or nothing would be left for copying history.
REQUESTS_PER_ACTIVITY_TURN = 12


def at_agent(agent: str) -> SessionQuerySet:
    return AgentSession.objects.open().filter(account=agent, phase__in=states.AT_AGENT)


def is_due(account: AgentAccount) -> bool:
    sent = account.sessions.open().filter(origin=Origin.HERE).exclude(phase=states.Phase.WAITING)
    return _is_sweep_due(account) or sent.exists()


def _is_sweep_due(account: AgentAccount) -> bool:
    interval = timedelta(seconds=settings.IDLE_POLL_SECONDS)
    return account.swept_at is None or timezone.now() - account.swept_at >= interval


def _has_rested(account: AgentAccount) -> bool:
    gap = timedelta(seconds=account.profile.poll_gap_seconds)
    return not gap or account.polled_at is None or timezone.now() - account.polled_at >= gap


def poll(agent: str) -> None:
    with lease(f"poll:{agent}") as ours:
        if not ours:
            return
        account = AgentAccount.load(agent)
        sessions = at_agent(agent).filter(origin=Origin.HERE)
        if sweeping := _is_sweep_due(account):
            AgentAccount.objects.filter(pk=agent).update(swept_at=timezone.now())
            sessions = at_agent(agent) | account.sessions.given_up().exclude(remote_id="")
        if account.rejected_at:
            _try_key_again(account)
        if (sweeping or _has_rested(account)) and may_call(agent, Errand.POLL):
            AgentAccount.objects.filter(pk=agent).update(polled_at=timezone.now())
            _glance(account, list(sessions.defer("prompt")))
            if account.profile.can(Capability.ACTIVITIES):
                _share_out_activity_reads(account.profile)
    if sweeping and account.enabled and account.discovers and account.profile.has_own_sessions:
        # A task of its own, so that a long scan never holds up the next poll.
        wake("discover", agent)


def _try_key_again(account: AgentAccount) -> None:
    if account.is_backing_off:
        return
    try:
        verify_key(account.profile)
    except AgentError as error:
        logging.getLogger(account.agent).debug("%s key still fails: %s", account.agent, error)


def _glance(account: AgentAccount, sessions: list[AgentSession]) -> None:
    if not sessions:
        return
    try:
        with calling(account.profile) as agent:
            listed = agent.glance({session.remote_id: session.started_at for session in sessions})
    except RateLimited as error:
        for session in sessions:
            failures.note(session, error)
        return
    except AgentError as error:
        # The list can break while direct reads work, so only those count against a session.
        logging.getLogger(account.agent).debug("%s list failed: %s", account.agent, error)
        listed = {}

    settled = {s.pk for s in sessions if _settle(s, listed.get(s.remote_id))}
    now = timezone.now()
    AgentSession.objects.filter(pk__in=settled).update(seen_at=now, read_due_at=None)
    if recovered := [s.pk for s in sessions if s.pk in settled and s.failing_since]:
        with change():
            AgentSession.objects.filter(pk__in=recovered).update(**HEALTHY)
    unsettled = [session.pk for session in sessions if session.pk not in settled]
    AgentSession.objects.filter(pk__in=unsettled, read_due_at=None).update(read_due_at=now)


def _settle(session: AgentSession, remote: RemoteSession | None) -> bool:
    """Say whether the list alone was enough to bring the session up to date."""
    if (
        remote is None
        or session.steered_at
        or (session.phase in states.WORKING and is_overdue(session))
    ):
        return False
    changed = bool(news_in(session, remote))
    if remote.state in ENDINGS:
        return not changed and session.is_open
    if changed and session.profile.can(Capability.ACTIVITIES):
        session.update(activities_due=True)
    observe(session, remote)
    return True


def _share_out_activity_reads(profile: Profile) -> None:
    now, sessions = timezone.now(), at_agent(profile.name)
    affordable = timedelta(minutes=REQUESTS_PER_ACTIVITY_TURN) / profile.requests_per_minute
    sessions.filter(viewed_at__gt=now - ATTENTION_SPAN).update(activities_due=True)
    unwatched = sessions.exclude(viewed_at__gt=now - ATTENTION_SPAN)
    if unwatched.filter(activities_read_at__gt=now - max(ACTIVITY_TURN, affordable)).exists():
        return
    stalest = unwatched.order_by(F("activities_read_at").asc(nulls_first=True)).values("pk")[:1]
    AgentSession.objects.filter(pk__in=stalest).update(activities_due=True)
