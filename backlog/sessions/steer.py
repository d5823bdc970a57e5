"""Approvals, replies and follow-ups: check that they still fit, and record them for `tell.py`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.utils import timezone

from backlog import limits, states
from backlog.agents.errors import AgentError
from backlog.agents.protocol import Capability
from backlog.connections.agents import explain
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_text
from backlog.core.lookups import find_session
from backlog.core.refusals import AgentRefused, Conflict
from backlog.core.workers import lease
from backlog.forge.types import PullState
from backlog.models import AgentRequest, AgentSession, BacklogItem, EventKind, Job
from backlog.sessions import checks, tell
from backlog.sessions.lifecycle import On, move, require
from backlog.sessions.read import read_whole
from backlog.sessions.seen import Seen
from backlog.sessions.stop import send_stop
from backlog.sessions.takeover import take_over
from backlog.states import Phase

DOUBLE_CLICK = timedelta(seconds=3)
# How long a person waits behind another call about the same session.
PATIENCE_SECONDS = 5

Kind = AgentRequest.Kind


def approve_plan(*, actor: Actor, session_id: int, plan_id: str | None = None) -> AgentSession:
    """With no `plan_id`, the plan meant is the one that the board shows now."""
    actor.require_member()
    seen = None if plan_id is None else Seen(Phase.NEEDS_APPROVAL, plan_id)
    request = AgentRequest(kind=Kind.APPROVAL, actor=actor.name)
    if _steer(session_id, request, seen, actor):
        session = request.session
        logging.getLogger(session.agent).warning(
            "%s plan approved by %s: session=%s item=%s",
            *(session.agent, actor.name, session.pk, session.item_id),
        )
    return find_session(session_id)


def send_message(
    *, actor: Actor, session_id: int, message: str, seen: Seen | None = None
) -> AgentSession:
    """Reply to an open session, or follow up on a finished one. Give the one that now works."""
    actor.require_member()
    message = clean_text(message, field="message", limit=limits.PROMPT, required=True)
    session = find_session(session_id)
    if session.profile.can(Capability.FOLLOW_UP_TASK) and not session.is_open:
        if seen:
            seen.require_current(session)
        return take_over(actor=actor, session=session, message=message)
    _steer(session_id, AgentRequest(kind=Kind.MESSAGE, actor=actor.name, text=message), seen, actor)
    return find_session(session_id)


def _steer(session_id: int, request: AgentRequest, seen: Seen | None, actor: Actor) -> bool:
    """Say False if it only repeats the last request."""
    with _turn(session_id):
        session = find_session(session_id)
        if _repeats(session, request, seen):
            return False
        _require_fit(session, request, seen, actor)
        # Unless they say otherwise, the sender saw what the board showed.
        if seen is None and session.is_open:
            shown = Seen.of(session)
            is_known = request.kind == Kind.APPROVAL or shown.activity_id
            seen = shown if is_known else Seen(shown.phase)
        _look_afresh(session, request, seen)
        with change():
            session = request.session = find_session(session_id)
            _require_fit(session, request, seen, actor)
            request.seen, request.before = str(tuple(seen or ())), tell.snapshot(session)
            _commit(session, request, actor)
        tell.deliver(request)
    return True


@contextmanager
def _turn(session_id: int) -> Iterator[None]:
    """One call at a time, so that the agent hears things in the order that they were said."""
    try:
        with lease(f"tell:{session_id}", wait_seconds=PATIENCE_SECONDS) as ours:
            if not ours:
                raise Conflict("The agent has yet to answer an earlier request. Try again shortly.")
            yield
    finally:
        send_stop(session_id)  # Any that has had to wait for us.


def _repeats(session: AgentSession, request: AgentRequest, seen: Seen | None) -> bool:
    last = session.requests.last()
    same = (AgentRequest.State.DELIVERED, request.kind, request.actor, request.text)
    if last is None or (last.state, last.kind, last.actor, last.text) != same:
        return False
    if seen and seen.phase not in states.WORKING:
        return last.seen == str(tuple(seen)) and seen.is_outdated(session)
    is_recent = last.created_at > request.created_at - DOUBLE_CLICK
    return is_recent and request.kind == Kind.MESSAGE and session.phase in states.WORKING


def _require_fit(
    session: AgentSession, request: AgentRequest, seen: Seen | None, actor: Actor
) -> None:
    if seen:
        seen.require_current(session)
    if request.kind == Kind.APPROVAL:
        checks.require_capability(session, Capability.APPROVE_PLAN, "approve a plan")
    elif session.is_open:
        checks.require_capability(session, Capability.REPLY, "reply while it works")
    else:
        checks.require_capability(session, Capability.FOLLOW_UP, "follow up")
    require(session, _event(request))
    checks.require_egress(session, actor)
    if session.requests.steering().owed().exists():
        raise Conflict("We are still finding out whether the last message arrived. Wait a moment.")


def _look_afresh(session: AgentSession, request: AgentRequest, seen: Seen | None) -> None:
    """The board can be a poll behind the agent, and a minute behind the forge."""
    pull = checks.require_unmerged(session)
    if pull and pull.state == PullState.CLOSED and seen and seen.phase in states.COMPLETED:
        raise Conflict("Nothing was sent: its pull request has just been closed. Look at it first.")
    if request.kind == Kind.APPROVAL:
        try:
            read_whole(session)
        except AgentError as error:
            raise AgentRefused(
                "Nothing was sent, since we could not check that this is still the plan. "
                f"{explain(session.profile, error)}"
            ) from error
    elif session.waits_on_person:
        with suppress(AgentError):  # A log that will not load must not keep an answer from it.
            read_whole(session)


def _commit(session: AgentSession, request: AgentRequest, actor: Actor) -> None:
    """Show the session as running, taking back its slot and its item if it had let them go."""
    _make_it_theirs(session, actor)
    if not AgentSession.objects.holding_a_slot().filter(pk=session.pk).exists():
        checks.require_no_rival(session)
        checks.require_slot(session.account)
        BacklogItem.objects.filter(pk=session.item_id or 0).update(
            latest_session=session, moved_by_person=False
        )
        session.update(history=False, archived=False, dismissed=False, worked=timedelta())
    request.created_at = request.due_at = timezone.now()
    request.save()
    if request.kind == Kind.APPROVAL:
        record(EventKind.APPROVED, "Approved the plan", actor=actor, session=session)
    else:
        record(EventKind.MESSAGE, request.text, actor=actor, session=session)
    move(session, _event(request))


def _event(request: AgentRequest) -> On:
    return On.APPROVE if request.kind == Kind.APPROVAL else On.MESSAGE


def _make_it_theirs(session: AgentSession, actor: Actor) -> None:
    """Whoever sets a runner's job working again makes it their task."""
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
        checks.require_runner(session.profile, actor)
        job.update(sender_id=actor.user_id)
    elif job.sender_id != actor.user_id:
        raise Conflict("No runner has taken this session yet. Send that once it has started.")
