"""Giving a sample item a session: the board reads it from the simulator, then it is backdated."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from django.utils import timezone

from backlog.agents.protocol import Capability
from backlog.connections.agents import calling
from backlog.core.actors import Actor
from backlog.core.changes import record
from backlog.core.line import line_up
from backlog.demo.pulls import replay_pull
from backlog.demo.samples import SampleSession
from backlog.demo.stand_in import StandIn
from backlog.models import Activity, AgentSession, BacklogItem, Event, EventKind, Source
from backlog.sessions import prompts
from backlog.sessions.confirm import adopt
from backlog.sessions.effects import follow_session
from backlog.sessions.observe import observe
from backlog.sessions.read import read_whole
from backlog.simulator.github import GitHubSimulator
from backlog.states import NOT_ACCEPTED, Phase

RUN_LENGTH = timedelta(minutes=14)

Row = TypeVar("Row", Event, Activity)


def replay(
    item: BacklogItem,
    sample: SampleSession,
    stand_in: StandIn,
    github: GitHubSimulator,
    sender: Actor,
) -> None:
    reached_at = timezone.now() - sample.age
    at_agent = sample.phase not in NOT_ACCEPTED
    session = _dispatch(item, sample, sender, at=reached_at - RUN_LENGTH * at_agent)
    if at_agent:
        _follow(session, stand_in.act_out(session, sample))
    if session.pull_request_url:
        replay_pull(session, sample, github)
    _backdate(session, reached_at)


def _dispatch(
    item: BacklogItem, sample: SampleSession, sender: Actor, *, at: datetime
) -> AgentSession:
    """Record a dispatch without sending it: the stand-in makes the agent's side."""
    waiting = sample.phase == Phase.WAITING
    sent_at = None if waiting else at
    # Not every agent tells a repository's branches.
    told = Source.objects.filter(repository=item.repository).exclude(default_branch="")
    session = AgentSession(
        account_id=sample.agent,
        item=item,
        repository=item.repository,
        branch=told[0].default_branch,
        title=item.title,
        require_plan_approval=sample.phase == Phase.NEEDS_APPROVAL,
        open_pull_request=sample.phase != Phase.DONE,
        sender=sender.user,
        sent_by=sender.name,
        phase=Phase.WAITING if waiting else Phase.SENDING,
        note=sample.note,
        created_at=at,
        queued_at=at if waiting else None,
        attempted_at=sent_at,
        counted_at=sent_at,
    )
    prompt = prompts.compose(
        title=item.title, description=item.description, criteria=item.acceptance_criteria
    )
    session.prompt = f"{prompt}\n\n{prompts.marker_line(session.marker)}"
    session.save()
    BacklogItem.objects.filter(pk=item.pk).update(latest_session=session)
    kind, verb = (
        (EventKind.PHASE, "Queued for") if waiting else (EventKind.DISPATCHED, "Dispatched to")
    )
    record(
        kind, f"{verb} {session.destination}", actor=sender, session=session, phase=session.phase
    )
    follow_session(session)
    line_up(session)
    return session


def _follow(session: AgentSession, remote_id: str) -> None:
    with calling(session.profile) as agent:
        remote = agent.read(remote_id)
    adopt(session.pk, remote)
    session.refresh_from_db()
    if session.profile.can(Capability.ACTIVITIES):
        read_whole(session)
    else:
        observe(session, remote)
    session.poll.update(read_due_at=None)


def _backdate(session: AgentSession, reached_at: datetime) -> None:
    events, activities = list(session.events.all()), list(session.activities.all())
    Event.objects.bulk_update(_spread(events, session.created_at, reached_at), ["created_at"])
    Activity.objects.bulk_update(
        _spread(activities, session.created_at, reached_at), ["created_at"]
    )
    session.update(phase_since=reached_at, last_activity_at=reached_at if activities else None)
    BacklogItem.objects.filter(latest_session=session).update(moved_at=reached_at)


def _spread(rows: Sequence[Row], first: datetime, last: datetime) -> Sequence[Row]:
    step = (last - first) / max(len(rows) - 1, 1)
    for before_last, row in enumerate(reversed(rows)):
        row.created_at = last - step * before_last
    return rows
