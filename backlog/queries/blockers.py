"""Which items wait for which."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.utils.text import get_text_list

from backlog.models import BacklogItem
from backlog.states import Status

NAMED = 5


def links(*conditions: Q) -> defaultdict[int, list[int]]:
    """Each item's blockers, by id."""
    rows = BacklogItem.blocked_by.through.objects.filter(*conditions).order_by("to_backlogitem_id")
    blockers_of = defaultdict(list)
    for item_id, blocker_id in rows.values_list("from_backlogitem", "to_backlogitem"):
        blockers_of[item_id].append(blocker_id)
    return blockers_of


def left_behind(item_ids: Sequence[int]) -> list[int]:
    """Blockers of these items that would stay idle if these alone were queued."""
    blockers = BacklogItem.objects.idle().filter(blocks__in=item_ids).exclude(pk__in=item_ids)
    return sorted(set(blockers.values_list("pk", flat=True)))


def waiting_behind(item_ids: Collection[int], *, most: int) -> dict[int, int]:
    """How many items that are still to do wait for each, directly or through others."""
    to_do = Q(from_backlogitem__status__in=(Status.IDEA, Status.READY))
    rows = BacklogItem.blocked_by.through.objects.filter(to_do)
    if not rows.filter(to_backlogitem__in=item_ids).exists():
        return {}
    dependants = defaultdict(list)
    for item_id, blocker_id in rows.values_list("from_backlogitem", "to_backlogitem"):
        dependants[blocker_id].append(item_id)
    counts = {}
    for item_id in item_ids:
        reached, frontier = set[int](), [item_id]
        while frontier and len(reached) < most:
            fresh = set(dependants[frontier.pop()]) - reached
            reached |= fresh
            frontier += fresh
        counts[item_id] = min(len(reached), most)
    return counts


def released_by(item: BacklogItem) -> list[BacklogItem]:
    """Those still to do for which this is the last unfinished blocker."""
    others = BacklogItem.objects.unfinished().exclude(pk=item.pk).filter(blocks=OuterRef("pk"))
    waiting = item.blocks.filter(status__in=(Status.IDEA, Status.READY)).exclude(Exists(others))
    return list(waiting.select_related("latest_session").order_by("pk"))


def stranded_items() -> QuerySet[Any]:
    """Items still to do that wait for one which never will be, with `since` when."""
    abandoned = BacklogItem.objects.abandoned()
    first = abandoned.filter(blocks=OuterRef("pk")).order_by("moved_at").values("moved_at")[:1]
    # From the blockers, since a long queue may have a link for every item in it.
    dependants = BacklogItem.blocked_by.through.objects.filter(to_backlogitem__in=abandoned)
    # Excluded rather than chosen, or SQLite would walk through Idea and Ready to find these few.
    past_ready = [status for status in Status if status not in (Status.IDEA, Status.READY)]
    items = BacklogItem.objects.filter(pk__in=dependants.values("from_backlogitem"))
    return items.exclude(status__in=past_ready).annotate(since=Subquery(first))


def blocker_in(items: QuerySet[BacklogItem]) -> Q:
    """A condition for `links`. With IN, SQLite would read every one of `items` first."""
    return Q(Exists(items.filter(pk=OuterRef("to_backlogitem"))))


def numbered(ids: Sequence[int]) -> str:
    """Such as "#3, #7 and #12"."""
    names = [f"#{pk}" for pk in ids[:NAMED]]
    if rest := len(ids) - len(names):
        names.append(f"{rest} more")
    return str(get_text_list(list(names), "and"))
