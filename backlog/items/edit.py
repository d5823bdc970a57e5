"""Creating and editing items."""

from typing import Any, Unpack

from django.utils.text import get_text_list

from backlog import limits
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_text
from backlog.core.lookups import find_item
from backlog.core.refusals import Conflict, Missing
from backlog.core.status import top_of
from backlog.items.fields import (
    FIELDS,
    ItemFields,
    clean_fields,
    clean_status,
    plain_fields,
    store_fields,
)
from backlog.items.mentions import mention_in
from backlog.items.move import move_item
from backlog.models import BacklogItem, EventKind
from backlog.sessions.queue import follow_edit
from backlog.states import Status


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
            _count_edit(
                item, {name: before[name] for name in changed}, actor=actor, version=version
            )
            follow_edit(item, changed, actor=actor)
        if status is not None and status != item.status:
            return move_item(actor=actor, item_id=item_id, status=status)
    return item


def add_note(*, actor: Actor, item_id: int, text: str, for_agent: bool = True) -> BacklogItem:
    """Each @name in it reaches that person's inbox."""
    actor.require_member()
    text = clean_text(text, field="text", limit=limits.NOTE, required=True)
    with change():
        item = find_item(item_id)
        mention_in(record(EventKind.NOTE, text, actor=actor, item=item, for_agent=for_agent), actor)
    return item


def set_note_for_agent(*, actor: Actor, item_id: int, note_id: int, for_agent: bool) -> None:
    """It holds for the next prompt. What has been sent cannot be taken back."""
    actor.require_member()
    with change():
        notes = find_item(item_id).events.filter(pk=note_id, kind=EventKind.NOTE)
        if not notes.update(for_agent=for_agent):
            raise Missing("This item has no such note.")


def _count_edit(
    item: BacklogItem, earlier: dict[str, Any], *, actor: Actor, version: int | None
) -> None:
    if version not in (None, item.version):
        editors = item.events.filter(kind=EventKind.EDITED).values_list("actor", flat=True)
        raise Conflict(
            f"{editors.last() or 'Someone'} changed this item while you were editing it, "
            "so your changes are not saved yet. Compare the two, then save again."
        )
    item.version += 1
    item.save(update_fields=["version"])
    names = get_text_list([FIELDS[name].wording for name in earlier], "and")
    replaced = {
        FIELDS[name].wording: text if isinstance(text, str) else "\n".join(text)
        for name, text in earlier.items()
        if FIELDS[name].is_prose
    }
    record(EventKind.EDITED, f"Edited the {names}", actor=actor, item=item, replaced=replaced)
