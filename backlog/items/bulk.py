"""One action on many items. An item that refuses it is skipped, and the rest go ahead."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.core.cleaning import clean_repo
from backlog.core.lookups import find_item, find_items
from backlog.core.refusals import Conflict, Invalid, Refusal
from backlog.items.edit import update_item
from backlog.items.fields import ItemFields, clean_fields, clean_status
from backlog.items.move import move_item
from backlog.models import BacklogItem
from backlog.states import Status

# The column where each item was selected. One that has left it is skipped.
Seen = Mapping[int, str] | None

OPEN = "It is queued or under way. Cancel or stop it first."


class _AlreadySo(Exception):
    """The item needs no change, so it counts as neither done nor skipped."""


class Skipped(NamedTuple):
    item: BacklogItem
    reason: str


@dataclass(frozen=True)
class Outcome:
    done: list[BacklogItem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def by_reason(self) -> list[tuple[str, list[BacklogItem]]]:
        groups: dict[str, list[BacklogItem]] = {}
        for item, reason in self.skipped:
            groups.setdefault(reason, []).append(item)
        return list(groups.items())


def move_items(
    *, actor: Actor, item_ids: Collection[int], status: str, seen: Seen = None
) -> Outcome:
    """Put the items at the top of a column, in the order that they had."""
    actor.require_member()
    column = clean_status(status)

    def move(item: BacklogItem) -> None:
        if item.status == column:
            raise Conflict(f"It is already in {column.label}.")
        if item.has_open_session:
            raise Conflict(OPEN)
        move_item(actor=actor, item_id=item.pk, status=column)

    return _each(find_items(item_ids)[::-1], move, seen)


def label_items(
    *,
    actor: Actor,
    item_ids: Collection[int],
    add: Sequence[str] = (),
    remove: Sequence[str] = (),
    seen: Seen = None,
) -> Outcome:
    actor.require_member()
    added = clean_fields({"labels": add})["labels"]
    removed = {name.casefold() for name in remove}
    if not added and not removed:
        raise Invalid("Name a label to add, or tick one to remove.", field="labels")

    def label(item: BacklogItem) -> None:
        had = [each.name for each in item.labels.all()]
        kept = [name for name in had if name.casefold() not in removed]
        labels = {name.casefold(): name for name in (*added, *kept)}
        if kept == had and len(labels) == len(had):
            raise _AlreadySo
        update_item(actor=actor, item_id=item.pk, labels=list(labels.values()))

    return _each(find_items(item_ids), label, seen)


def set_repository(
    *, actor: Actor, item_ids: Collection[int], repo: str, seen: Seen = None
) -> Outcome:
    actor.require_member()
    name = clean_repo(repo)

    def assign(item: BacklogItem) -> None:
        if item.repository and item.repository.name == name:
            raise _AlreadySo
        if item.has_open_session:
            raise Conflict(OPEN)
        update_item(actor=actor, item_id=item.pk, repo=name)

    return _each(find_items(item_ids), assign, seen)


def set_priority(
    *, actor: Actor, item_ids: Collection[int], priority: int | str, seen: Seen = None
) -> Outcome:
    return _set(actor, item_ids, ItemFields(priority=priority), seen)


def set_assignee(
    *, actor: Actor, item_ids: Collection[int], assignee: str, seen: Seen = None
) -> Outcome:
    """A blank one is nobody."""
    return _set(actor, item_ids, ItemFields(assignee=assignee), seen)


def _set(actor: Actor, item_ids: Collection[int], fields: ItemFields, seen: Seen) -> Outcome:
    actor.require_member()
    clean_fields(fields)

    def edit(item: BacklogItem) -> None:
        if update_item(actor=actor, item_id=item.pk, **fields).version == item.version:
            raise _AlreadySo

    return _each(find_items(item_ids), edit, seen)


def _each(
    items: Sequence[BacklogItem], act: Callable[[BacklogItem], object], seen: Seen
) -> Outcome:
    outcome = Outcome()
    for item in items:
        try:
            # One change for each, so that a long selection does not keep the poller waiting.
            with change():
                now = find_item(item.pk)
                if now.status != (seen or {}).get(item.pk, item.status):
                    raise Conflict(
                        f"It has gone to {Status(now.status).label} since it was selected."
                    )
                act(now)
        except _AlreadySo:
            continue
        except Refusal as refusal:
            outcome.skipped.append(Skipped(item, str(refusal)))
        else:
            outcome.done.append(item)
    return outcome
