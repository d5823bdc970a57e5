"""Handing an item to an agent. This records the session, and `send.py` sends it."""

import logging
import time

from django.utils import timezone

from backlog import limits
from backlog.connections.sources import load_source
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_branch, clean_model, clean_text
from backlog.core.line import line_up
from backlog.core.lookups import find_item, find_session
from backlog.core.refusals import AgentRefused, Refusal
from backlog.core.workers import wake
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    EventKind,
    QueueEntry,
)
from backlog.queries.queue import load_queue
from backlog.sessions import checks, linked_issue, prompts
from backlog.sessions.context import Context, context_for
from backlog.sessions.effects import follow_session
from backlog.states import Phase, Status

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
    seen_session_id: int | None = None,
) -> AgentSession:
    """Record a session for the item, and wait a moment in case the agent refuses it.

    With `queue`, it waits its turn instead of being refused for a cap or a blocker.
    With no `model`, the repository's is used. A blank one leaves the choice to the agent.
    `seen_session_id` is the item's latest as the sender saw it, or 0 for none. With that, a
    repeat of the same request gives the first one's result.
    """
    actor.require_member()
    item = find_item(item_id)
    prompt = clean_text(prompt, field="prompt", limit=limits.PROMPT)
    is_own_prompt = prompt != default_prompt(item)
    if item.status == Status.READY and not item.has_open_session and linked_issue.look(item):
        item = find_item(item_id)
    session = AgentSession(
        item=item,
        title=item.title,
        branch=clean_branch(branch) or item.branch,
        custom_prompt=prompt if is_own_prompt else "",
        require_plan_approval=require_plan_approval,
        open_pull_request=open_pull_request,
    )
    try:
        if item.latest_session and seen_session_id not in (None, item.latest_session.pk):
            raise checks.AlreadyDispatched(item.latest_session)
        _record(session, item, actor, agent=agent, model=model, queue=queue)
    except checks.AlreadyDispatched as earlier:
        first = earlier.session
        is_new = seen_session_id not in (None, first.pk)
        if is_new and _repeats(first, session, actor, agent=agent, model=model):
            return _await_answer(first)
        raise
    return send_now(session)


def _record(
    session: AgentSession,
    seen: BacklogItem,
    actor: Actor,
    *,
    agent: str | None,
    model: str | None,
    queue: bool,
) -> None:
    """Check everything, ask the agent about the branch, then check again under the lock."""
    repository = checks.require_ready(seen)
    profile = checks.choose_agent(agent, repository)
    session.account_id, session.repository = profile.name, repository
    default_model = repository.model_for(profile.name)
    session.model = default_model if model is None else clean_model(model, profile)
    if session.require_plan_approval:
        checks.require_plan_support(profile)
    try:
        checks.require_consent(repository, profile, actor)
        source = load_source(repository, profile)
        session.uses_default_branch = not session.branch
        session.branch = checks.pushed_branch(session.branch, source, profile)
        with change():
            session.item = item = find_item(seen.pk)
            checks.require_unchanged(item, seen)
            session.repository = repository = checks.require_ready(item)
            checks.require_read(item)
            checks.require_consent(repository, checks.choose_agent(profile.name, None), actor)
            if queue:
                checks.require_room_in_queue(QueueEntry.objects.count())
            else:
                checks.require_runner(profile, actor)
                checks.require_unblocked(item)
                checks.require_capacity(AgentAccount.load(profile.name))
            begin(session, actor, queue=queue)
    except Refusal as refusal:
        logging.getLogger(profile.name).info(
            "%s dispatch rejected: item=%s %s", profile.name, seen.pk, refusal
        )
        raise


def _repeats(
    first: AgentSession, wanted: AgentSession, actor: Actor, *, agent: str | None, model: str | None
) -> bool:
    """Whether all that this person has chosen is what they sent in `first`."""
    named = {"agent": agent, "branch": wanted.branch, "model": (model or "").strip()}
    same = ("custom_prompt", "require_plan_approval", "open_pull_request")
    return (
        first.sent_by == actor.name
        and all(getattr(first, name) == value for name, value in named.items() if value)
        and all(getattr(first, name) == getattr(wanted, name) for name in same)
    )


def begin(session: AgentSession, actor: Actor, *, queue: bool = False, text: str = "") -> None:
    """Inside `change()`: save a new session, which takes its item, and a slot unless it queues."""
    if queue:
        session.phase, session.queued_at = Phase.WAITING, timezone.now()
        kind, verb = EventKind.PHASE, "Queued for"
    else:
        session.phase, session.counted_at = Phase.SENDING, timezone.now()
        kind, verb = EventKind.DISPATCHED, "Dispatched to"
    session.sender, session.sent_by = actor.user, actor.name
    session.prompt = _whole_prompt(session, starting=not queue)
    session.save()
    taken: dict[str, object] = {"latest_session": session, "moved_by_person": False}
    if session.item and not (session.item.assignee_id or session.is_follow_up):
        taken["assignee"] = session.item.assignee = actor.user
    BacklogItem.objects.filter(pk=session.item_id or 0).update(**taken)
    text = text or f"{verb} {session.destination}"
    record(kind, text, actor=actor, session=session, phase=session.phase)
    if queue:
        line_up(session)
    else:
        follow_session(session)


def send_now(session: AgentSession) -> AgentSession:
    """Have a recorded session sent, and wait a moment in case the agent refuses it."""
    return _await_answer(session) if wake("send", session.agent) else session


def _await_answer(session: AgentSession) -> AgentSession:
    phases = [Phase.SENDING]
    if session.queued_at and load_queue().next_for(session.agent) == session:
        phases.append(Phase.WAITING)
    unanswered = AgentSession.objects.filter(
        pk=session.pk, phase__in=phases, note="", poll__problem=""
    )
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


def rewrite_prompt(session: AgentSession, *, starting: bool = False) -> None:
    """Bring an unsent session up to date with its item and its repository's instructions."""
    assert session.item
    prompt = _whole_prompt(session, starting=starting)
    if prompt != session.prompt and session.is_waiting:
        sent = session.events.filter(kind=EventKind.DISPATCHED, superseded_prompt="")
        sent.update(superseded_prompt=session.prompt)
    session.update(title=session.item.title, prompt=prompt)


def context_of(session: AgentSession) -> Context:
    if session.item is None or session.is_follow_up:
        return Context()
    return context_for(
        session.item, session.profile, sender_id=session.sender_id, prompt=session.custom_prompt
    )


def _whole_prompt(session: AgentSession, *, starting: bool) -> str:
    """One that waits gets its context only as it starts, when its blockers have delivered."""
    prompt = session.custom_prompt or (default_prompt(session.item) if session.item else "")
    if context := starting and context_of(session).text:
        prompt = f"{prompt}\n\n{context}"
    instructions = session.repository.instructions if session.repository else ""
    return prompts.marked(prompts.instructed(prompt, instructions), session.marker)
