from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

BATCH = 500

# Told the stage, how many rows have been through it, and how many there are.
Progress = Callable[[str, int, int], None]
T = TypeVar("T")


def unwatched(stage: str, done: int, total: int) -> None:
    pass


def batches(rows: Sequence[T], stage: str, progress: Progress) -> Iterator[Sequence[T]]:
    for start in range(0, len(rows), BATCH):
        yield rows[start : start + BATCH]
        progress(stage, min(start + BATCH, len(rows)), len(rows))
