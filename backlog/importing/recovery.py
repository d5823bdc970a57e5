"""One import is saved at a time, and one that was cut short is undone or finished."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import itemgetter
from typing import Any

from django.db.models import Exists, ManyToOneRel, OuterRef, QuerySet, TextField, Value
from django.db.models.expressions import Combinable
from django.db.models.functions import Cast, Length
from django.utils import timezone

from backlog.core.changes import change
from backlog.core.refusals import Conflict
from backlog.core.workers import lease
from backlog.importing import amending, numbers
from backlog.importing.turns import Overtaken, Turns, portions
from backlog.models import (
    Activity,
    AgentSession,
    BacklogItem,
    Event,
    Import,
    Label,
    Lease,
    Repository,
)

LEASE = "import"
PATIENCE_SECONDS = 600
STILL_SAVING = "Another import is still being saved. Try again when it has finished."
_NO_TEXT = Value(0)


@contextmanager
def alone() -> Iterator[None]:
    """Wait for any other import, and clear up after one that crashed."""
    with lease(LEASE, wait_seconds=PATIENCE_SECONDS) as ours:
        if not ours:
            raise Conflict(STILL_SAVING)
        for run in Import.objects.all():
            settle(run)
        yield


def is_needed() -> bool:
    held = Lease.objects.filter(name=LEASE, expires_at__gt=timezone.now())
    return Import.objects.exists() and not held.exists()


def recover() -> None:
    with lease(LEASE) as ours:
        for run in Import.objects.all() if ours else ():
            settle(run)


def settle(run: Import) -> None:
    # Its writer may only have been asleep, and this is what stops it when it wakes.
    row = Import.objects.filter(pk=run.pk)
    row.filter(stage=Import.Stage.WRITING).update(stage=Import.Stage.UNDOING)
    if now := row.first():
        with suppress(Overtaken):  # Another process has settled it.
            if now.stage == Import.Stage.UNDOING:
                _undo(Turns(now))
            else:
                amending.finish(Turns(now))


def _undo(turns: Turns) -> None:
    run = turns.run
    sessions = AgentSession.objects.filter(pk__range=(run.first_session, run.last_session))
    items = BacklogItem._base_manager.filter(pk__range=(run.first_item, run.last_item))
    events = Event.objects.filter(item__pk__range=(run.first_item, run.last_item))
    _delete(turns, events, Length("text"))
    _delete(turns, Activity.objects.filter(session__in=sessions))
    _delete(turns, sessions)
    _delete(turns, items, Length("description") + Length(Cast("acceptance_criteria", TextField())))
    # A colleague may have begun to use one of these.
    _delete_unused(turns, Label.objects.filter(pk__gt=run.last_label))
    _delete_unused(turns, Repository.objects.filter(pk__gt=run.last_repository, **amending.UNSET))
    with turns.take(), change():
        if run.last_item:
            numbers.give_back(BacklogItem)
        run.delete()


def _delete(turns: Turns, rows: QuerySet[Any], text: Combinable = _NO_TEXT) -> None:
    for portion in portions(rows.order_by("pk").values_list("pk", text), itemgetter(1)):
        with turns.take():
            rows.model._base_manager.filter(pk__in=[pk for pk, _ in portion]).only("pk").delete()


def _delete_unused(turns: Turns, rows: QuerySet[Any]) -> None:
    for relation in rows.model._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel):
            uses = relation.field.model._base_manager.filter(
                **{relation.field.name: OuterRef("pk")}
            )
            rows = rows.exclude(Exists(uses))
    for portion in portions(rows.values_list("pk", flat=True)):
        with turns.take(), change():
            rows.filter(pk__in=portion).delete()
