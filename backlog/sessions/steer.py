"""Approvals, replies and follow-ups. Like a dispatch: commit, call once, then record."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from backlog import limits, states
from backlog.agents.errors import AgentError, Delivery
from backlog.agents.protocol import Agent, Capability
from backlog.connections.agents import calling, explain
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_text
from backlog.core.lookups import find_session
from backlog.core.refusals import AgentRefused, Conflict
from backlog.core.status import set_status
from backlog.models import AgentSession, BacklogItem, EventKind, Job
from backlog.sessions.checks import (
    require_capability,
    require_capacity,
    require_egress,
    require_no_rival,
    require_runner,
)
from backlog.sessions.lifecycle import set_phase
from backlog.sessions.stop import halt
from backlog.sessions.takeover import take_over
from backlog.states import Phase, Status

DOUBLE_CLICK = timedelta(seconds=3)


@dataclass(frozen=True)
class Before:
    """The session and its item as they stood, to put back if nothing was delivered."""

    session: AgentSession
    item: BacklogItem | None


def approve_plan(*, actor: Actor, session_id: int) -> AgentSession:
    actor.require_member()
    with change():
        session = find_session(session_id)
        require_capability(session, Capability.APPROVE_PLAN, "approve a plan")
        if session.phase != Phase.NEEDS_APPROVAL:
            raise Conflict(f"No plan is waiting for approval: the session is “{session.badge}”.")
        require_egress(session, actor)
        steer_as(session, actor)
        record(EventKind.APPROVED, "Approved the plan", actor=actor, session=session)
        before = _resume(session)
    _deliver(session, before, "approval", lambda agent: agent.approve_plan(session.remote_id))
    logging.getLogger(session.agent).warning(
        "%s plan approved by %s: session=%s item=%s",
        *(session.agent, actor.name, session.pk, session.item_id),
    )
    return find_session(session_id)


def send_message(*, actor: Actor, session_id: int, message: str) -> AgentSession:
    """Reply to an open session, or follow up on a finished one. Give the one that now works."""
    actor.require_member()
    message = clean_text(message, field="message", limit=limits.PROMPT, required=True)
    session = find_session(session_id)
    if session.profile.can(Capability.FOLLOW_UP_TASK) and not session.is_open:
        return take_over(actor=actor, session=session, message=message)
    with change():
        session = find_session(session_id)
        if _just_sent(session, actor, message):
            return session
        if session.is_open:
            require_capability(session, Capability.REPLY, "reply while it works")
        else:
            require_capability(session, Capability.FOLLOW_UP, "follow up")
        if session.phase == Phase.MERGED:
            raise Conflict("Its pull request is merged. Make a new item for further work.")
        require_egress(session, actor)
        steer_as(session, actor)
        record(EventKind.MESSAGE, message, actor=actor, session=session)
        before = _resume(session)
    _deliver(
        session, before, "message", lambda agent: agent.send_message(session.remote_id, message)
    )
    return find_session(session_id)


def _just_sent(session: AgentSession, actor: Actor, message: str) -> bool:
    recent = session.events.filter(created_at__gt=timezone.now() - DOUBLE_CLICK)
    latest = recent.exclude(kind=EventKind.PHASE, phase=Phase.RUNNING).last()
    return latest is not None and (latest.kind, latest.actor, latest.text) == (
        EventKind.MESSAGE,
        actor.name,
        message,
    )


def _resume(session: AgentSession) -> Before:
    """Show the session as running, taking back its slot and its item if it had let them go."""
    before = Before(find_session(session.pk), session.item)
    if not AgentSession.objects.holding_a_slot().filter(pk=session.pk).exists():
        require_no_rival(session)
        require_capacity(session.account)
        BacklogItem.objects.filter(pk=session.item_id or 0).update(
            latest_session=session, moved_by_person=False
        )
        session.update(history=False, archived=False, dismissed=False, worked=timedelta())
    if session.phase not in states.WORKING:
        set_phase(session, Phase.RUNNING)
    # Even one that is shown as working, since it may have finished since the last poll.
    if not session.steered_at:
        now = timezone.now()
        session.update(
            # By the later of the two clocks, so that nothing already logged looks like a reaction.
            steered_at=max(now, session.last_activity_at or now),
            steered_from=before.session.phase,
        )
    return before


def _deliver(
    session: AgentSession, before: Before, what: str, send: Callable[[Agent], None]
) -> None:
    profile = session.profile
    try:
        with calling(profile) as agent:
            if before.session.archived:
                agent.unarchive(session.remote_id)
            send(agent)
    except AgentError as error:
        cause = explain(profile, error)
        with change():
            if error.delivery == Delivery.UNKNOWN:
                text = f"The {what} may or may not have arrived, and we will not resend it. {cause}"
            else:
                text = f"The {what} was not delivered. {cause}"
                _put_back(session, before)
            record(EventKind.SESSION, text, session=session)
        raise AgentRefused(text) from error
    if (latest := find_session(session.pk)).phase == Phase.STOPPED:
        halt(latest)  # A Stop overtook us, so the agent has just been set going again.


def _put_back(session: AgentSession, before: Before) -> None:
    was = before.session
    if not session.unmoved().exists():
        return
    set_phase(session, Phase(was.phase), note=was.note, again=True)
    session.update(
        history=was.history,
        archived=was.archived,
        watch_until=was.watch_until,
        worked=was.worked,
        steered_at=was.steered_at,
    )
    if item := before.item:
        set_status(BacklogItem.objects.get(pk=item.pk), Status(item.status))
        BacklogItem.objects.filter(pk=item.pk).update(
            latest_session=item.latest_session_id,
            moved_by_person=item.moved_by_person,
            previous_status=item.previous_status,
            position=item.position,
            moved_at=item.moved_at,
        )


def steer_as(session: AgentSession, actor: Actor) -> None:
    """Inside `change()`: whoever sets a job working again makes it their task."""
    job = Job.objects.brief().filter(pk=session.marker).select_related("runner__owner").first()
    if job is None:
        return
    if job.is_claimed:
        if job.runner and job.runner.owner_id not in (None, actor.user_id):
            raise Conflict(
                f"This session is on {job.runner.owner}'s personal runner, which works only for "
                "them. Ask them, or stop it and dispatch the item yourself."
            )
    elif job.has_ended:
        require_runner(session.profile, actor)
        job.update(sender_id=actor.user_id)
    elif job.sender_id != actor.user_id:
        raise Conflict("No runner has taken this session yet. Send that once it has started.")
