"""Writing a plan out of sight, a portion at a time, and then showing all of it at once."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count
from typing import Any

from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.formats.own import SavedSession
from backlog.importing import amending, numbers, recovery
from backlog.importing.checking import Progress, batches
from backlog.importing.matching import arrival
from backlog.importing.past import History
from backlog.importing.planning import Plan
from backlog.importing.rows import Row
from backlog.importing.turns import Overtaken, Turns, portions
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    Event,
    EventKind,
    Import,
    Label,
    Repository,
)
from backlog.states import Phase, Priority, Status

INTERRUPTED = (
    "Its session was still open when the board was exported, and is not followed here. "
    "The task may have gone on: check at the agent before you dispatch it again."
)
UNQUEUED = "It was in the queue when the board was exported. Queue it again to have it start here."

Labelled = BacklogItem.labels.through


def store(plan: Plan, *, actor: Actor, progress: Progress) -> None:
    """The caller is `recovery.alone`, and has been since before it made the plan."""
    writer = _Writer(plan, actor)
    try:
        for outlines in batches(plan.rows, "Saving", progress):
            for portion in portions(outlines, lambda outline: outline.size):
                writer.add([outline.load() for outline in portion])
        for places in batches(range(len(plan.sessions)), "Saving sessions", progress):
            for place in places:
                writer.add_loose(plan.sessions[place])
        writer.link_blockers()
        writer.link_parents()
        amending.commit(writer.turns, writer.amendments())
    except BaseException:
        recovery.settle(writer.turns.run)
        raise


class _Writer:
    def __init__(self, plan: Plan, actor: Actor) -> None:
        self.plan, self.actor, self.now = plan, actor, timezone.now()
        with change():
            _require_still_alone(plan)
            items, sessions = self._item_numbers(), self._session_numbers()
            run = Import.objects.create(
                first_item=min(items, default=0),
                last_item=max(items, default=0),
                first_session=min(sessions, default=0),
                last_session=max(sessions, default=0),
                last_label=_highest(Label.objects.all(), "pk"),
                last_repository=_highest(Repository.objects.all(), "pk"),
            )
        self.turns = Turns(run)
        self.ids = ChainMap(
            {r.key: pk for r, pk in zip(plan.rows, items, strict=True)}, plan.on_board
        )
        self.labels: dict[str, int] = {}
        self.last_label = 0
        self.repositories: dict[str, int] = {}
        self.history = History(self.repositories.get, self.turns.take, sessions)
        # Below all that is here, in the file's order, so that nothing jumps the queue.
        self.positions = count(_highest(BacklogItem.objects.all(), "position") + 1)

    def add(self, rows: Sequence[Row]) -> None:
        self._ensure_labels(name for row in rows for name in row.record.labels)
        self._ensure_repositories(row.record.repo for row in rows)
        self._ensure_repositories(session.repo for row in rows for session in row.sessions)
        pairs = [(row, self._item(row)) for row in rows]
        labels = {
            (item.pk, self.labels[n.lower()]) for row, item in pairs for n in row.record.labels
        }
        with self.turns.take():
            BacklogItem.objects.bulk_create(item for _, item in pairs)
            Labelled.objects.bulk_create(
                Labelled(backlogitem_id=item, label_id=label) for item, label in labels
            )
        self.history.add(pairs)
        self.history.write(
            Event(item_id=item.pk, kind=kind, text=text, actor=self.actor.name, created_at=self.now)
            for row, item in pairs
            for kind, text in self._remarks(row)
        )

    def add_loose(self, session: SavedSession) -> None:
        self._ensure_repositories([session.repo])
        self.history.add_loose([session])

    def link_blockers(self) -> None:
        links = (
            amending.Link(from_backlogitem_id=self.ids[key], to_backlogitem_id=pk)
            for key, named in self.plan.blockers.items()
            for pk in {self.ids[blocker] for blocker in named.values() if blocker in self.ids}
        )
        for portion in portions(links):
            with self.turns.take():
                amending.Link.objects.bulk_create(portion)

    def link_parents(self) -> None:
        pairs = self.plan.parents.items()
        steps = (BacklogItem(pk=self.ids[key], parent_id=self.ids[of]) for key, of in pairs)
        for portion in portions(steps, most=amending.AT_A_TIME):
            with self.turns.take():
                BacklogItem._base_manager.bulk_update(portion, ["parent"])

    def amendments(self) -> amending.Amendments:
        late = self.plan.late_blockers.items()
        return amending.Amendments(
            actor=self.actor.name,
            last_event=self.plan.last_event,
            repositories=self.plan.repositories,
            blockers=[(pk, tuple(self.ids[key] for key in keys)) for pk, keys in late],
            sessions=self.history.adopted,
        )

    def _item_numbers(self) -> Sequence[int]:
        """People and timelines know an item as #12, so on an empty board it stays #12."""
        theirs = [row.number for row in self.plan.rows if row.number]
        if 0 < len(set(theirs)) == self.plan.items and not BacklogItem.objects.exists():
            numbers.skip_past(BacklogItem(pk=max(theirs)))
            return theirs
        return numbers.set_aside(BacklogItem, self.plan.items)

    def _session_numbers(self) -> range:
        if not self.plan.past_sessions:
            return range(0)
        sessions = (each for row in self.plan.rows if row.sessions for each in row.load().sessions)
        account = AgentAccount.load(next(chain(self.plan.sessions, sessions)).agent)
        blank = partial(AgentSession, account=account, phase=Phase.STOPPED, history=True)
        return numbers.set_aside(blank, self.plan.past_sessions)

    def _ensure_labels(self, names: Iterable[str]) -> None:
        for portion in portions(dict.fromkeys(n for n in names if n.lower() not in self.labels)):
            # Under the lock, since a colleague may be adding the same one.
            with self.turns.take(), change():
                self._note_labels(Label.objects.filter(pk__gt=self.last_label))
                new = {n.lower(): n for n in reversed(portion) if n.lower() not in self.labels}
                self._note_labels(Label.objects.bulk_create(Label(name=n) for n in new.values()))

    def _note_labels(self, labels: Iterable[Label]) -> None:
        for label in labels:
            self.labels[label.name.lower()] = label.pk
            self.last_label = max(self.last_label, label.pk)

    def _ensure_repositories(self, names: Iterable[str]) -> None:
        new = dict.fromkeys(name for name in names if name and name not in self.repositories)
        for portion in portions(new, most=amending.AT_A_TIME):
            with self.turns.take(), change():
                self.repositories.update((n, Repository.objects.ensure(n).pk) for n in portion)

    def _item(self, row: Row) -> BacklogItem:
        record, saved = row.record, row.saved
        previous = record.previous_status
        return BacklogItem(
            id=self.ids[row.key],
            import_key=row.key,
            title=record.title,
            description=record.description,
            acceptance_criteria=record.acceptance_criteria,
            repository_id=self.repositories.get(record.repo),
            branch=record.branch,
            priority=Priority[record.priority.upper()],
            assignee_id=self.plan.people.get(record.assignee.lower()),
            issue_url=record.url,
            unread=bool(saved and saved.unread),
            status=row.status,
            previous_status=Status.IDEA if previous == row.status == Status.ARCHIVED else previous,
            # Its sessions are history, and must never move it.
            moved_by_person=True,
            position=next(self.positions),
            created_at=record.created_at or self.now,
            moved_at=(saved and saved.moved_at) or self.now,
        )

    def _remarks(self, row: Row) -> Iterator[tuple[EventKind, str]]:
        record = row.record
        if not (row.saved and row.saved.events):
            yield EventKind.CREATED, arrival(record, row.status, self.plan.source)
        for note in filter(None, record.notes):
            yield EventKind.NOTE, note
        if self.plan.lacks_assignee(row):
            yield EventKind.NOTE, f"It was assigned to {record.assignee}, who is not on this board."
        if lost := self.plan.lost_blockers(row):
            yield EventKind.NOTE, f"It was blocked by {', '.join(lost)}, not found on this board."
        if record.parent and row.key not in self.plan.parents:
            yield EventKind.NOTE, f"Its parent was {record.parent}, which it is not a step of here."
        if row.was_under_way:
            yield EventKind.NOTE, UNQUEUED if row.was_queued else INTERRUPTED


def _require_still_alone(plan: Plan) -> None:
    """A process that sleeps loses its lease, and another import may have come in meanwhile."""
    imported = Q(imported=True) | Q(kind=EventKind.CREATED, text__startswith="Imported")
    if Import.objects.exists() or Event.objects.filter(imported, pk__gt=plan.last_event).exists():
        raise Overtaken


def _highest(rows: QuerySet[Any], field: str) -> Any:
    return rows.aggregate(highest=Max(field))["highest"] or 0
