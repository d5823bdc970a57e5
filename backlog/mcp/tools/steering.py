from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from backlog.agents.types import ActivityKind
from backlog.mcp import arguments as a
from backlog.mcp.calls import caller
from backlog.mcp.shapes.sessions import Session, Steered
from backlog.models import AgentSession
from backlog.pulls import fixing
from backlog.sessions import archive, steer, stop
from backlog.sessions.draft import warnings_beside
from backlog.sessions.seen import Seen
from backlog.states import Phase


def send_message(
    session_id: a.SessionId,
    message: Annotated[str, Field(description="What to tell the agent.")],
    phase: Annotated[
        Phase | None, Field(description="As you last saw it. If it has changed, nothing is sent.")
    ] = None,
    activity_id: Annotated[
        str | None, Field(description="The plan or question that you are answering.")
    ] = None,
) -> Steered:
    """Answer the agent's question, ask for changes to its plan, or steer it as it works. A message
    to a finished or stopped session takes a slot, and either reopens it or starts a new session on
    its pull request, so pass phase and activity_id to be sure of what you are answering. Then call
    wait_for_session with the id that this returns."""
    session = a.session_for(session_id)
    seen = Seen(phase or session.phase, activity_id or None) if phase or activity_id else None
    warnings = [] if session.is_open else warnings_beside(session)
    if session.phase == Phase.STOPPED and not phase:
        warnings.append("This session had been stopped, and the message has started it again.")
    sent = steer.send_message(actor=caller.get(), session_id=session.pk, message=message, seen=seen)
    return Steered.of(sent, warnings=warnings)


def request_fix(
    session_id: a.SessionId,
    message: Annotated[str | None, Field(description="Anything to add to the request.")] = None,
) -> Steered:
    """Send a finished session's open pull request back to its agent, with the failing checks and
    their logs, any conflict, and the unresolved comments of people with write access. It takes a
    slot. Then call wait_for_session with the id that this returns."""
    session = a.session_for(session_id)
    warnings = warnings_beside(session)
    sent = fixing.request_fix(actor=caller.get(), session_id=session.pk, message=message or "")
    return Steered.of(sent, warnings=warnings)


def approve_plan(
    session_id: a.SessionId,
    plan_id: Annotated[
        str | None, Field(description="From get_session. If the plan has changed, it is refused.")
    ] = None,
) -> Steered:
    """Approve the plan of a session in needs_approval, so that the agent starts work. It is logged
    in your user's name, so show them the plan from get_session first."""
    session = a.session_for(session_id)
    approved = steer.approve_plan(
        actor=caller.get(), session_id=session.pk, plan_id=plan_id or None
    )
    has_several = not plan_id and session.activities.filter(kind=ActivityKind.PLAN).count() > 1
    latest = "It has had several plans, and the latest was approved. Check that your user read it."
    return Steered.of(approved, warnings=[latest] * has_several)


def stop_session(session_id: a.SessionId) -> Session:
    """Stop an open session, free its slot and return its item to ready. If the task goes on at
    the agent, as it does at one that cannot be stopped, the note says so: tell your user.
    A stop that the agent did not hear is sent again for a day, and at once if you repeat this."""
    return _steer(stop.stop_session, session_id)


def archive_session(session_id: a.SessionId) -> Session:
    """Archive a session at the agent. An item's open session is stopped first."""
    return _steer(archive.archive_session, session_id)


def unarchive_session(session_id: a.SessionId) -> Session:
    """Bring an archived session back at the agent. The repository needs consent."""
    return _steer(archive.unarchive_session, session_id)


def delete_session(
    session_id: a.SessionId,
    confirm: Annotated[bool, Field(description="True once your user has agreed to the deletion.")],
) -> Session:
    """Delete a session at the agent, for good. Admins only. The board keeps its own history."""
    return _steer(archive.delete_session, session_id, confirm=confirm)


def _steer(
    operation: Callable[..., AgentSession], session_id: int | str, **details: object
) -> Session:
    session = a.session_for(session_id)
    return Session.of(operation(actor=caller.get(), session_id=session.pk, **details))
