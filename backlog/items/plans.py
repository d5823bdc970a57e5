"""Making a whole plan at once: its item, its steps and their order, or none of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from django.conf import settings

from backlog import limits
from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.core.lookups import find_item
from backlog.core.refusals import Conflict, ConsentRequired, Invalid, Refusal
from backlog.core.status import top_of
from backlog.items.edit import create_item
from backlog.items.fields import ItemFields, clean_fields
from backlog.items.once import once, repeated
from backlog.models import BacklogItem, Repository
from backlog.sessions import queue as the_queue
from backlog.states import Status


@dataclass(frozen=True, kw_only=True)
class Step:
    key: str
    fields: ItemFields
    # Other steps' keys.
    after: Sequence[str] = ()
    status: str = Status.READY


def create_plan(
    *,
    actor: Actor,
    steps: Sequence[Step],
    title: str = "",
    description: str = "",
    item_id: int | None = None,
    request_id: str = "",
    queue: bool = False,
    agent: str | None = None,
) -> BacklogItem:
    """With `item_id`, that item becomes the plan, and keeps its own title and description."""
    actor.require_member()
    if first := repeated(actor, "plan", request_id):
        return first
    cleaned = _clean(steps)
    # The agents are asked first, since nothing may be asked of them under the lock.
    names = [fields.get("repo", "") for fields in cleaned] if queue else []
    cleared = {name.lower(): _clear(actor, name, agent) for name in dict.fromkeys(names)}

    def create() -> BacklogItem:
        plan = _adopt(item_id) if item_id else _new(actor, title, description)
        items = _add_steps(actor, plan, steps)
        if queue:
            joining = [(item, *cleared[str(item.repository).lower()]) for item in items]
            for why in the_queue.join(actor, joining).skipped.values():
                raise Conflict(f"Nothing was made, since a step could not be queued. {why}")
        return find_item(plan.pk)

    with change():
        plan = once(actor, "plan", request_id, create)
    the_queue.wake_senders(profile.name for profile, _ in cleared.values())
    return plan


def _clean(steps: Sequence[Step]) -> list[dict[str, Any]]:
    if not 0 < len(steps) <= limits.STEPS_COUNT:
        raise Invalid(f"A plan has from 1 to {limits.STEPS_COUNT} steps.", field="steps")
    keys, cleaned = [step.key for step in steps], []
    for step in steps:
        try:
            if keys.count(step.key) > 1:
                raise Invalid("Another step has the same key.")
            if unknown := [key for key in step.after if key not in keys]:
                raise Invalid(f"No step has the key {unknown[0][:50]!r}.")
            cleaned.append(clean_fields({"title": "", **step.fields}))
        except Invalid as error:
            raise _in_step(step, error) from None
    try:
        TopologicalSorter({step.key: step.after for step in steps}).prepare()
    except CycleError as error:
        circle = " → ".join(repr(key[:50]) for key in error.args[1])
        raise Invalid(f"These steps wait for each other: {circle}.", field="steps") from None
    return cleaned


def _in_step(step: Step, error: Refusal) -> Invalid:
    return Invalid(f"Nothing was made. Step {step.key[:50]!r}: {error}", field="steps")


def _clear(actor: Actor, repo: str, agent: str | None) -> the_queue.Clearance:
    if not repo:
        raise Invalid("To be queued, every step needs a repo.", field="steps")
    try:
        return the_queue.clear(
            actor, Repository.objects.named(repo).first() or Repository(name=repo), agent
        )
    except ConsentRequired as refusal:
        refusal.args = (
            f"Nothing was made: {repo} has no consent yet. Make the plan without queue, and hand "
            f"your user its page at {settings.PUBLIC_URL}, where they can consent and queue it.",
        )
        raise


def _new(actor: Actor, title: str, description: str) -> BacklogItem:
    return create_item(actor=actor, title=title, description=description)


def _adopt(item_id: int) -> BacklogItem:
    item = find_item(item_id)
    if item.status == Status.ARCHIVED:
        raise Conflict(f"#{item.pk} is archived. Restore it first.")
    return item


def _add_steps(actor: Actor, plan: BacklogItem, steps: Sequence[Step]) -> list[BacklogItem]:
    """Numbered in the order given, and in that order at the top of their column."""
    made: dict[str, BacklogItem] = {}
    step = steps[0]
    try:
        for step in steps:
            fields = step.fields | ItemFields(parent_id=plan.pk)
            made[step.key] = create_item(actor=actor, status=step.status, **fields)
        for step in reversed(steps):
            item = made[step.key]
            earlier = [*step.fields.get("blocked_by", ()), *(made[key].pk for key in step.after)]
            item.blocked_by.set(earlier)
            item.position = top_of(item.status)
            item.save(update_fields=["position"])
    except Invalid as error:
        raise _in_step(step, error) from None
    return list(made.values())
