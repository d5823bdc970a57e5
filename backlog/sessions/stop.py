"""Stopping always succeeds here, whatever the agent makes of it."""

from django.utils import timezone

from backlog.agents.errors import AgentError
from backlog.agents.protocol import Capability
from backlog.connections.agents import calling, explain
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.lookups import find_session
from backlog.core.refusals import Conflict
from backlog.models import AgentSession, EventKind
from backlog.sessions.lifecycle import set_phase
from backlog.states import Phase


def stop_session(*, actor: Actor, session_id: int) -> AgentSession:
    actor.require_member()
    with change():
        session = find_session(session_id)
        if session.phase == Phase.STOPPED:
            return session
        if not session.is_open:
            raise Conflict(f"This session has already ended ({session.badge}).")
        call_off(session, actor=actor)
    if session.remote_id:
        halt(session)
    return session


def call_off(session: AgentSession, *, because: str = "", actor: Actor | None) -> None:
    """Inside `change()`: end an open session here, without telling the agent."""
    if session.remote_id or session.attempted_at:
        session.update(read_due_at=timezone.now())
        set_phase(session, Phase.STOPPED, note=because, actor=actor, keep_watching=True)
        # Said now and taken back later, so that a crash leaves the cautious version.
        session.update(note=f"{because} {_may_go_on(session)}".strip())
    else:
        session.update(counted_at=None)
        nothing = "It had not started." if session.refused_at else "Nothing had been sent."
        set_phase(session, Phase.STOPPED, note=because or nothing, actor=actor)


def halt(session: AgentSession, *, because: str = "") -> None:
    """Tell the agent to stop a session that has ended here, and note whether it heard."""
    profile, heard = session.profile, False
    if profile.can(Capability.STOP):
        try:
            with calling(profile) as agent:
                agent.stop(session.remote_id)
        except AgentError as error:
            outcome = f"{profile.label} could not be told to stop. {explain(profile, error)}"
        else:
            outcome, heard = f"{profile.label} was told to stop.", True
    else:
        outcome = f"{profile.label} cannot be stopped from here."
    if not heard:
        outcome = f"{outcome} {_may_go_on(session)}"
    with change():
        session.update(
            note=f"{because} {outcome}".strip(),
            archived=session.archived or (heard and profile.can(Capability.STOP_ARCHIVES)),
        )
        record(EventKind.SESSION, outcome, session=session)


def _may_go_on(session: AgentSession) -> str:
    profile = session.profile
    page = session.url or profile.sources_url
    if not session.remote_id:
        then = "We will stop it" if profile.can(Capability.STOP) else "A link will appear here"
        return f"{profile.label} may have started the task. {then} if it turns up."
    if profile.on_runners:
        return "The task may go on until its runner hears."
    if profile.retired:
        return "The task may go on."
    if profile.can(Capability.STOP):
        return f"The task may go on at {profile.recipient}: {page}"
    return f"The task goes on at {profile.service.label}, unless you cancel it there: {page}"
