"""Putting sessions away, at the agent or only here. Our own record of them always stays."""

from contextlib import suppress

from django.utils import timezone

from backlog.agents.errors import NotFound
from backlog.agents.protocol import Capability
from backlog.connections.agents import asking
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.lookups import find_session
from backlog.core.refusals import Conflict, Invalid
from backlog.models import AgentSession, EventKind
from backlog.sessions.checks import require_capability, require_egress, require_slot
from backlog.sessions.lifecycle import On, move
from backlog.sessions.stop import stop_session


def archive_session(*, actor: Actor, session_id: int, if_ended: bool = False) -> AgentSession:
    """An archived session goes no further, so one that holds an item is stopped first.

    With `if_ended`, its sender saw that it had ended, and means to stop nothing.
    """
    actor.require_member()
    session = find_session(session_id)
    require_capability(session, Capability.ARCHIVE, "archive a session")
    if session.is_open and if_ended:
        raise Conflict(f"This session is at work again ({session.badge}), so it was not archived.")
    if session.is_open and session.item_id:
        session = stop_session(actor=actor, session_id=session_id)
    if not session.archived:
        with asking(session.profile) as agent:
            agent.archive(session.remote_id)
        _note(session, "Archived", actor, archived=True)
    return session


def unarchive_session(*, actor: Actor, session_id: int) -> AgentSession:
    actor.require_member()
    session = find_session(session_id)
    require_capability(session, Capability.ARCHIVE, "unarchive a session")
    require_egress(session)
    if session.is_open and session.archived:
        require_slot(session.account)
    with asking(session.profile) as agent:
        agent.unarchive(session.remote_id)
    _note(session, "Unarchived", actor, archived=False)
    session.poll.update(read_due_at=timezone.now())
    return session


def delete_session(*, actor: Actor, session_id: int, confirm: bool) -> AgentSession:
    actor.require_admin()
    session = find_session(session_id)
    require_capability(session, Capability.DELETE, "delete a session")
    label = session.profile.label
    if not confirm:
        raise Invalid(f"Deleting at {label} cannot be undone. Confirm it.", field="confirm")
    with asking(session.profile) as agent, suppress(NotFound):
        agent.delete(session.remote_id)
    with change():
        session = find_session(session_id)
        move(session, On.GONE, note=f"It was deleted at {label}.", actor=actor)
        _note(session, "Deleted", actor, deleted=True)
        session.poll.update(activities_due=False)
    return session


def dismiss_session(*, actor: Actor, session_id: int) -> AgentSession:
    """Take a session out of one's own inbox until its phase next changes. The agent is not told."""
    actor.require_member()
    with change():
        session = find_session(session_id)
        if not session.can_be_dismissed:
            raise Conflict("Its item would wait unseen. Answer the session, or stop it.")
        if actor.user is None:  # A script speaks for everyone.
            session.update(dismissed=True)
        else:
            since = {"phase_since": session.phase_since}
            session.dismissals.update_or_create(user=actor.user, defaults=since)
    return session


def _note(session: AgentSession, verb: str, actor: Actor, **fields: object) -> None:
    with change():
        session.update(**fields)
        text = f"{verb} the session at {session.profile.label}"
        record(EventKind.SESSION, text, actor=actor, session=session)
