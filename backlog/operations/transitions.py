"""The only two functions that change an item's status or a session's phase."""

import logging
from datetime import timedelta

from django.db.models import F, Max, Min
from django.utils import timezone

from backlog import states
from backlog.models import AgentAccount, AgentSession, BacklogItem, EventKind, Origin
from backlog.models.sessions import HEALTHY
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.notices import announce
from backlog.states import Phase, Status

LATE_RESULT_WINDOW = timedelta(days=1)


def top_of(status: str) -> float:
    top = BacklogItem.objects.filter(status=status).aggregate(top=Min("position"))["top"]
    return float(top or 0) - 1


def bottom_of(status: str) -> float:
    bottom = BacklogItem.objects.filter(status=status).aggregate(bottom=Max("position"))["bottom"]
    return float(bottom or 0) + 1


def set_status(
    item: BacklogItem, status: Status, *, actor: Actor | None = None, last: bool = False
) -> bool:
    """Put the item first or `last` in another column, unless it has moved since it was loaded.

    Without an actor the item is following its session, whose own Event tells the story.
    """
    if item.status == status:
        return False
    previous = Status(item.status)
    with change():
        fields = {
            "status": status,
            "previous_status": previous,
            "position": bottom_of(status) if last else top_of(status),
            "moved_by_person": actor is not None,
            "moved_at": timezone.now(),
        }
        if not BacklogItem.objects.filter(pk=item.pk, status=previous).update(**fields):
            return False
        if actor:
            record(EventKind.MOVED, _describe_move(previous, status), actor=actor, item=item)
    vars(item).update(fields)
    return True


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


def _describe_move(previous: Status, status: Status) -> str:
    if status == Status.ARCHIVED:
        return "Archived"
    if previous == Status.ARCHIVED:
        return f"Restored to {status.label}"
    return f"Moved from {previous.label} to {status.label}"


def _count_ending(session: AgentSession, previous: Phase) -> None:
    if session.origin != Origin.HERE:
        return
    account = AgentAccount.objects.filter(pk=session.agent)
    if session.phase == Phase.FAILED:
        account.update(failed_count=F("failed_count") + 1)
    elif session.phase in states.DELIVERED and previous in (*states.OPEN, Phase.FAILED):
        account.update(completed_count=F("completed_count") + 1)
