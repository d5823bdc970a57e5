"""Getting a recorded message or approval to the agent. It is sent once, and never again unasked.

If the answer is lost, the agent's log shows whether it arrived. If it did not, the session and
its item go back to how they were, and the timeline says so.
"""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Max, Model
from django.utils import timezone

from backlog import states
from backlog.agents.errors import AgentError, Delivery
from backlog.agents.types import ActivityKind
from backlog.connections.agents import calling, explain
from backlog.connections.budget import Errand, may_call
from backlog.core.changes import change, record
from backlog.core.line import follow_items
from backlog.core.lookups import find_session
from backlog.core.refusals import AgentRefused
from backlog.core.status import set_status
from backlog.core.workers import lease
from backlog.models import AgentRequest, AgentSession, BacklogItem, EventKind
from backlog.sessions.failures import next_try
from backlog.sessions.lifecycle import On, move
from backlog.sessions.read import read_whole
from backlog.sessions.stop import send_stop, stop_again
from backlog.states import Status

# Nobody polls a session that has ended, so a follow-up in doubt keeps it open for this many polls.
POLLS_IN_DOUBT = 3

NO_SIGN = "There is no sign of it, so send it again."
CANNOT_TELL = "We cannot tell, so check at the agent before you repeat it."

_SESSION_FIELDS = ("history", "archived", "dismissed", "worked", "watch_until", "still_alive")
_ITEM_FIELDS = ("latest_session", "moved_by_person", "previous_status", "position", "moved_at")


def snapshot(session: AgentSession) -> dict[str, Any]:
    """What `AgentRequest.before` holds."""
    item = session.item
    return {
        "phase": session.phase,
        "was_open": session.is_open,
        "was_steered": session.is_steered,
        "note": session.note,
        "last_activity": session.activities.aggregate(last=Max("pk"))["last"] or 0,
        "session": _as_text(session, _SESSION_FIELDS),
        "status": item and item.status,
        "item": item and _as_text(item, _ITEM_FIELDS),
    }


def deliver(request: AgentRequest) -> None:
    """The caller holds the session's `tell` lease, and has a person waiting."""
    session, unarchived = request.session, False
    try:
        with calling(session.profile) as agent:
            if _was_archived(request):
                agent.unarchive(session.remote_id)
                unarchived = True
            if request.kind == AgentRequest.Kind.APPROVAL:
                agent.approve_plan(session.remote_id)
            else:
                agent.send_message(session.remote_id, request.text)
    except AgentError as error:
        request.update(problem=explain(session.profile, error))
        if error.delivery == Delivery.UNKNOWN:
            trouble = _look_for(request)
        else:
            why = f"The {request.kind} was not delivered."
            trouble = _take_back(request, why, unarchived=unarchived)
        if trouble:
            raise AgentRefused(trouble) from error
    else:
        _note_arrival(request)


def finish_owed(agent: str) -> None:
    """Stops that have yet to be heard, and what a lost answer or a crash has left in doubt."""
    with lease(f"owed:{agent}") as ours:
        for request in AgentRequest.objects.due(agent) if ours else ():
            if not may_call(agent, Errand.SEND):
                return
            if request.kind == AgentRequest.Kind.STOP:
                send_stop(request.session_id)
                continue
            with lease(f"tell:{request.session_id}") as nobody_is_sending:
                owed = AgentRequest.objects.owed().filter(pk=request.pk)
                if nobody_is_sending and (in_doubt := owed.first()):
                    _look_for(in_doubt)


def _look_for(request: AgentRequest) -> str:
    """Give what to tell its sender, or nothing if it did arrive."""
    patience = timedelta(seconds=POLLS_IN_DOUBT * settings.POLL_SECONDS)
    # One that was at work already may show nothing for a message until its turn ends.
    would_show = request.before["phase"] not in states.WORKING
    try:
        read_whole(find_session(request.session_id))
    except AgentError:
        patience, would_show = timedelta(seconds=settings.UNCONFIRMED_SECONDS), False
    doubt = f"The {request.kind} may or may not have arrived."
    with change():
        session = find_session(request.session_id)
        if _has_arrived(request, session):
            _note_arrival(request)
            return ""
        has_reopened = session.is_steered and not request.before["was_open"]
        if not has_reopened or timezone.now() - request.created_at >= patience:
            why = f"{doubt} {NO_SIGN if would_show else CANNOT_TELL}"
            return _take_back(request, why, unarchived=_was_archived(request))
        request.update(due_at=next_try(since=timezone.now()))
        session.update(note=f"{doubt} We are finding out. {request.problem}".strip())
    return session.note


def _was_archived(request: AgentRequest) -> bool:
    return bool(_from_text(AgentSession, request.before["session"])["archived"])


def _has_arrived(request: AgentRequest, session: AgentSession) -> bool:
    since = session.activities.filter(pk__gt=request.before["last_activity"])
    if request.kind == AgentRequest.Kind.APPROVAL:
        echo = since.filter(kind=ActivityKind.PLAN_APPROVED)
    else:
        echo = since.filter(kind=ActivityKind.USER_MESSAGE, text=request.text)
    was_still = request.before["phase"] not in states.WORKING
    has_reacted = was_still and not session.is_steered and session.phase not in states.CUT_SHORT
    return has_reacted or echo.exists()


def _note_arrival(request: AgentRequest) -> None:
    with change():
        session = find_session(request.session_id)
        request.update(state=AgentRequest.State.DELIVERED)
        # The agent has been set going again on purpose.
        session.requests.stops().filter(pk__lt=request.pk, session__phase__in=states.OPEN).drop()
        if request.problem and session.is_steered:
            session.update(note="")


def _take_back(request: AgentRequest, why: str, *, unarchived: bool) -> str:
    text = f"{why} {request.problem}".strip()
    with change():
        request.update(state=AgentRequest.State.DROPPED)
        session, before = find_session(request.session_id), request.before
        # Whatever the agent or a person has done to it since then stands.
        if session.is_steered and not before["was_steered"]:
            _restore(session, before)
            if unarchived:
                stop_again(session)
        record(EventKind.SESSION, text, session=session)
    return text


def _restore(session: AgentSession, before: dict[str, Any]) -> None:
    move(session, On.UNHEARD, note=before["note"])
    was = _from_text(AgentSession, before["session"])
    session.update(**was, note=before["note"], steered_at=None)
    if before["item"]:
        item = BacklogItem.objects.filter(pk=session.item_id or 0)
        set_status(item.get(), Status(before["status"]))
        item.update(**_from_text(BacklogItem, before["item"]))
        follow_items(item)
        follow_items(item.get().blocks.all())


def _as_text(row: Model, names: tuple[str, ...]) -> dict[str, str | None]:
    values = {name: row.serializable_value(name) for name in names}
    return {name: None if value is None else str(value) for name, value in values.items()}


def _from_text(model: type[Model], texts: dict[str, str | None]) -> dict[str, Any]:
    fields = {field.name: field for field in model._meta.concrete_fields}
    return {name: text and fields[name].to_python(text) for name, text in texts.items()}
