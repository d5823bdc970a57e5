"""After a message or an approval, an agent's state lags. This decides when to believe it again."""

from django.conf import settings
from django.utils import timezone

from backlog import states
from backlog.agents.types import ActivityKind, RemoteSession, State
from backlog.models import AgentSession, EventKind
from backlog.operations.changes import change
from backlog.operations.transitions import set_phase
from backlog.states import Phase

OUR_OWN_ECHOES = (ActivityKind.USER_MESSAGE, ActivityKind.PLAN_APPROVED)


def is_lagging(session: AgentSession, remote: RemoteSession) -> bool:
    """Whether this answer only repeats what the agent said before it was steered."""
    if session.steered_at is None or remote.state in (State.QUEUED, State.RUNNING):
        return False
    reactions = session.activities.filter(created_at__gt=session.steered_at)
    return _may_be_old(session, remote) and not reactions.exclude(kind__in=OUR_OWN_ECHOES).exists()


def _may_be_old(session: AgentSession, remote: RemoteSession) -> bool:
    if session.steered_from in states.WORKING:
        # It may have ended just ahead of the message, and nobody polls a session that has ended.
        return remote.state in (State.COMPLETED, State.FAILED)
    # Unarchiving for a follow-up can turn any state into this one.
    return remote.raw_state == session.remote_state or (
        remote.state == State.PAUSED and session.steered_from == Phase.STOPPED
    )


def give_up_if_overdue(session: AgentSession, remote: RemoteSession) -> None:
    assert session.steered_at
    if (timezone.now() - session.steered_at).total_seconds() < settings.UNCONFIRMED_SECONDS:
        return
    label, earlier = session.profile.label, Phase(session.steered_from)
    if earlier in states.WORKING:
        session.update(steered_at=None)  # The next answer is believed.
        return
    steering = session.events.filter(kind__in=[EventKind.APPROVED, EventKind.MESSAGE]).last()
    if remote.state == State.COMPLETED and steering and steering.kind == EventKind.APPROVED:
        note = f"The plan was approved, but {label} did not resume. Dispatch the item again."
        set_phase(session, Phase.FAILED, note=note)
        return
    with change():
        if set_phase(session, earlier, note=f"{label} did not resume.", again=True):
            session.update(archived=remote.archived)
