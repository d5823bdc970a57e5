"""Items that must be done before another can start, or before a plan is."""

from collections import deque
from collections.abc import Sequence

from backlog import limits
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.line import follow_items
from backlog.core.lookups import find_item
from backlog.core.refusals import Invalid
from backlog.core.status import follow_steps
from backlog.models import BacklogItem, EventKind
from backlog.queries.blockers import links, numbered

CYCLE_SHOWN = 8


def clean_blockers(ids: Sequence[int]) -> list[int]:
    unique = sorted(set(ids))
    if len(unique) > limits.BLOCKERS_COUNT:
        raise Invalid(
            f"There are {len(unique):,} blockers; the limit is {limits.BLOCKERS_COUNT}.",
            field="blocked_by",
        )
    if not all(0 < pk <= limits.LARGEST_ID for pk in unique):
        raise Invalid("Give each blocker as the number of an item.", field="blocked_by")
    return unique


def store_blockers(item: BacklogItem, ids: list[int]) -> None:
    """Inside `change()`, so that two edits cannot each add half of a cycle."""
    known = set(BacklogItem.objects.filter(pk__in=ids).values_list("pk", flat=True))
    if unknown := [pk for pk in ids if pk not in known]:
        raise Invalid(f"There is no item {unknown[0]}.", field="blocked_by")
    if item.pk in known:
        raise Invalid("An item cannot block itself.", field="blocked_by")
    if ids and (item.parent_id or item.blocks.exists()):
        _refuse_cycle(item.pk, ids, field="blocked_by")
    item.blocked_by.set(ids)


def store_parent(item: BacklogItem, parent_id: int | None) -> None:
    """Inside `change()`, once the item is saved. A plan waits for its steps as for blockers."""
    earlier = item.parent_id
    if parent_id == earlier:
        return
    if parent_id:
        parent = BacklogItem.objects.filter(pk=parent_id).first()
        if parent is None:
            raise Invalid(f"There is no item {parent_id}.", field="parent_id")
        if parent.pk == item.pk:
            raise Invalid("An item cannot be a step of itself.", field="parent_id")
        if parent.has_open_session:
            raise Invalid(
                f"#{parent_id} is queued or under way. Cancel or stop that before it gets steps.",
                field="parent_id",
            )
        if item.blocked_by.exists() or item.steps.exists():
            _refuse_cycle(parent_id, [item.pk], field="parent_id")
    item.parent_id = parent_id
    item.save(update_fields=["parent"])
    follow_steps(earlier)
    follow_steps(parent_id)


def clean_parent(value: int | None) -> int | None:
    if value and not 0 < value <= limits.LARGEST_ID:
        raise Invalid("Give the plan as the number of an item.", field="parent_id")
    return value or None


def _refuse_cycle(item_id: int, waits_for: list[int], *, field: str) -> None:
    if cycle := _cycle(item_id, waits_for):
        steps = [f"#{pk}" for pk in cycle]
        if len(steps) > CYCLE_SHOWN:
            steps[CYCLE_SHOWN - 2 : -1] = ["…"]
        raise Invalid(
            f"That would make a cycle, in which each item waits for the next: {' → '.join(steps)}.",
            field=field,
        )


def release(*, actor: Actor, item_id: int) -> BacklogItem:
    """Let an item go ahead without the blockers that were archived unfinished."""
    actor.require_member()
    with change():
        item = find_item(item_id)
        if ids := list(item.blocked_by.abandoned().order_by("pk").values_list("pk", flat=True)):
            item.blocked_by.remove(*ids)
            follow_items([item])
            item.version += 1
            item.save(update_fields=["version"])
            record(EventKind.EDITED, f"Released from {numbered(ids)}", actor=actor, item=item)
    return item


def _cycle(item_id: int, blockers: list[int]) -> list[int]:
    """The shortest way from the item back to itself through these blockers, if there is one."""
    blockers_of = links()
    for step, plan in BacklogItem.objects.exclude(parent=None).values_list("pk", "parent"):
        blockers_of[plan].append(step)
    reached_from = dict.fromkeys(blockers, item_id)
    frontier = deque(blockers)
    while frontier and item_id not in reached_from:
        current = frontier.popleft()
        for blocker in blockers_of[current]:
            if blocker not in reached_from:
                reached_from[blocker] = current
                frontier.append(blocker)
    if item_id not in reached_from:
        return []
    way_back = [item_id, reached_from[item_id]]
    while way_back[-1] != item_id:
        way_back.append(reached_from[way_back[-1]])
    return way_back[::-1]
