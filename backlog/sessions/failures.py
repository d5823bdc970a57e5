"""A failed poll is not a failed task: it takes a run of them to end a session."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.timesince import timesince

from backlog.agents.errors import AgentError, NotFound
from backlog.connections.agents import explain
from backlog.core.changes import change
from backlog.models import AgentAccount, AgentSession, Origin
from backlog.models.sessions import HEALTHY
from backlog.sessions.lifecycle import set_phase
from backlog.states import Phase

VANISHED_AFTER_READS = 3
# A session can answer 404 just after it was created.
INFANCY = timedelta(minutes=1)


def note(session: AgentSession, error: AgentError) -> None:
    """Count a failed call against the session, and end it if this has gone on for too long."""
    now, profile = timezone.now(), session.profile
    if not session.is_open:
        session.update(read_due_at=now + timedelta(seconds=settings.IDLE_POLL_SECONDS))
        return
    missing = isinstance(error, NotFound) and bool(session.remote_id)
    key_rejected = AgentAccount.objects.filter(pk=session.agent).exclude(rejected_at=None).exists()
    if key_rejected or (missing and now - session.started_at < INFANCY):
        session.update(read_due_at=next_try(since=now))
        return

    problem, since = explain(profile, error), session.failing_since or now
    if session.failing_since is None:
        logging.getLogger(session.agent).warning(
            "%s poll failed: session=%s %s", session.agent, session.pk, error
        )
    with change():
        if not session.unmoved().exists():
            return
        session.update(
            problem=problem,
            failing_since=since,
            failed_reads=session.failed_reads + 1,
            not_found_reads=session.not_found_reads + 1 if missing else 0,
            read_due_at=next_try(since=since)
            if session.attempted_at or session.remote_id
            else None,
        )
        if session.not_found_reads >= VANISHED_AFTER_READS:
            ending = f"The session has vanished from {profile.label}. {problem}"
            if session.origin == Origin.ELSEWHERE and not session.item_id:
                # Its owner has most likely deleted it, which is nobody's failure.
                session.update(history=True, deleted=True, read_due_at=None, activities_due=False)
                set_phase(session, Phase.STOPPED, note=f"It is no longer at {profile.label}.")
                return
        elif (now - since).total_seconds() >= settings.UNREACHABLE_SECONDS:
            ending = f"{profile.label} was unreachable for {duration(now - since)}. {problem}"
        else:
            return
        set_phase(session, Phase.FAILED, note=ending, keep_watching=True)


def clear(session: AgentSession) -> None:
    if session.failing_since:
        with change():
            session.update(**HEALTHY)


def next_try(*, since: datetime) -> datetime:
    """Back off as trouble lasts, from about one poll interval up to the idle interval."""
    now = timezone.now()
    wait = min((now - since).total_seconds() / 4, settings.IDLE_POLL_SECONDS)
    return now + timedelta(seconds=max(wait, settings.POLL_SECONDS / 2))


def duration(span: timedelta) -> str:
    if span < timedelta(minutes=1):
        return f"{span.seconds} s"
    now = timezone.now()
    return timesince(now - span, now).replace("\N{NO-BREAK SPACE}", " ")
