"""What an agent's state means for a session."""

from typing import NamedTuple

from backlog import limits
from backlog.agents.types import ActivityKind, RemoteSession, State
from backlog.github.types import PullState
from backlog.models import AgentSession, Patch
from backlog.states import Phase

# These are judged only after a direct read and an activity read: lists hide plans and reasons.
ENDINGS = (State.COMPLETED, State.FAILED, State.CANCELLED)

_PHASES = {
    State.QUEUED: Phase.QUEUED,
    State.RUNNING: Phase.RUNNING,
    State.NEEDS_APPROVAL: Phase.NEEDS_APPROVAL,
    State.NEEDS_REPLY: Phase.NEEDS_REPLY,
    State.PAUSED: Phase.PAUSED,
}


class Verdict(NamedTuple):
    phase: Phase
    note: str = ""


def judge(session: AgentSession, remote: RemoteSession) -> Verdict | None:
    """Give None for a state that we do not know."""
    label = session.profile.label
    match remote.state:
        case State.UNKNOWN:
            return None
        case State.COMPLETED:
            return _judge_completion(session, remote)
        case State.FAILED:
            failure = session.activities.filter(kind=ActivityKind.FAILED).exclude(text="").last()
            reason = remote.failure or (failure.text if failure else f"{label} gave no reason.")
            # Every drawing of the board carries it, and an agent may give a whole build log.
            return Verdict(Phase.FAILED, reason[: limits.NOTE])
        case State.CANCELLED:
            return Verdict(Phase.STOPPED, f"It was cancelled at {label}.")
        case state:
            return Verdict(_PHASES[state])


def _judge_completion(session: AgentSession, remote: RemoteSession) -> Verdict:
    label = session.profile.label
    if (pull := session.pull_request) and pull.state == PullState.CLOSED:
        return Verdict(Phase.CLOSED, pull.closing_note)
    outcome = remote.outcome[: limits.NOTE]
    if session.pull_request_url:
        return Verdict(Phase.NEEDS_REVIEW, outcome)
    if outcome:
        return Verdict(Phase.DONE, outcome)
    if not (remote.patch or remote.pull_request) and _plan_is_unapproved(session):
        note = f"{label} stopped waiting for approval. Approving may still revive it."
        return Verdict(Phase.NEEDS_APPROVAL, note)
    note = f"{label} finished without a pull request."
    if remote.pull_request:
        note = f"{label} finished with a link that is not a GitHub pull request."
    if Patch.objects.filter(session=session).exists():
        note += " Its patch can be downloaded."
    return Verdict(Phase.DONE, note)


def _plan_is_unapproved(session: AgentSession) -> bool:
    kinds = [ActivityKind.PLAN, ActivityKind.PLAN_APPROVED]
    if not session.require_plan_approval:
        # An agent that need not ask may simply get on with it.
        kinds.append(ActivityKind.PROGRESS)
    latest = session.activities.filter(kind__in=kinds).values_list("kind", flat=True).last()
    return latest == ActivityKind.PLAN if latest else session.phase == Phase.NEEDS_APPROVAL
