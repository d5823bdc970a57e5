"""Giving each session on an agent's list exactly one row here, and filling that row in."""

from datetime import timedelta

from django.utils import timezone

from backlog.agents.protocol import CLOCK_SKEW, Profile
from backlog.agents.types import RemoteSession, State
from backlog.connections.agents import calling
from backlog.core.changes import change
from backlog.models import AgentSession, Origin, Repository, SeenTask
from backlog.sessions.confirm import adopt
from backlog.sessions.lifecycle import copy_phase
from backlog.sessions.log import fetch_activities, store_patch
from backlog.sessions.observe import ENDINGS, judge, news_in
from backlog.sessions.prompts import marker_in
from backlog.states import Phase
from backlog.text.names import parse_repo

# A create of ours could have made any session that is dated this near to it.
DOUBT_SPAN = timedelta(days=1)


def is_alive(remote: RemoteSession) -> bool:
    return remote.state not in (*ENDINGS, State.UNKNOWN) and not remote.archived


def row_for(profile: Profile, remote: RemoteSession) -> AgentSession | None:
    """Find our row, or make a history row. Give None while it may be a create of ours."""
    sessions = AgentSession.objects.filter(account=profile.name)
    row = sessions.filter(remote_id=remote.id)
    if known := row.first():
        return known
    # An attempt is committed before its call, so one that made this session is already here.
    born = remote.created_at or timezone.now()
    unanswered = sessions.filter(
        remote_id="", attempted_at__range=(born - DOUBT_SPAN, born + DOUBT_SPAN)
    )
    ruled_out = SeenTask.objects.filter(agent=profile.name, remote_id=remote.id, markers="")
    may_be_ours = not remote.prompt and unanswered.exists() and not ruled_out.exists()
    if may_be_ours:
        with calling(profile) as agent:
            remote = agent.read(remote.id)
    if marker := marker_in(remote.prompt):
        if ours := sessions.filter(marker=marker, remote_id="").first():
            adopt(ours.pk, remote)
    elif may_be_ours and not remote.prompt:
        # This agent does not show prompts, so only the sender's own search can tell.
        sought = sessions.unconfirmed()
        if sought.filter(attempted_at__range=(born - CLOCK_SKEW, born + CLOCK_SKEW)).exists():
            return None
    with change():
        return row.first() or _create(profile, remote)


def copy(session: AgentSession) -> RemoteSession:
    """Store all that the agent has on a session. The caller holds the session's lease."""
    with calling(session.profile) as agent:
        remote = agent.read(session.remote_id)
    try:
        fetch_activities(session)
    finally:
        # A log that will not load must not cost us the prompt and the patch as well.
        if remote.patch:
            store_patch(session, remote.patch)
        if session.origin == Origin.ELSEWHERE:
            with change():
                session.update(**_description(remote))
                session.poll.update(seen_at=timezone.now())
    return remote


def update_record(session: AgentSession, remote: RemoteSession) -> None:
    """Bring a history row into line with the agent, telling nobody."""
    with change():
        session.refresh_from_db()
        if not session.history:
            return
        news = news_in(session, remote)
        if is_alive(remote):
            # Discovery knows that a session has come alive by the state that it had before.
            news.pop("remote_state", None)
        session.update(**news)
        verdict = judge(session, remote)
        if verdict and session.phase not in (Phase.MERGED, Phase.CLOSED):
            copy_phase(session, verdict.phase, verdict.note)


def _create(profile: Profile, remote: RemoteSession) -> AgentSession:
    born = remote.created_at or timezone.now()
    session = AgentSession.objects.create(
        account_id=profile.name,
        origin=Origin.ELSEWHERE,
        history=True,
        remote_id=remote.id,
        created_at=born,
        phase=Phase.QUEUED,
        **_description(remote),
    )
    session.update(**news_in(session, remote))
    if verdict := judge(session, remote):
        copy_phase(session, verdict.phase, verdict.note)
    session.update(phase_since=remote.updated_at or born)
    return session


def _description(remote: RemoteSession) -> dict[str, object]:
    repo = parse_repo(remote.repo)
    told = {
        "title": remote.title or remote.prompt.strip().partition("\n")[0],
        "prompt": remote.prompt,
        "branch": remote.branch,
        "repository": Repository.objects.ensure(repo) if repo else None,
    }
    return {field: value for field, value in told.items() if value}
