"""Matching our session with the agent's, from its answer or else by searching for the marker."""

import logging

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from backlog.agents.protocol import Capability
from backlog.agents.types import RemoteSession, State, Task
from backlog.connections.agents import calling
from backlog.connections.budget import Errand, may_call
from backlog.core.changes import change
from backlog.core.lookups import find_session
from backlog.core.workers import lease
from backlog.models import AgentAccount, AgentSession, Origin
from backlog.sessions import failures, requeue
from backlog.sessions.lifecycle import On, copy_phase, move
from backlog.sessions.stop import send_stop
from backlog.states import Phase
from backlog.text.names import web_link


def task_of(session: AgentSession) -> Task:
    return Task(
        marker=str(session.marker),
        repo=str(session.repository),
        branch=session.branch,
        title=session.title,
        prompt=session.prompt,
        require_plan_approval=session.require_plan_approval,
        open_pull_request=session.open_pull_request,
        head_branch=session.head_branch,
        model=session.model,
    )


def may_search_at_once(session: AgentSession) -> bool:
    """If not, a reader searches when it has requests to spare, so a run of losses is no burst."""
    # An agent that deduplicates knows the task by our marker, so its search is one read.
    is_one_read = session.profile.can(Capability.DEDUPLICATES)
    sought = session.account.sessions.unconfirmed().filter(phase=Phase.SENDING)
    if sought.exclude(pk=session.pk).exists():
        return False
    return is_one_read or may_call(session.agent, Errand.SEARCH)


def search(session: AgentSession) -> bool:
    """Look for the session that an unanswered create may have made. Say whether we could.

    Searches take turns: at once, they would read the same tasks and overdraw the budget together.
    """
    with lease(f"search:{session.agent}") as ours:
        if ours:
            _search(session)
        return ours


def _search(session: AgentSession) -> None:
    assert session.attempted_at
    age = timezone.now() - session.attempted_at
    with calling(session.profile) as agent:
        remote = agent.find(task_of(session), sent_at=session.attempted_at)
    if remote:
        adopt(session.pk, remote)
        return
    if session.phase == Phase.WAITING:
        requeue.forget_attempt(session)
        return
    failures.clear(session)
    due_at = failures.next_try(since=session.attempted_at)
    if not session.is_open:
        # Nobody waits for it, and the longer that it has not shown, the less likely it is to.
        due_at = max(due_at, timezone.now() + age / 10)
    session.poll.update(read_due_at=due_at)
    if age.total_seconds() < settings.UNCONFIRMED_SECONDS:
        return
    if session.phase != Phase.SENDING:
        # Still no sign of it: give its share of the daily cap back.
        session.update(counted_at=None)
    else:
        label = session.profile.label
        note = f"{label} never confirmed the task, and it is not among {label}'s sessions."
        move(session, On.LOST, note=f"{note} {session.note}".strip())


def adopt(session_id: int, remote: RemoteSession) -> None:
    """Record the agent's id for our session, whatever has happened to it here meanwhile."""
    now = timezone.now()
    with change():
        session = find_session(session_id)
        if session.remote_id:
            return
        _retire_double(session, remote.id)
        just_created = session.phase == Phase.SENDING and remote.state == State.QUEUED
        _count_dispatch(session)
        # A runner accepts anything. Only its work shows whether the model does.
        if move(session, On.ACCEPTED) and not session.profile.on_runners:
            requeue.recover(session.agent)
        session.update(
            remote_id=remote.id,
            remote_state=remote.raw_state if just_created else "",
            url=web_link(remote.url),
            counted_at=session.attempted_at or now,
        )
        session.poll.update(seen_at=now, read_due_at=None if just_created else now)
    logging.getLogger(session.agent).info(
        "%s session created: session=%s item=%s remote_id=%s",
        *(session.agent, session.pk, session.item_id, remote.id),
    )
    send_stop(session.pk)


def _count_dispatch(session: AgentSession) -> None:
    """Once, though a quota error can send it through the queue again."""
    if not (session.is_follow_up or session.events.filter(phase=Phase.QUEUED).exists()):
        account = AgentAccount.objects.filter(pk=session.agent)
        account.update(dispatched_count=F("dispatched_count") + 1)


def _retire_double(session: AgentSession, remote_id: str) -> None:
    """Before its marker showed, our task may have been taken for one started elsewhere."""
    foreign = session.account.sessions.filter(origin=Origin.ELSEWHERE)
    if double := foreign.filter(remote_id=remote_id).first():
        note = f"It turned out to be session {session.pk}, which was dispatched from here."
        move(double, On.GONE, note=note)
        double.update(remote_id="", history=True, counted_at=None)
        double.poll.update(read_due_at=None, activities_due=False)
        copy_phase(double, Phase.STOPPED, note)
