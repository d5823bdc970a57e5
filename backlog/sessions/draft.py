"""What the dispatch dialog offers before anything is changed."""

from contextlib import suppress
from dataclasses import dataclass, replace

from django.db.models import QuerySet

from backlog.agents.protocol import Capability, Profile
from backlog.connections.sources import load_source
from backlog.core.actors import Actor
from backlog.core.lookups import find_item
from backlog.core.refusals import AgentRefused, Blocked, CapReached, Refusal
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    Event,
    EventKind,
    Origin,
)
from backlog.queries.offers import Offers
from backlog.sessions import linked_issue, prompts
from backlog.sessions.checks import (
    choose_agent,
    require_capacity,
    require_ready,
    require_runner,
    require_unblocked,
)
from backlog.sessions.dispatch import default_prompt
from backlog.states import Phase

OLDER_PROMPT = "This is the prompt that was written last time. The item has been edited since."


@dataclass(frozen=True, kw_only=True)
class Draft:
    """What a dispatch would send if nothing were changed."""

    item: BacklogItem
    profile: Profile
    branch: str
    # The item's own, or else the repository's default.
    usual_branch: str = ""
    branches: list[str]
    model: str = ""
    prompt: str
    require_plan_approval: bool = False
    open_pull_request: bool = True
    # Why the last attempt fell short, for a retry to pass on.
    feedback: str
    warnings: list[str]
    problem: str
    # The problem is only that it has to wait.
    can_queue: bool


def draft_dispatch(
    *, actor: Actor, item_id: int, agent: str | None = None, retry: bool = False
) -> Draft:
    """`agent` is a preference: if it cannot be used, the draft is for one that can.

    A `retry` starts from what was chosen last time, and says why that fell short.
    """
    actor.require_member()
    item = find_item(item_id)
    with suppress(AgentRefused):  # The dispatch itself will try again, and say so.
        if not item.has_open_session and linked_issue.look(item):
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
    branch = item.branch or (source.default_branch if source else "")
    draft = Draft(
        item=item,
        profile=profile,
        branch=branch,
        usual_branch=branch,
        branches=source.branches if source else [],
        model=repository.model_for(profile.name),
        prompt=default_prompt(item),
        feedback=_feedback(item),
        warnings=warnings_about(item),
        problem=problem,
        can_queue=can_queue,
    )
    return _as_before(draft) if retry else draft


def _as_before(draft: Draft) -> Draft:
    item = draft.item
    ours = item.sessions.filter(origin=Origin.HERE, is_follow_up=False, repository=item.repository)
    attempts = list(ours.order_by("-created_at", "-pk"))
    if last := next(iter(attempts), None):
        # An agent that has no plans gave no choice.
        asked = next((each for each in attempts if each.profile.can(Capability.APPROVE_PLAN)), None)
        edits = item.events.filter(kind=EventKind.EDITED, created_at__gt=last.created_at)
        draft = replace(
            draft,
            branch=last.branch if _keeps_branch(draft, last, edits) else draft.branch,
            model=last.model if last.agent == draft.profile.name else draft.model,
            prompt=last.custom_prompt or draft.prompt,
            require_plan_approval=bool(asked and asked.require_plan_approval),
            open_pull_request=last.open_pull_request,
            warnings=draft.warnings + ([OLDER_PROMPT] if last.custom_prompt and edits else []),
        )
    section = prompts.feedback_section(draft.feedback)
    if draft.feedback and section not in draft.prompt:
        return replace(draft, prompt=f"{draft.prompt.rstrip()}\n\n{section}")
    return draft


def _keeps_branch(draft: Draft, last: AgentSession, edits: QuerySet[Event]) -> bool:
    """Unless nobody chose it, it has gone, or the item has since been given another."""
    exists = not draft.branches or last.branch in draft.branches
    is_overruled = bool(draft.item.branch) and edits.filter(text__contains="branch").exists()
    return exists and not last.uses_default_branch and not is_overruled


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
    notes = notes.exclude(for_agent=False)
    return "\n\n".join([*reasons, *notes.values_list("text", flat=True)])


def warnings_about(item: BacklogItem) -> list[str]:
    """What a new session on this item might repeat."""
    warnings = [_still_working(each) for each in item.sessions.given_up().select_related("account")]
    pulls = [
        pull for each in item.sessions.exclude(pull_request=None) for pull in each.pull_requests
    ]
    still_open = dict.fromkeys(pull for pull in pulls if pull.is_open)
    if hasattr(item, "issue") and item.issue.differs:
        warnings.append("Its issue has changed, and the item's own edited text is what is sent.")
    return warnings + [f"{pull} for this item is still open: {pull.url}" for pull in still_open]


def warnings_beside(session: AgentSession) -> list[str]:
    """What a follow-up on this session might collide with."""
    others = AgentSession.objects.given_up().filter(still_alive=True).exclude(pk=session.pk)
    return [_still_working(each) for each in others.filter(item=session.item_id or 0)]


def _still_working(session: AgentSession) -> str:
    verb = "is still" if session.still_alive else "may still be"
    return (
        f"An earlier session ({session.badge}) {verb} working on this item, so the work could be "
        f"done twice. {session.url}"
    ).strip()
