"""After a message or an approval, an agent's state lags. This decides when to believe it again."""

from django.conf import settings
from django.utils import timezone

from backlog.agents.types import ActivityKind, RemoteSession, State
from backlog.models import AgentSession, EventKind
from backlog.operations.transitions import set_phase
from backlog.states import Phase

OUR_OWN_ECHOES = (ActivityKind.USER_MESSAGE, ActivityKind.PLAN_APPROVED)


def is_lagging(session: AgentSession, remote: RemoteSession) -> bool:
    """Whether this answer only repeats what the agent said before it was steered."""
    if session.steered_at is None or remote.state in (State.QUEUED, State.RUNNING):
        return False
    # Unarchiving for a follow-up can turn any state into this one.
    unchanged = remote.raw_state == session.remote_state or (
        remote.state == State.PAUSED and session.steered_from == Phase.STOPPED
    )
    reactions = session.activities.filter(created_at__gt=session.steered_at)
    return unchanged and not reactions.exclude(kind__in=OUR_OWN_ECHOES).exists()


def give_up_if_overdue(session: AgentSession, remote: RemoteSession) -> None:
    assert session.steered_at
    if (timezone.now() - session.steered_at).total_seconds() < settings.UNCONFIRMED_SECONDS:
        return
    label, earlier = session.profile.label, Phase(session.steered_from)
    steering = session.events.filter(kind__in=[EventKind.APPROVED, EventKind.MESSAGE]).last()
    if remote.state == State.COMPLETED and steering and steering.kind == EventKind.APPROVED:
        note = f"The plan was approved, but {label} did not resume. Dispatch the item again."
        set_phase(session, Phase.FAILED, note=note)
        return
    set_phase(session, earlier, note=f"{label} did not resume.", again=True)
