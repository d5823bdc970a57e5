"""The queue: what starts next, and why the rest waits. The sender and the pages share this."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property, partial
from typing import overload

from django.db.models import Q
from django.utils import timezone

from backlog.models import AgentAccount, AgentSession, BacklogItem, Installation, QueueEntry
from backlog.models.queue import ORDER
from backlog.queries.blockers import blocker_in, links, numbered
from backlog.queries.planner import Planner, Reason, Verdict

__all__ = ["Queue", "Reason", "Wait", "load_queue"]

_LONG_TEXTS = (
    *("prompt", "custom_prompt", "repository__instructions"),
    *("item__description", "item__acceptance_criteria"),
)
_BATCH = 500


@dataclass(frozen=True)
class Wait:
    session: AgentSession
    blockers: list[int]
    reason: Reason
    text: str
    # The earliest that it can start, where that is known.
    starts_at: datetime | None = None
    # Counted only if someone asks, and then for all that were explained with it.
    places: Callable[[], dict[int, int]] = field(kw_only=True, repr=False, compare=False)

    @property
    def place(self) -> int:
        return self.places()[self.session.pk]


class Queue:
    """Made for one page or round. It reads the front of the queue, and the rows asked about."""

    def __init__(self, showing: Iterable[int | None] = ()) -> None:
        self.waits = _InOrder(self)
        self.by_item = _ByItem(self, showing)

    @cached_property
    def backoffs(self) -> list[AgentAccount]:
        resting = AgentAccount.objects.filter(queue_resumes_at__gt=timezone.now())
        return list(resting.order_by("pk"))

    @property
    def paused_at(self) -> datetime | None:
        return self._installation.queue_paused_at

    @property
    def paused_by(self) -> str:
        return self._installation.queue_paused_by

    def next_for(self, agent: str) -> AgentSession | None:
        if agent not in self._planner.first:
            return None
        entry = QueueEntry.objects.select_related("session").filter(pk=self._planner.first[agent])
        return next((each.session for each in entry), None)

    def explain(self, item_ids: Collection[int], *, after: int | None = None) -> list[Wait]:
        """Those of these items that wait, in order. For a slice, say how many it comes `after`."""
        found = (
            QueueEntry.objects.filter(pk__in=item_ids)
            .select_related("session__item", "session__repository", "session__account")
            .defer(*(f"session__{name}" for name in _LONG_TEXTS))
        )
        entries = sorted(found.order_by(), key=lambda entry: entry.rank)
        if not entries:
            return []
        blockers = _Blockers([entry.pk for entry in entries])
        places = cache(partial(_places, entries, after))
        return [
            Wait(
                entry.session,
                blockers.unfinished[entry.pk],
                *(blockers.verdict(entry.pk) or self._planner.verdict(entry)),
                places=places,
            )
            for entry in entries
        ]

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.paused_by)

    @cached_property
    def _installation(self) -> Installation:
        return Installation.load()


def load_queue(showing: Iterable[int | None] = ()) -> Queue:
    """Name the items that a list is `showing`, and `by_item` explains them all in one go."""
    return Queue(showing)


class _InOrder:
    """Every wait, by priority and then board order. Like a QuerySet, it reads only a slice."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, rows: int) -> Wait: ...
    @overload
    def __getitem__(self, rows: slice) -> list[Wait]: ...
    def __getitem__(self, rows: int | slice) -> Wait | list[Wait]:
        if isinstance(rows, int):
            return self[rows : rows + 1][0]
        item_ids = list(QueueEntry.objects.values_list("pk", flat=True)[rows])
        return self._queue.explain(item_ids, after=rows.start or 0)

    def __iter__(self) -> Iterator[Wait]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]

    @cached_property
    def _length(self) -> int:
        return QueueEntry.objects.count()


class _ByItem:
    def __init__(self, queue: Queue, showing: Iterable[int | None]) -> None:
        self._queue, self._showing = queue, set(showing)
        self._known: dict[int | None, Wait | None] = {None: None}

    def get(self, item_id: int | None) -> Wait | None:
        if item_id not in self._known:
            asked = [pk for pk in {item_id, *self._showing} if pk and pk not in self._known]
            self._known.update(dict.fromkeys(asked))
            self._known.update({wait.session.item_id: wait for wait in self._queue.explain(asked)})
        return self._known.get(item_id)

    def __getitem__(self, item_id: int) -> Wait:
        if wait := self.get(item_id):
            return wait
        raise KeyError(item_id)


class _Blockers:
    def __init__(self, item_ids: list[int]) -> None:
        among, items = Q(from_backlogitem__in=item_ids), BacklogItem.objects
        self.unfinished = links(among, blocker_in(items.unfinished()))
        self._abandoned = links(among, blocker_in(items.abandoned()))
        self._idle = links(among, blocker_in(items.idle()))

    def verdict(self, item_id: int) -> Verdict | None:
        if ids := self._abandoned[item_id]:
            return (
                Reason.STRANDED,
                f"Blocked by archived {numbered(ids)} until someone releases it.",
            )
        if ids := self.unfinished[item_id]:
            return Reason.BLOCKED, _blocked_by(ids, idle=self._idle[item_id])
        return None


def _blocked_by(ids: list[int], *, idle: list[int]) -> str:
    """Tell a chain that runs itself from one that needs a person."""
    text = f"Blocked by {numbered(ids)}"
    if idle == ids:
        return f"{text}, which {'is' if len(ids) == 1 else 'are'} not queued."
    return f"{text}. Not queued: {numbered(idle)}." if idle else f"{text}."


def _places(entries: list[QueueEntry], after: int | None) -> dict[int, int]:
    """By session. The database counts those ahead of the first, and lists the gaps after it."""
    if after is not None:
        return {entry.session_id: place for place, entry in enumerate(entries, after + 1)}
    first, last = entries[0], entries[-1]
    ahead = QueueEntry.objects.filter(first.ahead).count()
    gaps = QueueEntry.objects.filter(first.behind, last.ahead).values_list(*ORDER)
    between = gaps if len(entries) > 1 else gaps.none()
    # Merged, since another process may have changed the queue since `entries` were read.
    ranks = {rank[-1]: rank for rank in between} | {entry.pk: entry.rank for entry in entries}
    places = {rank[-1]: place for place, rank in enumerate(sorted(ranks.values()), ahead + 1)}
    return {entry.session_id: places[entry.pk] for entry in entries}
