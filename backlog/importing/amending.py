"""An import's changes to what was on the board already.

These cannot be hidden, so they are stored with the commit that shows its items, and made from
then on. Each is made only if it still applies, so doing all of it again after a crash is safe.
"""

from collections.abc import Callable, Iterator
from functools import partial

from django.db.models import F, Q, QuerySet
from pydantic import BaseModel

from backlog.core.changes import change
from backlog.core.line import follow_items
from backlog.formats.own import SavedRepository
from backlog.importing.planning import blocker_edits, in_cycles
from backlog.importing.turns import Turns, portions
from backlog.models import AgentSession, BacklogItem, Event, EventKind, Import, Repository
from backlog.queries.blockers import links, numbered

# Each of these takes a few queries of its own.
AT_A_TIME = 100
UNSET = SavedRepository(name="").model_dump(exclude={"name"})
# A link takes about as long to write as this much text.
_LINK_BYTES = 100

Link = BacklogItem.blocked_by.through


class Amendments(BaseModel):
    actor: str
    # The newest event that the plan allowed for.
    last_event: int
    repositories: list[SavedRepository]
    # An item's id, and those of the blockers that it gains.
    blockers: list[tuple[int, tuple[int, ...]]]
    # A session that had no item, the item that it gains, and whether it is that item's latest.
    sessions: list[tuple[int, int, bool]]


def commit(turns: Turns, amendments: Amendments) -> None:
    """Show the import. With few amendments, as is usual, this one transaction is the end of it."""
    steps = _Amender(amendments).steps()
    first = next(steps)
    committed = Import(
        pk=turns.run.pk, stage=Import.Stage.FINISHING, amendments=amendments.model_dump()
    )
    with turns.take(), change():
        committed.save()
        first()
    turns.run = committed
    _take(turns, steps)


def finish(turns: Turns) -> None:
    _take(turns, _Amender(Amendments.model_validate(turns.run.amendments)).steps())


def _take(turns: Turns, steps: Iterator[Callable[[], None]]) -> None:
    for step in steps:
        with turns.take(), change():
            step()
    Import.objects.filter(pk=turns.run.pk).delete()


class _Amender:
    def __init__(self, amendments: Amendments) -> None:
        self.amendments = amendments
        self.owed = dict(amendments.blockers)
        self.last_event = amendments.last_event

    def steps(self) -> Iterator[Callable[[], None]]:
        """Each is to be run under the lock. What is slow is done between them."""
        repositories = portions(self.amendments.repositories, most=AT_A_TIME)
        sessions = portions(self.amendments.sessions, most=AT_A_TIME)
        while True:
            some = next(repositories, []), next(sessions, [])
            self._allow_for_edits()
            yield partial(self._amend, *some)
            if not (any(some) or self.owed):
                return

    def _amend(
        self, repositories: list[SavedRepository], sessions: list[tuple[int, int, bool]]
    ) -> None:
        for saved in repositories:
            self._configure(saved)
        for session in sessions:
            self._adopt(*session)
        if self.owed and not self._edits().exists():
            self._block()

    def _edits(self) -> QuerySet[Event]:
        return blocker_edits().filter(pk__gt=self.last_event)

    def _allow_for_edits(self) -> None:
        """A colleague's choice of blockers stands, and may have left ours closing a cycle."""
        if not (self.owed and (edits := dict(self._edits().values_list("pk", "item")))):
            return
        self.last_event = max(edits)
        for pk in edits.values():
            self.owed.pop(pk, None)
        graph = links()
        for pk, ids in self.owed.items():
            graph[pk] += ids
        for pk in in_cycles(graph):
            self.owed.pop(pk, None)

    def _block(self) -> None:
        pks = next(portions(self.owed, lambda pk: len(self.owed[pk]) * _LINK_BYTES))
        here = links(Q(from_backlogitem__in=pks))
        gains = {pk: new for pk in pks if (new := sorted({*self.owed.pop(pk)} - {*here[pk]}))}
        Link.objects.bulk_create(
            Link(from_backlogitem_id=pk, to_backlogitem_id=blocker)
            for pk, ids in gains.items()
            for blocker in ids
        )
        Event.objects.bulk_create(
            Event(
                item_id=pk,
                kind=EventKind.EDITED,
                text=f"Blocked by {numbered(ids)}, from an import",
                actor=self.amendments.actor,
            )
            for pk, ids in gains.items()
        )
        blocked = BacklogItem.objects.filter(pk__in=gains)
        blocked.update(version=F("version") + 1)
        follow_items(blocked)

    def _configure(self, saved: SavedRepository) -> None:
        """Settings that this board already has stand."""
        Repository.objects.ensure(saved.name)
        settings = saved.model_dump(exclude={"name"})
        repository = Repository.objects.named(saved.name).filter(**UNSET)
        if settings != UNSET and repository.update(**settings):
            text = f"Imported the settings of {saved.name}"
            Event.objects.create(kind=EventKind.SETTINGS, text=text, actor=self.amendments.actor)

    def _adopt(self, session_id: int, item_id: int, is_latest: bool) -> None:
        session = AgentSession.objects.filter(pk=session_id, item=None).first()
        if session and not session.is_open:
            session.update(item_id=item_id)
            if is_latest:
                item = BacklogItem.objects.filter(pk=item_id, latest_session=None)
                item.update(latest_session=session)
