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
        follow_steps(item.parent_id)
    vars(item).update(fields)
    return True


def follow_steps(plan_id: int | None) -> None:
    """Inside `change()`: a plan is Done when its steps are, and In progress once one has begun."""
    plan = BacklogItem.objects.filter(pk=plan_id).first() if plan_id else None
    if plan is None or plan.status == Status.ARCHIVED or plan.has_open_session:
        return
    statuses = set(plan.steps.wanted().values_list("status", flat=True).distinct())
    if statuses and statuses <= {Status.DONE, Status.ARCHIVED}:
        if set_status(plan, Status.DONE):
            record(EventKind.MOVED, "Done, since all of its steps are", item=plan)
    elif statuses - {Status.IDEA, Status.READY}:
        if not (plan.moved_by_person and plan.status in (Status.REVIEW, Status.DONE)):
            set_status(plan, Status.IN_PROGRESS)
    elif plan.status in (Status.IN_PROGRESS, Status.DONE) and not plan.moved_by_person:
        set_status(plan, Status.READY)


def _describe_move(previous: Status, status: Status) -> str:
    if status == Status.ARCHIVED:
        return "Archived"
    if previous == Status.ARCHIVED:
        return f"Restored to {status.label}"
    return f"Moved from {previous.label} to {status.label}"
