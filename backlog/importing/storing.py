"""Writing a plan, a batch of rows at a time. The caller holds the lock."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count

from django.core.management.color import no_style
from django.db import connection
from django.db.models import Max
from django.utils import timezone

from backlog.core import changes
from backlog.core.actors import Actor
from backlog.formats.own import SavedRepository
from backlog.importing.checking import Row
from backlog.importing.history import History
from backlog.importing.inserting import insert_like
from backlog.importing.planning import Plan
from backlog.importing.progress import Progress, batches
from backlog.models import BacklogItem, Event, EventKind, Label, Repository
from backlog.states import Priority, Status

INTERRUPTED = (
    "Its session was still open when the board was exported, and is not followed here. "
    "The task may have gone on: check at the agent before you dispatch it again."
)
UNQUEUED = "It was in the queue when the board was exported. Queue it again to have it start here."


def store(plan: Plan, *, actor: Actor, progress: Progress) -> None:
    writer = _Writer(plan, actor)
    for saved in plan.repositories:
        writer.configure(saved)
    for rows in batches(plan.rows, "Saving", progress):
        writer.add(rows)
    for sessions in batches(plan.sessions, "Saving sessions", progress):
        writer.history.add_loose(sessions)
    writer.link_blockers()
    if writer.keeps_numbers:
        with connection.cursor() as cursor:
            for sql in connection.ops.sequence_reset_sql(no_style(), [BacklogItem]):
                cursor.execute(sql)


class _Writer:
    def __init__(self, plan: Plan, actor: Actor) -> None:
        self.plan, self.actor, self.now = plan, actor, timezone.now()
        self.ids = dict(plan.on_board)
        self.labels = {name.lower(): pk for name, pk in Label.objects.values_list("name", "pk")}
        self.repository_id = cache(
            lambda name: Repository.objects.ensure(name).pk if name else None
        )
        self.history = History(self.repository_id)
        # Below all that is here, in the file's order, so that nothing jumps the queue.
        bottom = BacklogItem.objects.aggregate(bottom=Max("position"))["bottom"]
        self.positions = count((bottom or 0) + 1)
        # People and timelines know an item as #12, so on an empty board it stays #12.
        numbers = {row.saved.id for row in plan.rows if row.saved and row.saved.id}
        self.keeps_numbers = not plan.on_board and 0 < len(numbers) == plan.items

    def add(self, rows: Sequence[Row]) -> None:
        items = BacklogItem.objects.bulk_create(map(self._item, rows))
        pairs = list(zip(rows, items, strict=True))
        self.ids.update((row.key, item.pk) for row, item in pairs)
        labels = {
            (item.pk, self._label_id(name)) for row, item in pairs for name in row.record.labels
        }
        insert_like(BacklogItem.labels.through(), ("backlogitem_id", "label_id"), labels)
        self.history.add(pairs)
        insert_like(
            Event(actor=self.actor.name, created_at=self.now),
            ("item_id", "kind", "text"),
            (
                (item.pk, kind.value, text)
                for row, item in pairs
                for kind, text in self._remarks(row)
            ),
        )

    def configure(self, saved: SavedRepository) -> None:
        """Settings that this board already has stand."""
        Repository.objects.ensure(saved.name)
        unset = SavedRepository(name=saved.name).model_dump(exclude={"name"})
        settings = saved.model_dump(exclude={"name"})
        repository = Repository.objects.named(saved.name).filter(**unset)
        if settings != unset and repository.update(**settings):
            text = f"Imported the settings of {saved.name}"
            changes.record(EventKind.SETTINGS, text, actor=self.actor)

    def link_blockers(self) -> None:
        links = {
            (self.ids[key], self.ids[blocker])
            for key, named in self.plan.blockers.items()
            for blocker in named.values()
            if blocker in self.ids
        }
        for key, blockers in self.plan.late_blockers.items():
            links |= {(self.ids[key], self.ids[blocker]) for blocker in blockers}
        columns = ("from_backlogitem_id", "to_backlogitem_id")
        insert_like(BacklogItem.blocked_by.through(), columns, links)

    def _item(self, row: Row) -> BacklogItem:
        record, saved = row.record, row.saved
        previous = saved.previous_status if saved else Status.IDEA
        return BacklogItem(
            id=saved.id if saved and self.keeps_numbers else None,
            import_key=row.key,
            title=record.title,
            description=record.description,
            acceptance_criteria=record.acceptance_criteria,
            repository_id=self.repository_id(record.repo),
            branch=record.branch,
            priority=Priority[record.priority.upper()],
            assignee_id=self.plan.people.get(record.assignee.lower()),
            issue_url=record.url,
            status=row.status,
            previous_status=Status.IDEA if previous == row.status == Status.ARCHIVED else previous,
            # Its sessions are history, and must never move it.
            moved_by_person=True,
            position=next(self.positions),
            created_at=record.created_at or self.now,
            moved_at=(saved and saved.moved_at) or self.now,
        )

    def _label_id(self, name: str) -> int:
        if name.lower() not in self.labels:
            self.labels[name.lower()] = Label.objects.create(name=name).pk
        return self.labels[name.lower()]

    def _remarks(self, row: Row) -> Iterator[tuple[EventKind, str]]:
        record = row.record
        if not (row.saved and row.saved.events):
            name = f"{self.plan.source}: {record.key}" if record.key else self.plan.source
            yield EventKind.CREATED, f"Imported into {row.status.label} ({name})"
        for note in filter(None, record.notes):
            yield EventKind.NOTE, note
        if self.plan.lacks_assignee(row):
            yield EventKind.NOTE, f"It was assigned to {record.assignee}, who is not on this board."
        if lost := self.plan.lost_blockers(row):
            yield EventKind.NOTE, f"It was blocked by {', '.join(lost)}, not found on this board."
        if row.was_under_way:
            yield EventKind.NOTE, UNQUEUED if row.was_queued else INTERRUPTED
