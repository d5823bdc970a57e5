"""The one function that changes a session's phase."""

import logging
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from backlog import states
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.status import set_status
from backlog.models import AgentAccount, AgentSession, BacklogItem, EventKind, Origin
from backlog.models.sessions import HEALTHY
from backlog.notifications.outbox import announce
from backlog.states import Phase

LATE_RESULT_WINDOW = timedelta(days=1)


def set_phase(
    session: AgentSession,
    phase: Phase,
    *,
    note: str = "",
    actor: Actor | None = None,
    keep_watching: bool = False,
    again: bool = False,
    silently: bool = False,
) -> bool:
    """Move the session, and its item with it, unless it has moved since it was loaded.

    `keep_watching` marks an ending that is ours alone: the agent may still deliver. `again`
    marks a return to a phase that has already been counted and announced. `silently` leaves the
    Event to the caller.
    """
    previous, now = Phase(session.phase), timezone.now()
    if previous == phase:
        return False
    fields = {
        "phase": phase,
        "phase_since": now,
        "note": note,
        "worked": session.runtime,
        "working_since": now if phase in states.WORKING else None,
        "watch_until": now + LATE_RESULT_WINDOW if keep_watching else None,
        "stray": False,
        "dismissed": False,
        "steered_at": None,
        **HEALTHY,
    }
    with change():
        if not session.unmoved().update(**fields):
            return False
        vars(session).update(fields)
        if not silently:
            text = f"{session.profile.label}: {phase.label}" + (f". {note}" if note else "")
            record(EventKind.PHASE, text, actor=actor, session=session, phase=phase)
        follow_session(session)
        if not again:
            _count_ending(session, previous)
            announce(session)
    logging.getLogger(session.agent).info(
        "%s session state changed: session=%s item=%s %s -> %s",
        *(session.agent, session.pk, session.item_id, previous, phase),
    )
    return True


def follow_session(session: AgentSession) -> None:
    """Give an item the status that its latest session calls for, unless a person moved it."""
    item = BacklogItem.objects.filter(latest_session=session, moved_by_person=False).first()
    if item:
        set_status(item, states.STATUS_FOR[Phase(session.phase)])


def _count_ending(session: AgentSession, previous: Phase) -> None:
    if session.origin != Origin.HERE:
        return
    account = AgentAccount.objects.filter(pk=session.agent)
    if session.phase == Phase.FAILED:
        account.update(failed_count=F("failed_count") + 1)
    elif session.phase in states.DELIVERED and previous in (*states.OPEN, Phase.FAILED):
        account.update(completed_count=F("completed_count") + 1)
