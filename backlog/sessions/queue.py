"""Putting work in the queue, pausing it, and taking work out again."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from django.utils import timezone

from backlog.agents.protocol import Profile
from backlog.connections.sources import load_source
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_agent
from backlog.core.line import follow_items
from backlog.core.lookups import find_item, find_session
from backlog.core.refusals import Conflict, ConsentRequired, Invalid, Refusal
from backlog.core.status import set_status
from backlog.core.workers import wake
from backlog.models import (
    AgentSession,
    BacklogItem,
    EventKind,
    Installation,
    QueueEntry,
    Repository,
    Source,
    User,
)
from backlog.models.sessions import SessionQuerySet
from backlog.sessions.checks import (
    AlreadyDispatched,
    NoAgentNamed,
    choose_agent,
    has_consent,
    pushed_branch,
    require_consent,
    require_plan_support,
    require_read,
    require_room_in_queue,
    require_sendable,
    require_unchanged,
)
from backlog.sessions.dispatch import begin, rewrite_prompt
from backlog.sessions.stop import call_off, stop_session
from backlog.states import Status

# So many to a change, so that a long queue never holds the write lock for long.
BATCH = 50

Clearance = tuple[Profile, Source | None]


@dataclass(frozen=True)
class Need:
    """Consent that so many of the items lack. With none, it is for the text of their plan."""

    repository: Repository
    profile: Profile
    count: int


@dataclass(frozen=True)
class Queued:
    sessions: list[AgentSession] = field(default_factory=list)
    # Why, by item id.
    skipped: dict[int, str] = field(default_factory=dict)


def missing_consent(
    *, actor: Actor, item_ids: Iterable[int], agent: str | None = None
) -> list[Need]:
    actor.require_member()
    groups, _ = _by_repository(item_ids)
    counts: Counter[tuple[Repository, str]] = Counter()
    profiles = {}
    for repository, items in groups.items():
        with suppress(Refusal):  # Consent would not help these.
            profile = choose_agent(agent, repository)
            profiles[profile.name] = profile
            counts[repository, profile.name] += len(items)
            for plan in {item.parent for item in items}:
                if plan and plan.repository:
                    counts[plan.repository, profile.name] += 0
    needs = [
        Need(repository, profiles[name], count)
        for (repository, name), count in counts.items()
        if not has_consent(repository.name, profiles[name], actor)
    ]
    return sorted(needs, key=lambda need: need.repository.name.lower())


def queue_items(
    *,
    actor: Actor,
    item_ids: Iterable[int],
    agent: str | None = None,
    require_plan_approval: bool = False,
    open_pull_request: bool = True,
) -> Queued:
    """Queue all that can be, asking the agent once about each repository. Ideas become ready."""
    actor.require_member()
    groups, skipped = _by_repository(item_ids)
    cleared: list[tuple[BacklogItem, Profile, Source | None]] = []
    for repository, items in groups.items():
        try:
            clearance = clear(actor, repository, agent, require_plan_approval=require_plan_approval)
        except Refusal as refusal:
            skipped |= {item.pk: _why(refusal, actor) for item in items}
        else:
            cleared += [(item, *clearance) for item in items]
    queued = join(
        actor,
        cleared,
        require_plan_approval=require_plan_approval,
        open_pull_request=open_pull_request,
    )
    queued.skipped.update(skipped)
    wake_senders(session.agent for session in queued.sessions)
    return queued


def clear(
    actor: Actor, repository: Repository, agent: str | None, *, require_plan_approval: bool = False
) -> Clearance:
    """What has to be checked once for a repository. It asks the agent."""
    profile = choose_agent(agent, repository)
    if require_plan_approval:
        require_plan_support(profile)
    require_consent(repository, profile, actor)
    return profile, load_source(repository, profile)


def join(
    actor: Actor,
    cleared: Sequence[tuple[BacklogItem, Profile, Source | None]],
    *,
    require_plan_approval: bool = False,
    open_pull_request: bool = True,
) -> Queued:
    """Follow it with `wake_senders`, once any change around it has been committed."""
    queued = Queued()
    # One change, so that the queue starts with the most pressing and not with the first to join.
    with change():
        current = _load(seen.pk for seen, _, _ in cleared)
        check_consent, length = cache(require_consent), QueueEntry.objects.count()
        for seen, profile, source in sorted(cleared, key=lambda c: (c[0].position, c[0].pk)):
            item = current[seen.pk]
            try:
                require_unchanged(item, seen)
                repository = _require_queueable(item)
                require_read(item)
                check_consent(repository, profile, actor)
                branch = pushed_branch(item.branch, source, profile)
                require_room_in_queue(length + len(queued.sessions))
            except Refusal as refusal:
                queued.skipped[seen.pk] = _why(refusal, actor)
                continue
            # An idea must not overtake what was ready, or queued, before it.
            set_status(item, Status.READY, actor=actor, last=True)
            session = AgentSession(
                account_id=profile.name,
                item=item,
                repository=repository,
                branch=branch,
                uses_default_branch=not item.branch,
                title=item.title,
                model=repository.model_for(profile.name),
                require_plan_approval=require_plan_approval,
                open_pull_request=open_pull_request,
            )
            begin(session, actor, queue=True)
            queued.sessions.append(session)
    return queued


def wake_senders(agents: Iterable[str]) -> None:
    for name in set(agents):
        wake("send", name)


def set_paused(*, actor: Actor, paused: bool) -> None:
    """A paused queue starts nothing. Running sessions and direct dispatches carry on."""
    actor.require_member()
    with change():
        changed = Installation.objects.filter(queue_paused_at__isnull=paused).update(
            queue_paused_at=timezone.now() if paused else None,
            queue_paused_by=actor.name if paused else "",
        )
        if changed:
            text = f"{'Paused' if paused else 'Resumed'} the queue"
            record(EventKind.SETTINGS, text, actor=actor)


def _why(refusal: Refusal, actor: Actor) -> str:
    """In the terms of the selection's dialog, where there are no arguments or URLs to give."""
    match refusal:
        case NoAgentNamed():
            return "Its repository has no default agent. Queue it again and choose one."
        case ConsentRequired(repo=repo, agent=agent):
            may_consent = actor.role.may_consent
            step = "Queue it again and tick the box" if may_consent else "An admin can give it"
            return f"There is no consent for {repo} to go to {clean_agent(agent).label}. {step}."
        case AlreadyDispatched():
            return "Someone has just dispatched or queued it."
    return str(refusal)


