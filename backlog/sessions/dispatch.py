"""Handing an item to an agent. This records the session, and `send.py` sends it."""

import logging
import time

from django.utils import timezone

from backlog import limits
from backlog.connections.sources import load_source
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_branch, clean_model, clean_text
from backlog.core.lookups import find_item, find_session
from backlog.core.refusals import AgentRefused, Refusal
from backlog.core.workers import wake
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    EventKind,
)
from backlog.queries.queue import load_queue
from backlog.sessions import prompts
from backlog.sessions.checks import (
    choose_agent,
    pushed_branch,
    require_capacity,
    require_consent,
    require_plan_support,
    require_ready,
    require_runner,
    require_unblocked,
    require_unchanged,
)
from backlog.sessions.lifecycle import follow_session, set_phase
from backlog.states import Phase

REFUSAL_WAIT_SECONDS = 5


def dispatch_item(
    *,
    actor: Actor,
    item_id: int,
    agent: str | None = None,
    branch: str = "",
    prompt: str = "",
    require_plan_approval: bool = False,
    open_pull_request: bool = True,
    queue: bool = False,
    model: str | None = None,
) -> AgentSession:
    """Record a session for the item, and wait a moment in case the agent refuses it.

    With `queue`, it waits its turn instead of being refused for a cap or a blocker.
    With no `model`, the repository's is used. A blank one leaves the choice to the agent.
    """
    actor.require_member()
    item = find_item(item_id)
    repository = require_ready(item)
    profile = choose_agent(agent, repository)
    prompt = clean_text(prompt, field="prompt", limit=limits.PROMPT)
    branch = clean_branch(branch) or item.branch
    model = repository.model_for(profile.name) if model is None else clean_model(model, profile)
    if require_plan_approval:
        require_plan_support(profile)
    try:
        require_consent(repository, profile, actor)
        session = AgentSession(
            account_id=profile.name,
            item=item,
            repository=repository,
            branch=pushed_branch(branch, load_source(repository, profile), profile),
            title=item.title,
            custom_prompt="" if prompt == default_prompt(item) else prompt,
            require_plan_approval=require_plan_approval,
            open_pull_request=open_pull_request,
            model=model,
        )
        _claim(session, item, actor, queue=queue)
    except Refusal as refusal:
        logging.getLogger(profile.name).info(
            "%s dispatch rejected: item=%s %s", profile.name, item.pk, refusal
        )
        raise
    return send_now(session)


def send_now(session: AgentSession) -> AgentSession:
    """Have a recorded session sent, and wait a moment in case the agent refuses it."""
    return _await_answer(session) if wake("send", session.agent) else session


def _claim(session: AgentSession, seen: BacklogItem, actor: Actor, *, queue: bool) -> None:
    """Check everything again under the lock."""
    with change():
        session.item = item = find_item(seen.pk)
        require_unchanged(item, seen)
        session.repository = repository = require_ready(item)
        profile = choose_agent(session.agent, repository)
        require_consent(repository, profile, actor)
        if queue:
            enqueue(session, actor)
        else:
            require_runner(profile, actor)
            require_unblocked(item)
            enlist(session, actor)


def _await_answer(session: AgentSession) -> AgentSession:
    phases = [Phase.SENDING]
    if session.queued_at and load_queue().next_for(session.agent) == session:
        phases.append(Phase.WAITING)
    unanswered = AgentSession.objects.filter(pk=session.pk, phase__in=phases, note="", problem="")
    deadline = time.monotonic() + REFUSAL_WAIT_SECONDS
    while unanswered.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    session = find_session(session.pk)
    if session.phase == Phase.FAILED and not session.remote_id:
        raise AgentRefused(session.note)
    return session


def default_prompt(item: BacklogItem) -> str:
    return prompts.compose(
        title=item.title,
        description=item.description,
        criteria=item.acceptance_criteria,
        issue_url=item.issue_url,
    )


def enlist(session: AgentSession, actor: Actor, *, text: str = "") -> None:
    """Save a new session, taking a slot and its item together."""
    require_capacity(AgentAccount.load(session.agent))
    session.phase, session.counted_at = Phase.SENDING, timezone.now()
    _save(session, actor, EventKind.DISPATCHED, text or f"Dispatched to {_destination(session)}")
    follow_session(session)


def enqueue(session: AgentSession, actor: Actor) -> None:
    """Save a new session that holds its item in Ready, but no slot yet."""
    session.phase, session.queued_at = Phase.WAITING, timezone.now()
    _save(session, actor, EventKind.PHASE, f"Queued for {_destination(session)}")


def promote(session: AgentSession) -> None:
    """Give a waiting session the slot that the queue has found for it."""
    rewrite_prompt(session)
    set_phase(session, Phase.SENDING, silently=True)
    text = f"Dispatched to {_destination(session)}, as queued by {session.sent_by}"
    record(EventKind.DISPATCHED, text, session=session, phase=session.phase)


def rewrite_prompt(session: AgentSession) -> None:
    """Bring a waiting session up to date with its item and its repository's instructions."""
    assert session.item
    prompt = _whole_prompt(session)
    if prompt != session.prompt:
        sent = session.events.filter(kind=EventKind.DISPATCHED, superseded_prompt="")
        sent.update(superseded_prompt=session.prompt)
    session.update(title=session.item.title, prompt=prompt)


def _save(session: AgentSession, actor: Actor, kind: EventKind, text: str) -> None:
    session.prompt = _whole_prompt(session)
    session.sender, session.sent_by = actor.user, actor.name
    session.save()
    BacklogItem.objects.filter(pk=session.item_id or 0).update(
        latest_session=session, moved_by_person=False
    )
    record(kind, text, actor=actor, session=session, phase=session.phase)


def _whole_prompt(session: AgentSession) -> str:
    prompt = session.custom_prompt or (default_prompt(session.item) if session.item else "")
    instructions = session.repository.instructions if session.repository else ""
    return prompts.marked(prompts.instructed(prompt, instructions), session.marker)


def _destination(session: AgentSession) -> str:
    branch = f"branch {session.branch}" if session.branch else "its default branch"
    return f"{session.profile.label} on {session.repository}, {branch}"
