from dataclasses import dataclass

from backlog import states
from backlog.agents.protocol import Capability
from backlog.models import AgentSession
from backlog.states import Phase


@dataclass(frozen=True, kw_only=True)
class Actions:
    """What a session's phase and its agent allow. Roles, consent and caps are checked later."""

    approve: bool
    reply: bool
    follow_up: bool
    # A follow-up about what is wrong with its pull request.
    fix: bool
    stop: bool
    archive: bool
    unarchive: bool
    delete: bool


def actions_for(session: AgentSession) -> Actions:
    def can(capability: Capability) -> bool:
        return session.exists_at_agent and session.profile.can(capability)

    at_agent = session.is_open and session.phase in states.AT_AGENT
    ended = not session.is_open and session.phase != Phase.MERGED
    takes_over = (
        session.profile.can(Capability.FOLLOW_UP_TASK)
        and bool(session.pull_request_url)
        and session.phase != Phase.CLOSED
    )
    follow_up = ended and (can(Capability.FOLLOW_UP) or takes_over)
    return Actions(
        approve=can(Capability.APPROVE_PLAN) and at_agent and session.phase == Phase.NEEDS_APPROVAL,
        reply=can(Capability.REPLY) and at_agent,
        follow_up=follow_up,
        fix=follow_up and _has_work_to_fix(session),
        stop=session.is_open,
        archive=can(Capability.ARCHIVE) and not session.archived and not session.is_open,
        unarchive=can(Capability.ARCHIVE) and session.archived,
        delete=can(Capability.DELETE),
    )


def _has_work_to_fix(session: AgentSession) -> bool:
    if not (session.pull_request and session.pull_request.needs_fixing):
        return False
    return session.item is None or session.item.latest_session_id == session.pk
