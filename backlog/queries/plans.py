"""A plan's steps: their order, how far they have got, and what is in the way."""

from collections.abc import Collection
from dataclasses import dataclass
from graphlib import TopologicalSorter
from hashlib import sha256
from typing import NamedTuple

from django.db.models import Count, Q, Sum

from backlog import limits
from backlog.models import AgentSession, BacklogItem
from backlog.queries.blockers import blocker_in, links, numbered
from backlog.queries.queue import Wait, load_queue
from backlog.states import CUT_SHORT, Phase, Status


class Progress(NamedTuple):
    done: int
    total: int


@dataclass(frozen=True, kw_only=True)
class Step:
    item: BacklogItem
    # The other steps that it comes after, and how many come before it in the longest such chain.
    after: list[int]
    depth: int
    obstacle: str
    # A person has to act before it can go on.
    needs_person: bool


@dataclass(frozen=True, kw_only=True)
class Plan:
    steps: list[Step]
    progress: Progress
    # Over the sessions that say. `uncosted` is how many do not.
    cost_usd: float | None
    uncosted: int
    # The steps that nothing will start by itself.
    idle: list[int]

    @property
    def seal(self) -> str:
        """It changes with which steps are idle, and with any edit to one."""
        versions = [(each.item.pk, each.item.version) for each in self.steps]
        return sha256(f"{self.idle}{versions}".encode()).hexdigest()[:16]

    @property
    def unlisted(self) -> int:
        return self.progress.total - len(self.steps)

    @property
    def in_the_way(self) -> list[Step]:
        return [step for step in self.steps if step.needs_person]


def progress_of(plan_ids: Collection[int]) -> dict[int, Progress]:
    """For those of these items that have steps."""
    finished = Q(status__in=(Status.DONE, Status.ARCHIVED))
    rows = BacklogItem.objects.wanted().filter(parent__in=plan_ids).values_list("parent")
    counts = rows.annotate(done=Count("pk", filter=finished), total=Count("pk"))
    return {plan: Progress(done, total) for plan, done, total in counts}


def plan_of(item: BacklogItem) -> Plan | None:
    if (progress := progress_of([item.pk]).get(item.pk)) is None:
        return None
    related = ("repository", "assignee", "latest_session__account", "latest_session__pull_request")
    steps = item.steps.wanted().select_related(*related).order_by("pk")[: limits.STEPS_COUNT]
    items = {step.pk: step for step in steps}
    ours = Q(from_backlogitem__in=list(items))
    among = links(ours, Q(to_backlogitem__in=list(items)))
    after = {pk: among[pk] for pk in items}
    unfinished = links(ours, blocker_in(BacklogItem.objects.unfinished()))
    depths: dict[int, int] = {}
    for pk in TopologicalSorter(after).static_order():
        depths[pk] = max((depths[earlier] + 1 for earlier in after[pk]), default=0)
    waits, nested, listed = load_queue(list(items)).by_item, progress_of(items), []
    for pk in sorted(items, key=lambda pk: (depths[pk], pk)):
        outside = [blocker for blocker in unfinished[pk] if blocker not in items]
        obstacle, needs_person = _obstacle(items[pk], waits.get(pk), outside)
        step = Step(
            item=items[pk],
            after=after[pk],
            depth=depths[pk],
            obstacle=obstacle,
            needs_person=needs_person,
        )
        listed.append(step)
    sent = AgentSession.objects.filter(Q(item__parent=item) | Q(item=item)).exclude(remote_id="")
    spent = sent.aggregate(cost=Sum("cost_usd"), uncosted=Count("pk", filter=Q(cost_usd=None)))
    idle = item.steps.idle().filter(pk__in=items).exclude(pk__in=nested).order_by("pk")
    return Plan(
        steps=listed,
        progress=progress,
        cost_usd=spent["cost"],
        uncosted=spent["uncosted"],
        idle=list(idle.values_list("pk", flat=True)),
    )


def _obstacle(item: BacklogItem, wait: Wait | None, outside: list[int]) -> tuple[str, bool]:
    """With whether it is one for a person."""
    session = item.latest_session
    pull = session.pull_request if session else None
    if item.status in (Status.DONE, Status.ARCHIVED):
        return "", False
    if session and session.waits_on_person:
        return f"{Phase(session.phase).label}.", True
    if item.status == Status.REVIEW:
        if pull and pull.news_owed_at:
            return "Its checks are awaited.", False
        return (
            "Its pull request needs a fix." if pull and pull.is_red else "It awaits review.",
            True,
        )
    if outside:
        return f"Blocked by {numbered(outside)}, outside this plan.", True
    if wait:
        return wait.text, False
    if session and session.phase in (*CUT_SHORT, Phase.CLOSED) and item.status == Status.READY:
        return f"Its last attempt ended as “{Phase(session.phase).label}”.", True
    return ("", False) if item.repository else ("It has no repository.", True)
