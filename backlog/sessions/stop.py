"""Stop always succeeds here. The agent is told at once, and then for a day until it hears."""

from django.utils import timezone

from backlog.agents.errors import AgentError, NotFound
from backlog.agents.protocol import Capability
from backlog.connections.agents import calling, explain
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.lookups import find_session
from backlog.core.workers import lease
from backlog.models import AgentRequest, AgentSession, EventKind
from backlog.sessions.effects import LATE_RESULT_WINDOW
from backlog.sessions.failures import INFANCY, next_try
from backlog.sessions.lifecycle import On, move
from backlog.states import CUT_SHORT, Phase


def stop_session(*, actor: Actor, session_id: int) -> AgentSession:
    actor.require_member()
    with change():
        call_off(find_session(session_id), actor=actor)
    send_stop(session_id)
    return find_session(session_id)


def call_off(session: AgentSession, *, because: str = "", actor: Actor | None) -> None:
    """Inside `change()`: end a session here. If that leaves a stop owed, it is sent afterwards."""
    if not session.may_have_started:
        nothing = "It had not started." if session.refused_at else "Nothing had been sent."
        move(session, On.STOP, note=because or nothing, actor=actor)
    elif move(session, On.STOP, note=because, actor=actor):
        session.requests.stops().owed().update(text=because)
        session.poll.update(read_due_at=timezone.now())
        # Said now and taken back later, so that a crash leaves the cautious version.
        session.update(note=f"{because} {_may_go_on(session)}".strip())


def stop_again(session: AgentSession, *, because: str = "") -> None:
    """Inside `change()`: it was unarchived for a follow-up that came to nothing."""
    if session.phase == Phase.STOPPED and session.profile.can(Capability.STOP_ARCHIVES):
        session.update(still_alive=True, watch_until=timezone.now() + LATE_RESULT_WINDOW)
        move(session, On.STOP)
        session.requests.stops().owed().update(text=because)


def end_overdue(session: AgentSession, because: str) -> None:
    with change():
        if move(session, On.OVERRAN, note=because):
            session.requests.stops().owed().update(text=because)
    send_stop(session.pk)


def send_stop(session_id: int) -> None:
    """Tell the agent, if a stop is owed. It waits behind a message, or that would undo it."""
    owed = AgentRequest.objects.stops().owed().filter(session=session_id)
    if not owed.exists():
        return
    with lease(f"tell:{session_id}") as ours:
        request, session = owed.first(), find_session(session_id)
        # One that is open again has a follow-up in doubt, which decides whether the stop stands.
        if ours and request and not session.is_open:
            _tell(session, request)


def _tell(session: AgentSession, request: AgentRequest) -> None:
    profile = session.profile
    if not profile.can(Capability.STOP):
        _unheard(session, request, f"{profile.label} cannot be stopped from here.", final=True)
        return
    try:
        with calling(profile) as agent:
            agent.stop(session.remote_id)
    except AgentError as error:
        now = timezone.now()
        problem = f"{profile.label} could not be told to stop. {explain(profile, error)}"
        if isinstance(error, NotFound) and now - session.started_at >= INFANCY:
            _unheard(session, request, problem, final=True, alive=False)
        elif now - request.created_at >= LATE_RESULT_WINDOW:
            _unheard(session, request, f"{problem} After a day, we have given up.", final=True)
        else:
            _unheard(session, request, f"{problem} We try again for a day.", final=False)
    else:
        _heard(session, request, f"{profile.label} was told to stop.")


def _heard(session: AgentSession, request: AgentRequest, outcome: str) -> None:
    with change():
        request.update(state=AgentRequest.State.DELIVERED, problem="")
        session.unmoved().filter(phase__in=CUT_SHORT).update(
            note=f"{request.text} {outcome}".strip(),
            still_alive=False,
            archived=session.archived or session.profile.can(Capability.STOP_ARCHIVES),
        )
        record(EventKind.SESSION, outcome, session=session)


def _unheard(
    session: AgentSession, request: AgentRequest, problem: str, *, final: bool, alive: bool = True
) -> None:
    is_news = final or not request.problem
    request.update(due_at=next_try(since=request.created_at), problem=problem)
    if not is_news:
        return
    outcome = f"{problem} {_may_go_on(session)}"
    with change():
        if final:
            session.requests.stops().drop()
        watched = session.unmoved().exclude(watch_until=None)
        watched.update(note=f"{request.text} {outcome}".strip(), still_alive=alive)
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
