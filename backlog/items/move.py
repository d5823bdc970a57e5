"""Moving items between columns, and within one."""

from django.db.models import F

from backlog import limits
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_text
from backlog.core.line import follow_items
from backlog.core.lookups import find_item
from backlog.core.refusals import Conflict
from backlog.core.status import set_status, top_of
from backlog.items.fields import clean_status
from backlog.items.mentions import mention_in
from backlog.models import AgentSession, BacklogItem, EventKind
from backlog.queries.board import below
from backlog.sessions.queue import withdraw
from backlog.states import Status


def move_item(
    *, actor: Actor, item_id: int, status: str, after_id: int | None = None, seen_status: str = ""
) -> BacklogItem:
    """Put the item at the top of a column, or just below the item `after_id`.

    It is refused if it has since left `seen_status` for somewhere else.
    """
    actor.require_member()
    column = clean_status(status)
    with change():
        item = find_item(item_id)
        if seen_status and item.status not in (seen_status, column):
            raise Conflict(f"{_last_move(item)}, so it was left there.")
        if column != item.status and item.has_open_session:
            if item.sessions.waiting().exists():
                raise Conflict(f"#{item.pk} is in the queue. Cancel that, then move the item.")
            raise Conflict(f"#{item.pk} has an open session. Stop it first, then move the item.")
        if set_status(item, column, actor=actor) and column == Status.ARCHIVED:
            steps = AgentSession.objects.filter(item__parent=item)
            withdraw(steps, "its plan was archived.", actor=actor)
        item.position = top_of(column) if after_id is None else _room_below(after_id, column)
        item.save(update_fields=["position"])
        follow_items([item])
    return item


def restore_item(*, actor: Actor, item_id: int) -> BacklogItem:
    actor.require_member()
    with change():
        item = find_item(item_id)
        if item.status != Status.ARCHIVED:
            return item
        return move_item(actor=actor, item_id=item_id, status=item.previous_status)


def send_back(*, actor: Actor, item_id: int, reason: str = "") -> BacklogItem:
    """Return an item from Review to Ready. The reason becomes a note."""
    actor.require_member()
    reason = clean_text(reason, field="reason", limit=limits.NOTE)
    with change():
        item = find_item(item_id)
        if item.status != Status.REVIEW:
            raise Conflict(f"#{item.pk} is not in Review: it is in {Status(item.status).label}.")
        if reason:
            note = record(EventKind.NOTE, reason, actor=actor, item=item, for_agent=True)
            mention_in(note, actor)
        return move_item(actor=actor, item_id=item_id, status=Status.READY)


def _last_move(item: BacklogItem) -> str:
    column = Status(item.status).label
    moves = item.events.filter(kind=EventKind.MOVED).values_list("actor", flat=True)
    mover = moves.last() if item.moved_by_person else None
    return (
        f"{mover} has moved #{item.pk} to {column}" if mover else f"#{item.pk} is now in {column}"
    )


def _room_below(item_id: int, column: Status) -> float:
    items = BacklogItem.objects.filter(status=column)
    upper = items.filter(pk=item_id).values_list("position", flat=True).first()
    if upper is None:
        raise Conflict(f"#{item_id} is no longer in {column.label}. Try again.")
    rest = items.filter(below(upper, item_id))
    lower = rest.order_by("position").values_list("position", flat=True).first()
    if lower is None:
        return upper + 1
    if upper < (middle := (upper + lower) / 2) < lower:
        return middle
    # The two are tied, or the gap has been halved until no number fits in it.
    rest.update(position=F("position") + 2)
    follow_items(rest)
    return upper + 1
