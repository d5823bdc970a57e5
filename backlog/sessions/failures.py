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
from backlog.models.polls import HEALTHY
from backlog.sessions.lifecycle import On, move

VANISHED_AFTER_READS = 3
# A session can answer 404 just after it was created.
INFANCY = timedelta(minutes=1)


def note(session: AgentSession, error: AgentError) -> None:
    """Count a failed call against the session, and end it if this has gone on for too long."""
    now, profile, poll = timezone.now(), session.profile, session.poll
    if not session.is_open:
        poll.update(read_due_at=now + timedelta(seconds=settings.IDLE_POLL_SECONDS))
        return
    missing = isinstance(error, NotFound) and bool(session.remote_id)
    key_rejected = AgentAccount.objects.filter(pk=session.agent).exclude(rejected_at=None).exists()
    if key_rejected or (missing and now - session.started_at < INFANCY):
        poll.update(read_due_at=next_try(since=now))
        return

    problem, since = explain(profile, error), poll.failing_since or now
    if poll.failing_since is None:
        logging.getLogger(session.agent).warning(
            "%s poll failed: session=%s %s", session.agent, session.pk, error
        )
    with change():
        if not session.unmoved().exists():
            return
        poll.update(
            problem=problem,
            failing_since=since,
            failed_reads=poll.failed_reads + 1,
            not_found_reads=poll.not_found_reads + 1 if missing else 0,
            read_due_at=next_try(since=since) if session.may_have_started else None,
        )
        if poll.not_found_reads >= VANISHED_AFTER_READS:
            _vanish(session, problem)
        elif (now - since).total_seconds() >= settings.UNREACHABLE_SECONDS:
            ending = f"{profile.label} was unreachable for {duration(now - since)}. {problem}"
            move(session, On.LOST, note=ending)


def _vanish(session: AgentSession, problem: str) -> None:
    label = session.profile.label
    if session.origin == Origin.HERE or session.item_id:
        move(session, On.LOST, note=f"The session has vanished from {label}. {problem}")
        return
    # Its owner has most likely deleted it, which is nobody's failure.
    move(session, On.GONE, note=f"It is no longer at {label}.")
    session.update(history=True, deleted=True)
    session.poll.update(read_due_at=None, activities_due=False)


def clear(session: AgentSession) -> None:
    if session.poll.failing_since:
        with change():
            session.poll.update(**HEALTHY)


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
