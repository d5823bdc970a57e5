"""Handing an item to an agent. This records the session; the engine sends it."""

import logging
import time
from dataclasses import dataclass

from django.utils import timezone

from backlog import limits, prompts
from backlog.agents.protocol import Capability, Profile
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    EventKind,
    Repository,
    Source,
)
from backlog.operations.actors import Actor
from backlog.operations.caps import require_capacity
from backlog.operations.changes import change, record
from backlog.operations.choosing import choose_agent
from backlog.operations.cleaning import clean_branch, clean_text
from backlog.operations.consent import require_consent
from backlog.operations.errors import AgentRefused, Conflict, Invalid, Refusal
from backlog.operations.lookups import find_item, find_session
from backlog.operations.sources import load_source
from backlog.operations.transitions import follow_session
from backlog.operations.waking import wake
from backlog.queries.offers import Offers
from backlog.queries.usage import Usage, usage_of
from backlog.states import Phase, Status

REFUSAL_WAIT_SECONDS = 5


class AlreadyDispatched(Conflict):
    def __init__(self, session: AgentSession) -> None:
        super().__init__(
            f"Item {session.item_id} was already dispatched: session {session.pk} is "
            f"“{session.badge}”. Follow that session, or stop it first."
        )
        self.session = session


@dataclass(frozen=True, kw_only=True)
class Draft:
    """What a dispatch would send if nothing were changed."""

    item: BacklogItem
    profile: Profile
    branch: str
    branches: list[str]
    prompt: str
    # Why the last attempt fell short, for a retry to pass on.
    feedback: str
    has_consent: bool
    usage: Usage
    warnings: list[str]
    problem: str


def draft_dispatch(*, actor: Actor, item_id: int, agent: str | None = None) -> Draft:
    """`agent` is a preference: if it cannot be used, the draft is for one that can."""
    actor.require_member()
    item = find_item(item_id)
    offer = Offers.load().for_item(item, agent)
    profile, repository = _destination(item, offer.profile.name if offer else None)
    account = AgentAccount.load(profile.name)
    source, problem = None, ""
    try:
        source = load_source(repository, profile)
        require_capacity(account)
    except Refusal as refusal:
        problem = str(refusal)
    return Draft(
        item=item,
        profile=profile,
        branch=item.branch or (source.default_branch if source else ""),
        branches=source.branches if source else [],
        prompt=_default_prompt(item),
        feedback=_feedback(item),
        has_consent=repository.consents.filter(agent=profile.name).exists(),
        usage=usage_of(account),
        warnings=[_warning(session) for session in item.sessions.given_up()],
        problem=problem,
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
) -> AgentSession:
    """Record a session for the item, and wait a moment in case the agent refuses it."""
    actor.require_member()
    item = find_item(item_id)
    profile, repository = _destination(item, agent)
    prompt = clean_text(prompt, field="prompt", limit=limits.PROMPT) or _default_prompt(item)
    branch = clean_branch(branch) or item.branch
    if require_plan_approval and not profile.can(Capability.APPROVE_PLAN):
        raise Invalid(
            f"{profile.label} cannot wait for its plan to be approved. Dispatch without that.",
            field="require_plan_approval",
        )
    try:
        require_consent(repository, profile)
        session = AgentSession(
            account_id=profile.name,
            item=item,
            repository=repository,
            branch=_pushed_branch(branch, load_source(repository, profile), profile),
            title=item.title,
            prompt=prompt,
            require_plan_approval=require_plan_approval,
            open_pull_request=open_pull_request,
        )
        _claim(session, item, actor)
    except Refusal as refusal:
        logging.getLogger(profile.name).info(
            "%s dispatch rejected: item=%s %s", profile.name, item.pk, refusal
        )
        raise
    return send_now(session)


def send_now(session: AgentSession) -> AgentSession:
    """Have a recorded session sent, and wait a moment in case the agent refuses it."""
    return _await_answer(session) if wake("send", session.agent) else session


def enlist(session: AgentSession, text: str, actor: Actor) -> None:
    """Inside `change()`: save a new session, taking a slot and its item together."""
    require_capacity(AgentAccount.load(session.agent))
    session.prompt = prompts.marked(session.prompt, session.marker)
    session.sender, session.sent_by = actor.user, actor.name
    session.phase, session.counted_at = Phase.SENDING, timezone.now()
    session.save()
    BacklogItem.objects.filter(pk=session.item_id or 0).update(
        latest_session=session, moved_by_person=False
    )
    record(EventKind.DISPATCHED, text, actor=actor, session=session, phase=session.phase)
    follow_session(session)


def _destination(item: BacklogItem, agent: str | None) -> tuple[Profile, Repository]:
    if item.latest_session and item.latest_session.is_open:
        raise AlreadyDispatched(item.latest_session)
    if item.status != Status.READY:
        raise Conflict(
            f"Item {item.pk} is in {item.get_status_display()}. Move it to Ready to dispatch it."
        )
    if item.repository is None:
        raise Conflict("Give this item a repository first.")
    return choose_agent(agent, item.repository), item.repository


def _default_prompt(item: BacklogItem) -> str:
    return prompts.compose(
        title=item.title, description=item.description, criteria=item.acceptance_criteria
    )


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


def _pushed_branch(branch: str, source: Source | None, profile: Profile) -> str:
    branch = branch or (source.default_branch if source else "")
    if not branch:
        raise Invalid(
            "We could not learn the repository's default branch. Name a branch. "
            f"{'' if source else profile.likely_cause}".strip(),
            field="branch",
        )
    if source and source.branches and branch not in {*source.branches, source.default_branch}:
        raise Invalid(
            f"The branch “{branch}” is not on GitHub. Push it, or choose one that is.",
            field="branch",
        )
    return branch


def _claim(session: AgentSession, seen: BacklogItem, actor: Actor) -> None:
    """Check everything again under the lock."""
    with change():
        item = find_item(seen.pk)
        # Even one that has ended since: this request was racing it, not retrying it.
        if item.latest_session and item.latest_session != seen.latest_session:
            raise AlreadyDispatched(item.latest_session)
        profile, repository = _destination(item, session.agent)
        if repository != session.repository:
            raise Conflict("The item's repository has just been changed. Check it and try again.")
        require_consent(repository, profile)
        text = f"Dispatched to {profile.label} on {repository}, branch {session.branch}"
        enlist(session, text, actor)


def _await_answer(session: AgentSession) -> AgentSession:
    unanswered = AgentSession.objects.filter(
        pk=session.pk, phase=Phase.SENDING, note="", problem=""
    )
    deadline = time.monotonic() + REFUSAL_WAIT_SECONDS
    while unanswered.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    session = find_session(session.pk)
    if session.phase == Phase.FAILED and not session.remote_id:
        raise AgentRefused(session.note)
    return session
