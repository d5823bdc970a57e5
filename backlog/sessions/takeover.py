"""A follow-up for an agent that takes no messages: a new session on the same pull request."""

from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.core.lookups import find_session
from backlog.core.refusals import Conflict
from backlog.forge.types import PullRequest
from backlog.models import AgentSession
from backlog.sessions import checks
from backlog.sessions.dispatch import begin, send_now
from backlog.sessions.lifecycle import On, move, require


def take_over(*, actor: Actor, session: AgentSession, message: str) -> AgentSession:
    """Give the new session, which is sent exactly as a dispatch is."""
    checks.choose_agent(session.agent, session.repository)
    checks.require_egress(session)
    require(session, On.TAKE_OVER)
    pull = checks.require_open_pull(session)
    with change():
        session = find_session(session.pk)
        if successor := session.siblings().open().first():
            if (successor.sent_by, successor.custom_prompt) == (actor.name, message):
                return successor  # A double click.
            raise Conflict(
                f"Session {successor.pk} ({successor.badge}), from {successor.sent_by}, is "
                "already working on this pull request. Follow up once it has finished."
            )
        checks.require_no_rival(session)
        checks.require_egress(session)
        checks.require_capacity(session.account)
        move(session, On.TAKE_OVER)
        successor = _successor(session, pull, message)
        begin(successor, actor, text=f"Followed up on pull request #{pull.number}: {message}")
        successor.other_pull_requests.set(session.other_pull_requests.all())
    return send_now(successor)


def _successor(session: AgentSession, pull: PullRequest, message: str) -> AgentSession:
    return AgentSession(
        is_follow_up=True,
        account=session.account,
        item=session.item,
        repository=session.repository,
        branch=session.branch or pull.base_branch,
        head_branch=pull.head_branch,
        title=session.title,
        model=session.model,
        custom_prompt=message,
        pull_request_id=session.pull_request_id,
        pull_request_url=session.pull_request_url,
        pull_request_title=pull.title,
        pull_request_description=pull.description,
    )
