"""The buttons that a session shows: what the lifecycle allows, and its agent can do."""

from dataclasses import dataclass

from backlog.agents.protocol import Capability
from backlog.models import AgentSession
from backlog.sessions.lifecycle import On, allows


@dataclass(frozen=True, kw_only=True)
class Actions:
    """Roles, consent and caps are checked later."""

    approve: bool
    reply: bool
    follow_up: bool
    # A follow-up about what is wrong with its pull request.
    fix: bool
    # One with a reviewer's comments, which even a green one can get.
    review: bool
    stop: bool
    archive: bool
    unarchive: bool
    delete: bool


def actions_for(session: AgentSession) -> Actions:
    def can(capability: Capability) -> bool:
        return session.exists_at_agent and session.profile.can(capability)

    takes_message = allows(session, On.MESSAGE)
    reopens = takes_message and not session.is_open and can(Capability.FOLLOW_UP)
    takes_over = (
        allows(session, On.TAKE_OVER)
        and session.profile.can(Capability.FOLLOW_UP_TASK)
        and bool(session.pull_request_url)
    )
    review = (reopens or takes_over) and _has_open_work(session)
    return Actions(
        approve=allows(session, On.APPROVE) and can(Capability.APPROVE_PLAN),
        reply=takes_message and session.is_open and can(Capability.REPLY),
        follow_up=reopens or takes_over,
        fix=review and bool(session.pull_request and session.pull_request.needs_fixing),
        review=review,
        stop=allows(session, On.STOP),
        archive=can(Capability.ARCHIVE) and not session.archived and not session.is_open,
        unarchive=can(Capability.ARCHIVE) and session.archived,
        delete=can(Capability.DELETE),
    )


def _has_open_work(session: AgentSession) -> bool:
    pull = session.pull_request
    if not (pull and pull.is_open):
        return False
    if pull.attached_by and pull.head_branch != session.head_branch:
        return False  # Someone else's branch, to which the agent would not push.
    return session.item is None or session.item.latest_session_id == session.pk
