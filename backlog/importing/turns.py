"""Writing a great deal in short transactions, so that nobody else waits long."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import connection, transaction

from backlog.core.refusals import Conflict
from backlog.importing.checking import BATCH
from backlog.models import Import

# Of text in one transaction. Indexing it for search is most of the cost of writing it.
PORTION_BYTES = 2**18
# SQLite keeps no queue: a writer that is waiting tries again every 100 ms, and must find a gap.
HOLD_SECONDS = 0.25
GAP_SECONDS = 0.11

T = TypeVar("T")


class Overtaken(Conflict):
    def __init__(self) -> None:
        super().__init__(
            "The import stood still for so long that it was taken for a crash. "
            "Import the file again: nothing is imported twice."
        )


class Turns:
    def __init__(self, run: Import) -> None:
        self.run = run
        self._held, self._released_at = 0.0, time.monotonic()

    @contextmanager
    def take(self) -> Iterator[None]:
        """A transaction, unless another process has moved the import on since our last."""
        self._give_way()
        with transaction.atomic():
            ours = Import.objects.filter(pk=self.run.pk, stage=self.run.stage)
            if not ours.select_for_update().values_list("pk"):
                raise Overtaken
            started = time.monotonic()
            yield
        self._released_at = time.monotonic()
        self._held += self._released_at - started

    def _give_way(self) -> None:
        rest = self._released_at + GAP_SECONDS - time.monotonic()
        if rest <= 0 or self._held > HOLD_SECONDS:
            if connection.vendor == "sqlite":
                time.sleep(max(rest, 0))
            self._held = 0


def portions(
    things: Iterable[T], size: Callable[[T], int] = lambda _: 0, most: int = BATCH
) -> Iterator[list[T]]:
    """As many at a time as one turn may write."""
    portion: list[T] = []
    total = 0
    for thing in things:
        portion.append(thing)
        total += size(thing)
        if len(portion) == most or total >= PORTION_BYTES:
            yield portion
            portion, total = [], 0
    if portion:
        yield portion
