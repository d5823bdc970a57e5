"""What the queue does when an agent does not take a task: keep it waiting, and rest a while."""

import logging
from datetime import timedelta

from django.utils import timezone

from backlog.agents.types import Setback
from backlog.core.changes import change
from backlog.models import AgentAccount, AgentSession
from backlog.models.sessions import SessionQuerySet
from backlog.sessions.lifecycle import On, move

FIRST_REST = timedelta(minutes=1)
LONGEST_REST = timedelta(minutes=30)
# One refused task may be at fault itself. So many in a row point to the agent.
FAILURES_BEFORE_REST = 3
PATIENCE = timedelta(days=1)


def in_doubt(agent: str) -> SessionQuerySet:
    """Refused in a way that sometimes starts the task anyway, and now due a second look."""
    return AgentSession.objects.in_doubt().filter(
        account=agent, poll__read_due_at__lte=timezone.now()
    )


def put_back(session: AgentSession, note: str, *, maybe_started: bool = False) -> None:
    """Return a session to the queue. If it may have started, nothing goes until we know."""
    with change():
        if not move(session, On.DEFERRED, note=note):
            return
        if maybe_started:
            session.poll.update(read_due_at=timezone.now() + FIRST_REST)
        else:
            forget_attempt(session)


def after_setback(session: AgentSession, setback: Setback, note: str) -> None:
    """Inside `change()`: a task from the queue has failed in a way that the next one would too."""
    if setback == Setback.QUOTA and not has_waited_too_long(session):
        session.update(remote_id="", refused_at=session.refused_at or timezone.now())
        put_back(session, note)
    else:
        move(session, On.FAILS, note=note)
    back_off(session.agent, note)


def forget_attempt(session: AgentSession) -> None:
    """The task did not start, so it uses no quota and can be sent again."""
    with change():
        if session.unmoved().update(attempted_at=None, counted_at=None):
            session.poll.update(read_due_at=None)


def has_waited_too_long(session: AgentSession) -> bool:
    return session.refused_at is not None and timezone.now() - session.refused_at >= PATIENCE


def back_off(agent: str, problem: str, *, after: int = 1) -> None:
    """Count a setback. From `after` in a row, the queue rests, twice as long each time."""
    with change():
        account = AgentAccount.load(agent)
        account.queue_setbacks += 1
        if (doublings := account.queue_setbacks - after) >= 0:
            rest = min(FIRST_REST * 2 ** min(doublings, 10), LONGEST_REST)
            account.queue_resumes_at, account.queue_problem = timezone.now() + rest, problem
            logging.getLogger(agent).info("%s queue backs off for %s: %s", agent, rest, problem)
        account.save(update_fields=["queue_setbacks", "queue_resumes_at", "queue_problem"])


def recover(agent: str) -> None:
    """The agent has accepted a task, so it is taking work again."""
    AgentAccount.objects.filter(pk=agent).update(
        queue_setbacks=0, queue_resumes_at=None, queue_problem=""
    )
