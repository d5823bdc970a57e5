"""Handing an item to an agent. This records the session; the engine sends it."""

import logging
import time
from dataclasses import dataclass

from backlog import limits
from backlog.agents.protocol import Profile
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    EventKind,
)
from backlog.operations.actors import Actor
from backlog.operations.blockers import require_unblocked
from backlog.operations.caps import require_capacity
from backlog.operations.changes import change
from backlog.operations.choosing import choose_agent
from backlog.operations.cleaning import clean_branch, clean_model, clean_text
from backlog.operations.consent import require_consent
from backlog.operations.enlisting import default_prompt, enlist, enqueue
from backlog.operations.errors import AgentRefused, Blocked, CapReached, Refusal
from backlog.operations.lookups import find_item, find_session
from backlog.operations.readiness import (
    pushed_branch,
    require_plan_support,
    require_ready,
    require_unchanged,
)
from backlog.operations.runners import require_runner
from backlog.operations.sources import load_source
from backlog.operations.waking import wake
from backlog.queries.offers import Offers
from backlog.queries.queue import load_queue
from backlog.states import Phase

REFUSAL_WAIT_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class Draft:
    """What a dispatch would send if nothing were changed."""

    item: BacklogItem
    profile: Profile
    branch: str
    branches: list[str]
    model: str
    prompt: str
    # Why the last attempt fell short, for a retry to pass on.
    feedback: str
    warnings: list[str]
    problem: str
    # The problem is only that it has to wait.
    can_queue: bool


def draft_dispatch(*, actor: Actor, item_id: int, agent: str | None = None) -> Draft:
    """`agent` is a preference: if it cannot be used, the draft is for one that can."""
    actor.require_member()
    item = find_item(item_id)
    offer = Offers.load().for_item(item, agent)
    repository = require_ready(item)
    profile = choose_agent(offer.profile.name if offer else None, repository)
    account = AgentAccount.load(profile.name)
    source, problem, can_queue = None, "", False
    try:
        source = load_source(repository, profile)
        require_runner(profile, actor)
        require_unblocked(item)
        require_capacity(account)
    except Refusal as refusal:
        problem, can_queue = str(refusal), isinstance(refusal, Blocked | CapReached)
    return Draft(
        item=item,
        profile=profile,
        branch=item.branch or (source.default_branch if source else ""),
        branches=source.branches if source else [],
        model=repository.model_for(profile.name),
        prompt=default_prompt(item),
        feedback=_feedback(item),
        warnings=[_warning(session) for session in item.sessions.given_up()],
        problem=problem,
        can_queue=can_queue,
    )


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


def _feedback(item: BacklogItem) -> str:
    last = item.sessions.exclude(remote_id="").order_by("created_at").last()
    if last is None:
        return ""
    reasons, since = [last.note] if last.phase == Phase.FAILED else [], last.phase_since
    if (pull := last.pull_request) and pull.closed_at and not pull.merged_at:
        reasons.append(pull.closing_note)
        # A reviewer may have sent the item back, with a reason, before closing it.
        since = min(since, pull.opened_at)
    notes = item.events.filter(kind=EventKind.NOTE, created_at__gte=since)
    return "\n\n".join([*reasons, *notes.values_list("text", flat=True)])


def _warning(session: AgentSession) -> str:
    return (
        f"An earlier session ({session.badge}) may still be working on this item, "
        "so dispatching again could do the work twice."
    )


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
