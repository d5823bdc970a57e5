"""What becomes of a session whose create did not succeed."""

import logging

from django.utils import timezone

from backlog.agents.errors import AgentError, AtCapacity, Delivery, RateLimited
from backlog.engine import failures, requeueing
from backlog.engine.adopting import search
from backlog.models import AgentSession
from backlog.operations.changes import change
from backlog.operations.connections import explain
from backlog.operations.lookups import find_session
from backlog.operations.takeover import hand_back
from backlog.operations.transitions import set_phase
from backlog.states import Phase


def settle(session: AgentSession, error: AgentError) -> None:
    if error.delivery == Delivery.UNKNOWN:
        _resolve_doubt(session, error)
        return
    with change():
        session, note = find_session(session.pk), explain(session.profile, error)
        if _keeps_waiting(session, error):
            _requeue(session, error, maybe_started=False)
        elif error.delivery == Delivery.NEVER_ARRIVED:
            _take_back(session, error)
        else:
            reject(session, _last_word(session, error))
            if session.queued_at:
                requeueing.back_off(session.agent, note, after=requeueing.FAILURES_BEFORE_REST)


def settle_unsure(session: AgentSession, error: AgentError) -> None:
    """It was refused, though the request may yet land, so its marker is still watched for."""
    with change():
        if _keeps_waiting(session, error):
            _requeue(session, error, maybe_started=True)
        elif set_phase(session, Phase.FAILED, note=_last_word(session, error), keep_watching=True):
            _log_rejection(session, session.note)
            if session.queued_at:
                requeueing.back_off(session.agent, explain(session.profile, error))


def reject(session: AgentSession, note: str) -> None:
    """The task provably did not start, so it uses no quota and there is nothing to watch for."""
    with change():
        session.update(counted_at=None, read_due_at=None, watch_until=None)
        if session.is_open and set_phase(session, Phase.FAILED, note=note):
            hand_back(session)
    _log_rejection(session, note)


def _keeps_waiting(session: AgentSession, error: AgentError) -> bool:
    """Whether it came from the queue, and the trouble is the agent's and not this task's."""
    if not session.queued_at or session.phase != Phase.SENDING:
        return False
    if isinstance(error, AtCapacity):
        return not requeueing.has_waited_too_long(session)
    return error.delivery == Delivery.NEVER_ARRIVED or session.needs_reconnect


def _requeue(session: AgentSession, error: AgentError, *, maybe_started: bool) -> None:
    note = explain(session.profile, error)
    requeueing.put_back(session, note, maybe_started=maybe_started)
    if isinstance(error, AtCapacity):
        session.update(refused_at=session.refused_at or timezone.now())
    # A rate limit and a rejected key each hold the queue already, for just as long as they last.
    if not (isinstance(error, RateLimited) or session.needs_reconnect):
        requeueing.back_off(session.agent, note)


def _last_word(session: AgentSession, error: AgentError) -> str:
    note = explain(session.profile, error)
    if session.queued_at and isinstance(error, AtCapacity):
        return f"The queue gave up after a day of refusals. {note}"
    return note


def _take_back(session: AgentSession, error: AgentError) -> None:
    """Nothing arrived, so a later round may send it again."""
    session.update(attempted_at=None, read_due_at=None)
    if session.phase == Phase.SENDING:
        failures.note(session, error)
    if not session.is_open:
        session.update(counted_at=None, watch_until=None, read_due_at=None)


def _resolve_doubt(session: AgentSession, error: AgentError) -> None:
    note, searched = explain(session.profile, error), True
    try:
        search(session)
    except AgentError as search_error:
        searched = False
        failures.note(session, search_error)
    with change():
        session = find_session(session.pk)
        if session.phase != Phase.SENDING:
            return
        if isinstance(error, AtCapacity) and (searched or _keeps_waiting(session, error)):
            settle_unsure(session, error)
            return
        session.update(note=f"The request got no clear answer: {note}")
        if session.queued_at:
            requeueing.back_off(session.agent, note)


def _log_rejection(session: AgentSession, note: str) -> None:
    logging.getLogger(session.agent).info(
        "%s dispatch rejected: item=%s %s", session.agent, session.item_id, note
    )
