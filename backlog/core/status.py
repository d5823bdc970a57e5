"""The one function that changes an item's status."""

from django.db.models import Max, Min
from django.utils import timezone

from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.line import follow_items
from backlog.models import BacklogItem, EventKind
from backlog.states import Status


def top_of(status: str) -> float:
    top = BacklogItem.objects.filter(status=status).aggregate(top=Min("position"))["top"]
    return float(top or 0) - 1


def bottom_of(status: str) -> float:
    bottom = BacklogItem.objects.filter(status=status).aggregate(bottom=Max("position"))["bottom"]
    return float(bottom or 0) + 1


def set_status(
    item: BacklogItem, status: Status, *, actor: Actor | None = None, last: bool = False
) -> bool:
    """Put the item first or `last` in another column, unless it has moved since it was loaded.

    Without an actor the item is following its session, whose own Event tells the story.
    """
    if item.status == status:
        return False
    previous = Status(item.status)
    with change():
        fields = {
            "status": status,
            "previous_status": previous,
            "position": bottom_of(status) if last else top_of(status),
            "moved_by_person": actor is not None,
            "moved_at": timezone.now(),
        }
        if not BacklogItem.objects.filter(pk=item.pk, status=previous).update(**fields):
            return False
        if {previous, status} & {Status.DONE, Status.ARCHIVED}:
            follow_items(item.blocks.all())
        if actor:
            record(EventKind.MOVED, _describe_move(previous, status), actor=actor, item=item)
    vars(item).update(fields)
    return True


def _describe_move(previous: Status, status: Status) -> str:
    if status == Status.ARCHIVED:
        return "Archived"
    if previous == Status.ARCHIVED:
        return f"Restored to {status.label}"
    return f"Moved from {previous.label} to {status.label}"
