"""Creating, editing and moving items."""

from typing import Unpack

from django.db.models import F
from django.utils.text import get_text_list

from backlog import limits
from backlog.models import BacklogItem, EventKind
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.cleaning import clean_text
from backlog.operations.errors import Conflict
from backlog.operations.item_fields import ItemFields, clean_fields, clean_status, store_fields
from backlog.operations.lookups import find_item
from backlog.operations.transitions import set_status, top_of
from backlog.operations.withdrawing import follow_edit
from backlog.queries.board import below
from backlog.queries.items import plain_fields
from backlog.states import Status

WORDING = {
    "repo": "repository",
    "acceptance_criteria": "acceptance criteria",
    "blocked_by": "blockers",
}


def create_item(
    *, actor: Actor, status: str = Status.READY, **fields: Unpack[ItemFields]
) -> BacklogItem:
    actor.require_member()
    fields.setdefault("title", "")
    cleaned, column = clean_fields(fields), clean_status(status)
    with change():
        item = BacklogItem(status=column, position=top_of(column))
        store_fields(item, cleaned)
        record(EventKind.CREATED, f"Created in {column.label}", actor=actor, item=item)
    return item


def update_item(
    *,
    actor: Actor,
    item_id: int,
    version: int | None = None,
    status: str | None = None,
    **fields: Unpack[ItemFields],
) -> BacklogItem:
    """Change the fields given. With a `version`, refuse if anyone has edited the item since."""
    actor.require_member()
    cleaned = clean_fields(fields)
    with change():
        item = find_item(item_id)
        before = plain_fields(item)
        store_fields(item, cleaned)
        changed = [name for name, value in plain_fields(item).items() if value != before[name]]
        if changed:
            _count_edit(item, changed, actor=actor, version=version)
            follow_edit(item, changed, actor=actor)
        if status is not None and status != item.status:
            return move_item(actor=actor, item_id=item_id, status=status)
    return item


def move_item(
    *, actor: Actor, item_id: int, status: str, after_id: int | None = None
) -> BacklogItem:
    """Put the item at the top of a column, or just below the item `after_id`."""
    actor.require_member()
    column = clean_status(status)
    with change():
        item = find_item(item_id)
        if column != item.status and item.has_open_session:
            if item.sessions.waiting().exists():
                raise Conflict(f"#{item.pk} is in the queue. Cancel that, then move the item.")
            raise Conflict(f"#{item.pk} has an open session. Stop it first, then move the item.")
        set_status(item, column, actor=actor)
        item.position = top_of(column) if after_id is None else _room_below(after_id, column)
        item.save(update_fields=["position"])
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
            record(EventKind.NOTE, reason, actor=actor, item=item)
        return move_item(actor=actor, item_id=item_id, status=Status.READY)


def add_note(*, actor: Actor, item_id: int, text: str) -> BacklogItem:
    actor.require_member()
    text = clean_text(text, field="text", limit=limits.NOTE, required=True)
    with change():
        item = find_item(item_id)
        record(EventKind.NOTE, text, actor=actor, item=item)
    return item


def _count_edit(
    item: BacklogItem, changed: list[str], *, actor: Actor, version: int | None
) -> None:
    if version not in (None, item.version):
        editors = item.events.filter(kind=EventKind.EDITED).values_list("actor", flat=True)
        raise Conflict(
            f"{editors.last() or 'Someone'} changed this item while you were editing it, "
            "so your changes are not saved yet. Compare the two, then save again."
        )
    item.version += 1
    item.save(update_fields=["version"])
    names = get_text_list([WORDING.get(name, name) for name in changed], "and")
    record(EventKind.EDITED, f"Edited the {names}", actor=actor, item=item)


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
    return upper + 1
