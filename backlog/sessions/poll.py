"""One round for one agent: learn many states in few calls, and mark what needs a closer look."""

import logging
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from backlog import states
from backlog.agents.errors import AgentError, RateLimited
from backlog.agents.protocol import Capability, Profile
from backlog.agents.types import RemoteSession
from backlog.connections.agents import calling, verify_key
from backlog.connections.budget import Errand, may_call
from backlog.core.busy import unless_busy
from backlog.core.changes import change
from backlog.core.clock import set_timers_back
from backlog.core.workers import lease, wake
from backlog.models import AgentAccount, AgentSession, Installation, Origin, PullRequest
from backlog.models.polls import HEALTHY, Poll
from backlog.models.sessions import SessionQuerySet
from backlog.sessions import failures
from backlog.sessions.effects import is_overdue
from backlog.sessions.observe import ENDINGS, news_in, observe

# Sessions that nobody is looking at share six activity reads a minute.
ACTIVITY_TURN = timedelta(seconds=10)
# They get fewer on a small budget, or nothing would be left for copying history.
REQUESTS_PER_ACTIVITY_TURN = 12

MISSED_TICKS = 3

# How long after a look a session still counts as being watched.
ATTENTION_SPAN = timedelta(seconds=15)


def at_agent(agent: str) -> SessionQuerySet:
    return AgentSession.objects.filter(account=agent, phase__in=states.AT_AGENT, history=False)


def needs_polling(account: AgentAccount) -> bool:
    sent = account.sessions.filter(origin=Origin.HERE, phase__in=states.HOLDS_SLOT, history=False)
    return _is_sweep_due(account) or sent.exists()


def _is_sweep_due(account: AgentAccount) -> bool:
    interval = timedelta(seconds=settings.IDLE_POLL_SECONDS)
    return account.swept_at is None or timezone.now() - account.swept_at >= interval


def _has_rested(account: AgentAccount) -> bool:
    gap = timedelta(seconds=account.profile.poll_gap_seconds)
    return not gap or account.polled_at is None or timezone.now() - account.polled_at >= gap


def poll_round(agent: str) -> None:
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
            _glance(account, list(sessions.select_related("poll").defer("prompt")))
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

    current = {s.pk for s in sessions if _take_from_list(s, listed.get(s.remote_id))}
    now = timezone.now()
    Poll.objects.filter(pk__in=current).update(seen_at=now, read_due_at=None)
    if recovered := [s.pk for s in sessions if s.pk in current and s.poll.failing_since]:
        with change():
            Poll.objects.filter(pk__in=recovered).update(**HEALTHY)
    unclear = [session.pk for session in sessions if session.pk not in current]
    Poll.objects.filter(pk__in=unclear, read_due_at=None).update(read_due_at=now)


def _take_from_list(session: AgentSession, remote: RemoteSession | None) -> bool:
    """Say whether the list alone was enough to bring the session up to date."""
    if (
        remote is None
        or session.is_steered
        or (session.phase in states.WORKING and is_overdue(session))
    ):
        return False
    changed = bool(news_in(session, remote))
    if remote.state in ENDINGS:
        return not changed and session.is_open
    if changed and session.profile.can(Capability.ACTIVITIES):
        session.poll.update(activities_due=True)
    observe(session, remote)
    return True


def _share_out_activity_reads(profile: Profile) -> None:
    if profile.on_runners:
        return  # Each of a runner's reports is copied as it comes.
    now, polls = timezone.now(), at_agent(profile.name).polls()
    affordable = timedelta(minutes=REQUESTS_PER_ACTIVITY_TURN) / profile.requests_per_minute
    polls.filter(viewed_at__gt=now - ATTENTION_SPAN).update(activities_due=True)
    unwatched = polls.exclude(viewed_at__gt=now - ATTENTION_SPAN)
    if unwatched.filter(activities_read_at__gt=now - max(ACTIVITY_TURN, affordable)).exists():
        return
    stalest = unwatched.order_by(F("activities_read_at").asc(nulls_first=True)).values("pk")[:1]
    Poll.objects.filter(pk__in=stalest).update(activities_due=True)


def beat() -> None:
    """Show that the poller is alive, and forgive sessions any time when it was not."""
    # In this order, or another beat's later time could pass for a clock that was set back.
    previous, now = Installation.load().polled_at, timezone.now()
    interval = timedelta(seconds=settings.POLL_SECONDS)
    with transaction.atomic():
        # Guarded, so that two beats cannot both forgive the same gap.
        first = Installation.objects.filter(polled_at=previous).update(polled_at=now)
        if not (first and previous):
            return
        set_timers_back(was=previous, now=now)
        if now - previous > interval * MISSED_TICKS:
            AgentSession.objects.open().polls().filter(
                failing_since__lte=previous + interval
            ).update(failing_since=F("failing_since") + (now - previous - interval))


def note_viewing(*, session_id: int) -> None:
    """Ask the poller to keep this session's activities and pull request fresh for a while."""
    now = timezone.now()
    unwatched = Poll.objects.filter(pk=session_id).exclude(viewed_at__gt=now - ATTENTION_SPAN / 2)
    # Reading first spares SQLite a write lock on most of a page's polls.
    if not unwatched.exists():
        return
    with unless_busy():
        unwatched.update(viewed_at=now)
        # The poller keeps only open sessions fresh, so a finished one's first read is asked for.
        there = AgentSession.objects.filter(pk=session_id, deleted=False).exclude(remote_id="")
        unread = Q(activities_read_at=None) | ~Q(log_problem="")
        there.polls().filter(unread).update(activities_due=True)
        stale = PullRequest.objects.filter(sessions=session_id, tried_at__lt=now - ATTENTION_SPAN)
        stale.filter(merged_at=None).update(due_at=now)