def _by_repository(
    item_ids: Iterable[int],
) -> tuple[dict[Repository, list[BacklogItem]], dict[int, str]]:
    """The items that could be queued, and why each of the rest cannot."""
    groups: dict[Repository, list[BacklogItem]] = {}
    skipped, ids = {}, list(dict.fromkeys(item_ids))
    found = _load(ids)
    for item_id in ids:
        try:
            item = found.get(item_id) or find_item(item_id)
            repository = _require_queueable(item)
        except Refusal as refusal:
            skipped[item_id] = str(refusal)
        else:
            groups.setdefault(repository, []).append(item)
    return groups, skipped


def _load(item_ids: Iterable[int]) -> dict[int, BacklogItem]:
    related = ("repository", "latest_session", "parent__issue", "issue")
    items = BacklogItem.objects.select_related(*related).prefetch_related("steps")
    return items.in_bulk([*item_ids])


def _require_queueable(item: BacklogItem) -> Repository:
    if item.latest_session and item.latest_session.is_waiting:
        raise Conflict("It is already in the queue.")
    if item.has_open_session:
        raise Conflict("It is already under way.")
    if item.status not in (Status.IDEA, Status.READY):
        raise Conflict(f"It is in {item.get_status_display()}. Move it to Ready to queue it.")
    require_sendable(item)
    if item.repository is None:
        raise Conflict("Give this item a repository first.")
    return item.repository


def cancel_item(*, actor: Actor, item_id: int) -> BacklogItem:
    actor.require_member()
    with change():
        item = find_item(item_id)
        if session := item.sessions.waiting().first():
            stop_session(actor=actor, session_id=session.pk)
        elif item.has_open_session:
            raise Conflict(f"#{item.pk} has already started. To end it, choose Stop on its page.")
        else:
            raise Conflict(f"#{item.pk} is not in the queue.")
    return item


def cancel_all(*, actor: Actor) -> None:
    actor.require_member()
    waiting = AgentSession.objects.waiting().select_related("item", "repository", "account")
    ids = list(waiting.values_list("pk", flat=True))
    for start in range(0, len(ids), BATCH):
        with change():
            for session in waiting.filter(pk__in=ids[start : start + BATCH]):
                call_off(session, actor=actor)


def withdraw(sessions: SessionQuerySet, because: str, *, actor: Actor | None = None) -> int:
    """Tell how many were waiting."""
    waiting = list(sessions.waiting())
    for session in waiting:
        call_off(session, because=f"Taken out of the queue: {because}", actor=actor)
    return len(waiting)


def withdraw_queued_by(user: User, *, actor: Actor) -> int:
    sessions = AgentSession.objects.filter(sender=user)
    return withdraw(sessions, f"{user} may no longer dispatch.", actor=actor)


def follow_edit(item: BacklogItem, changed: Collection[str], *, actor: Actor) -> None:
    """A queued item goes out as it now stands, or not at all."""
    waiting = AgentSession.objects.waiting().filter(item=item)
    if (found := waiting.first()) is None:
        return
    if "repo" in changed and found.repository_id != item.repository_id:
        withdraw(waiting, "its repository was changed.", actor=actor)
        return
    follow_items([item])
    session = find_session(found.pk)
    rewrite_prompt(session)
    if "branch" in changed:
        source = Source.objects.filter(repository=item.repository, agent=session.agent).first()
        try:
            branch = pushed_branch(item.branch, source, session.profile)
            session.update(branch=branch, uses_default_branch=not item.branch)
        except Invalid:
            withdraw(waiting, "its new branch is not one that we know of.", actor=actor)
