"""Direct reads of the sessions that the poller has marked as due."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Case, F, Q, When
from django.utils import timezone

from backlog import states
from backlog.agents.errors import AgentError, InvalidResponse
from backlog.agents.protocol import Capability
from backlog.agents.types import RemoteSession
from backlog.connections.agents import calling
from backlog.connections.budget import Errand, may_call
from backlog.core.changes import change
from backlog.core.lookups import find_session
from backlog.core.workers import lease
from backlog.models import AgentSession
from backlog.models.polls import Poll
from backlog.models.sessions import SessionQuerySet
from backlog.sessions import failures, send
from backlog.sessions.effects import is_overdue
from backlog.sessions.log import fetch_activities, store_patch
from backlog.sessions.observe import ENDINGS, news_in, observe
from backlog.sessions.stop import end_overdue

# Enough that a stalled session holds up no other, and few enough that a stalled agent
# cannot fill the worker's pool.
READERS = 4
# How often an ending waits for activities that will not load before it is judged without them.
ACTIVITY_ATTEMPTS = 3
SEARCH_PATIENCE = timedelta(minutes=1)

logger = logging.getLogger(__name__)


def due_for_reading(agent: str) -> SessionQuerySet:
    now = timezone.now()
    followed = Q(phase__in=states.HOLDS_SLOT) | Q(watch_until__gt=now)
    # From the few polls that are due. SQLite uses a flag's index only if it is compared.
    due = Poll.objects.filter(Q(read_due_at__lte=now) | Q(activities_due__in=[True]))
    return AgentSession.objects.filter(
        followed | Q(poll__activities_due=True), pk__in=due.values("pk"), account=agent
    )


def read_all(agent: str) -> None:
    for reader in range(READERS):
        with lease(f"read:{agent}:{reader}") as ours:
            if ours:
                _drain(agent)
                return


def read_whole(session: AgentSession) -> None:
    """Take in all that there is now, whatever the budget: a person waits, or it costs nothing."""
    while not fetch_activities(session):
        pass
    with calling(session.profile) as agent:
        remote = agent.read(session.remote_id)
    if remote.patch:
        store_patch(session, remote.patch)
    _believe(session, remote)


def _drain(agent: str) -> None:
    tried: set[int] = set()
    due_at = F("poll__read_due_at")
    turn = Case(When(remote_id="", then=due_at + SEARCH_PATIENCE), default=due_at)
    # Stalest log first: on a small budget only the head of the queue is served.
    order = (
        turn.asc(nulls_last=True),
        F("poll__activities_read_at").asc(nulls_first=True),
    )
    queue = due_for_reading(agent).order_by(*order).values_list("pk", flat=True)
    while may_call(agent, Errand.READ_SESSION):
        affordable = queue.all()
        if not may_call(agent, Errand.READ_ACTIVITIES):
            affordable = queue.filter(poll__read_due_at__isnull=False)
        session_id = next((pk for pk in affordable if pk not in tried), None)
        if session_id is None:
            return
        tried.add(session_id)
        with lease(f"session:{session_id}") as ours:
            if ours:
                _visit(find_session(session_id))


def _visit(session: AgentSession) -> None:
    try:
        if session.poll.read_due_at and session.poll.read_due_at <= timezone.now():
            if session.remote_id:
                _read(session)
            elif session.attempted_at and _may_search(session, session.poll.read_due_at):
                send.confirm(session)
        if session.poll.activities_due and may_call(session.agent, Errand.READ_ACTIVITIES):
            _read_activities(session)
    except AgentError as error:
        failures.note(session, error)
    except Exception:
        # Whatever we got wrong about this session must not stop the rest from being read.
        logger.exception("Session %s could not be updated.", session.pk)
        failures.note(session, AgentError("Its last answer could not be stored; see the log."))


def _may_search(session: AgentSession, due_at: datetime) -> bool:
    """A search can cost many requests, so it gives way to reads, but not for ever."""
    return may_call(session.agent, Errand.SEARCH) or timezone.now() - due_at > SEARCH_PATIENCE


def _read(session: AgentSession) -> None:
    with calling(session.profile) as agent:
        remote = agent.read(session.remote_id)
    if (session.is_steered or news_in(session, remote)) and not _catch_up(session, remote):
        return  # It stays due.
    _believe(session, remote)
    if session.phase in states.WORKING and is_overdue(session):
        # Only now, after a fresh read: one that finished while we were off has finished.
        limit = failures.duration(timedelta(seconds=settings.MAX_RUNTIME_SECONDS))
        end_overdue(session, f"It ran past the max runtime of {limit}.")


def _believe(session: AgentSession, remote: RemoteSession) -> None:
    failures.clear(session)
    session.poll.update(read_due_at=None, seen_at=timezone.now())
    observe(session, remote)


def _catch_up(session: AgentSession, remote: RemoteSession) -> bool:
    """Store the log first, so that whoever sees the new phase also finds the plan or question.

    Say whether the state can be believed yet. An ending waits for the last of a long log.
    """
    if remote.state in ENDINGS or remote.ended_asking_at:
        try:
            if not fetch_activities(session):
                return False
        except AgentError as error:
            if not remote.pull_request and session.poll.failed_reads + 1 < ACTIVITY_ATTEMPTS:
                raise AgentError(f"It has ended, but its log cannot be read. {error}") from error
            session.poll.update(activities_read_at=None)  # So that opening it asks again.
    elif may_call(session.agent, Errand.READ_ACTIVITIES):
        _read_activities(session)
    elif session.profile.can(Capability.ACTIVITIES):
        session.poll.update(activities_due=True)
    if remote.patch:
        store_patch(session, remote.patch)
    return True


def _read_activities(session: AgentSession) -> None:
    """Trouble with the log never counts against a session whose state can still be read."""
    problem = ""
    try:
        fetch_activities(session)
    except AgentError as error:
        session.poll.update(activities_due=False)
        problem = str(error) if isinstance(error, InvalidResponse) else ""
    if problem != session.poll.problem and not session.poll.failing_since:
        with change():
            session.poll.update(problem=problem)
