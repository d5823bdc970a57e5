"""A follow-up for an agent that takes no messages: a new session on the same pull request."""

from backlog.agents.errors import AgentError
from backlog.connections.forge import calling_github
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.lookups import find_session
from backlog.core.refusals import AgentRefused, Conflict
from backlog.forge.types import PullRequest, PullState
from backlog.models import AgentSession, BacklogItem, EventKind
from backlog.models.sessions import SessionQuerySet
from backlog.sessions.checks import choose_agent, require_egress, require_no_rival
from backlog.sessions.dispatch import enlist, send_now
from backlog.sessions.lifecycle import follow_session
from backlog.text.names import parse_pull_request


def take_over(*, actor: Actor, session: AgentSession, message: str) -> AgentSession:
    """Give the new session, which is sent exactly as a dispatch is."""
    choose_agent(session.agent, session.repository)
    require_egress(session)
    pull = _open_pull_request(session)
    with change():
        session = find_session(session.pk)
        if successor := _siblings(session).open().first():
            if successor.custom_prompt == message:
                return successor  # A double click.
            raise Conflict(
                f"Session {successor.pk} ({successor.badge}) is already working on this pull "
                "request. Follow up once it has finished."
            )
        require_no_rival(session)
        require_egress(session)
        successor = _successor(session, pull, message)
        enlist(successor, actor, text=f"Followed up on pull request #{pull.number}: {message}")
        session.update(dismissed=True)
    return send_now(successor)


def hand_back(session: AgentSession) -> None:
    """Inside `change()`: a follow-up never started, so its pull request is as it was before."""
    earlier = _siblings(session).exclude(remote_id="").order_by("created_at").last()
    if earlier is None:
        return
    session.update(
        pull_request_id=None,
        pull_request_url="",
        pull_request_title="",
        pull_request_description="",
    )
    earlier.update(dismissed=False)
    BacklogItem.objects.filter(latest_session=session).update(latest_session=earlier)
    record(EventKind.SESSION, "The follow-up did not start", session=earlier)
    follow_session(earlier)


def _siblings(session: AgentSession) -> SessionQuerySet:
    """The other sessions that have worked on this one's pull request."""
    sessions = AgentSession.objects.filter(pull_request_url=session.pull_request_url)
    return sessions.exclude(pk=session.pk).exclude(pull_request_url="")


def _open_pull_request(session: AgentSession) -> PullRequest:
    """Asked afresh, since a task for one that is no longer open silently starts from scratch."""
    parsed = parse_pull_request(session.pull_request_url)
    if not (parsed and session.repository):
        raise Conflict(
            f"{session.profile.label} can follow up only on an open pull request, and this "
            "session has none. Dispatch the item again instead."
        )
    try:
        with calling_github() as github:
            pull = github.read_pull(*parsed)
    except AgentError as error:
        raise AgentRefused(
            f"Nothing was sent, since we could not check that the pull request is open. {error}"
        ) from error
    if pull.state == PullState.MERGED:
        raise Conflict("Its pull request is merged. Make a new item for further work.")
    if pull.state == PullState.CLOSED:
        raise Conflict("Its pull request is closed. Reopen it, or dispatch the item again.")
    return pull


def _successor(session: AgentSession, pull: PullRequest, message: str) -> AgentSession:
    return AgentSession(
        account=session.account,
        item=session.item,
        repository=session.repository,
        branch=pull.base_branch,
        head_branch=pull.head_branch,
        title=session.title,
        model=session.model,
        custom_prompt=message,
        pull_request_id=session.pull_request_id,
        pull_request_url=session.pull_request_url,
        pull_request_title=pull.title,
        pull_request_description=pull.description,
    )
