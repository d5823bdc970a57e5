"""What the dispatch dialog offers before anything is changed."""

from dataclasses import dataclass

from backlog.agents.protocol import Profile
from backlog.connections.sources import load_source
from backlog.core.actors import Actor
from backlog.core.lookups import find_item
from backlog.core.refusals import Blocked, CapReached, Refusal
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    EventKind,
)
from backlog.queries.offers import Offers
from backlog.sessions.checks import (
    choose_agent,
    require_capacity,
    require_ready,
    require_runner,
    require_unblocked,
)
from backlog.sessions.dispatch import default_prompt
from backlog.states import Phase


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
