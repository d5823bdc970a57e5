"""Writing a plan, a batch of rows at a time. The caller holds the lock."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import count
from typing import Any

from django.core.management.color import no_style
from django.db import connection
from django.db.models import F, Max, Model
from django.utils import timezone
from pydantic import BaseModel

from backlog import states
from backlog.core import changes
from backlog.core.actors import Actor
from backlog.formats.own import SavedEvent, SavedRepository, SavedSession
from backlog.importing.checking import Progress, Row, batches
from backlog.importing.matching import arrival
from backlog.importing.planning import Plan
from backlog.models import (
    Activity,
    AgentAccount,
    AgentSession,
    BacklogItem,
    Event,
    EventKind,
    Label,
    Patch,
    Repository,
    Screenshot,
)
from backlog.queries.blockers import numbered
from backlog.states import Phase, Priority, Status
from backlog.text.storable import storable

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
        numbers = {row.number for row in plan.rows if row.number}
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
        for pk, blockers in self.plan.late_blockers.items():
            ids = sorted({self.ids[blocker] for blocker in blockers})
            links |= {(pk, blocker) for blocker in ids}
            text = f"Blocked by {numbered(ids)}, from an import"
            changes.record(EventKind.EDITED, text, actor=self.actor, item=BacklogItem(pk=pk))
            BacklogItem.objects.filter(pk=pk).update(version=F("version") + 1)
        columns = ("from_backlogitem_id", "to_backlogitem_id")
        insert_like(BacklogItem.blocked_by.through(), columns, links)

    def _item(self, row: Row) -> BacklogItem:
        record, saved = row.record, row.saved
        previous = record.previous_status
        return BacklogItem(
            id=row.number if self.keeps_numbers else None,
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
            yield EventKind.CREATED, arrival(record, row.status, self.plan.source)
        for note in filter(None, record.notes):
            yield EventKind.NOTE, note
        if self.plan.lacks_assignee(row):
            yield EventKind.NOTE, f"It was assigned to {record.assignee}, who is not on this board."
        if lost := self.plan.lost_blockers(row):
            yield EventKind.NOTE, f"It was blocked by {', '.join(lost)}, not found on this board."
        if row.was_under_way:
            yield EventKind.NOTE, UNQUEUED if row.was_queued else INTERRUPTED


class History:
    """Imported sessions and events are a record: never sent, polled or counted."""

    def __init__(self, repository_id: Callable[[str], int | None]) -> None:
        self.repository_id = repository_id

    def add(self, pairs: Sequence[tuple[Row, BacklogItem]]) -> None:
        events: list[Event] = []
        for row, item in pairs:
            sessions = {saved.id: self._session(saved, item) for saved in row.sessions}
            if latest := sessions.get(row.saved.latest_session_id if row.saved else None):
                BacklogItem.objects.filter(pk=item.pk).update(latest_session=latest)
            if row.saved:
                events += _events(row.saved.events, item, sessions)
        Event.objects.bulk_create(events)

    def add_loose(self, sessions: Sequence[SavedSession]) -> None:
        for saved in sessions:
            if session := self._session(saved, None):
                Event.objects.bulk_create(_events(saved.events, None, {saved.id: session}))

    @cached_property
    def _taken(self) -> set[tuple[str, str]]:
        return set(AgentSession.objects.exclude(remote_id="").values_list("account", "remote_id"))

    def _session(self, saved: SavedSession, item: BacklogItem | None) -> AgentSession | None:
        """Make its row, or fill in the one that is here. None if that one is in use."""
        name = saved.agent, storable(saved.remote_id)
        if name not in self._taken:
            session = self._create(saved, item)
            if saved.remote_id:
                self._taken.add(name)
            _add_log(saved, session)
        else:
            session = AgentSession.objects.get(account=name[0], remote_id=name[1])
            if item is None or session.item_id or session.is_open:
                return None
            session.update(item_id=item.pk)
            if not session.activities.exists():
                _add_log(saved, session)
        if saved.patch:
            patch = _columns(saved.patch)
            digest = hashlib.sha256(patch["diff"].encode()).hexdigest()
            row = Patch(session=session, digest=digest, **patch)
            Patch.objects.bulk_create([row], ignore_conflicts=True)
        return session

    def _create(self, saved: SavedSession, item: BacklogItem | None) -> AgentSession:
        columns = _columns(saved, "id", "agent", "repo", "activities", "patch", "events")
        if saved.phase in states.OPEN:
            note = f"It was exported as “{Phase(saved.phase).label}”, and is not followed here."
            columns.update(phase=Phase.STOPPED, note=note)
        return AgentSession.objects.create(
            history=True,
            account=AgentAccount.load(saved.agent),
            item=item,
            repository_id=self.repository_id(saved.repo),
            **columns,
        )


def _add_log(saved: SavedSession, session: AgentSession) -> None:
    activities = Activity.objects.bulk_create(
        Activity(session=session, **_columns(each, "screenshots")) for each in saved.activities
    )
    Screenshot.objects.bulk_create(
        Screenshot(activity=activity, **_columns(screenshot))
        for activity, each in zip(activities, saved.activities, strict=True)
        for screenshot in each.screenshots
    )


def _events(
    events: list[SavedEvent],
    item: BacklogItem | None,
    sessions: dict[int | None, AgentSession | None],
) -> Iterator[Event]:
    for event in events:
        session = sessions.get(event.session_id) if event.session_id else None
        yield Event(item=item, session=session, imported=True, **_columns(event, "session_id"))


def _columns(saved: BaseModel, *left_out: str) -> dict[str, Any]:
    return {name: _storable(v) for name, v in saved.model_dump(exclude=set(left_out)).items()}


def _storable(value: object) -> object:
    match value:
        case str():
            return storable(value)
        case list():
            return [_storable(each) for each in value]
        case dict():
            return {name: _storable(each) for name, each in value.items()}
    return value


def insert_like(sample: Model, varying: Sequence[str], rows: Iterable[Sequence[int | str]]) -> None:
    """Add rows that differ from `sample` only in the `varying` columns.

    `bulk_create` builds an object for each row and prepares each value, which takes several
    times as long as the writing, and all of it under the write lock.
    """
    options, quote = sample._meta, connection.ops.quote_name
    shared = {
        field.column: field.get_db_prep_save(field.value_from_object(sample), connection)
        for field in options.concrete_fields
        if field.column and field.column not in varying and not field.primary_key
    }
    columns = [*varying, *shared]
    names, places = ", ".join(map(quote, columns)), ", ".join(["%s"] * len(columns))
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {quote(options.db_table)} ({names}) VALUES ({places})",
            [(*row, *shared.values()) for row in rows],
        )
