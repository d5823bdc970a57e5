"""A list that is kept in a temporary file, so that a large backlog is never in memory whole."""

import pickle
import weakref
from array import array
from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import TypeVar, overload

T = TypeVar("T")

_IN_MEMORY_BYTES = 2**20


class Spool(Sequence[T]):
    """Each read gives a fresh copy. The file has no name, so not even a crash leaves it behind."""

    def __init__(self, entries: Iterable[T] = ()) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = array("Q", [0])
        for entry in entries:
            self.append(entry)

    def append(self, entry: T) -> None:
        end = self._offsets[-1]
        if self._file.tell() != end:  # Seeking would flush.
            self._file.seek(end)
        self._offsets.append(end + self._file.write(pickle.dumps(entry)))

    def size_of(self, place: int) -> int:
        """In bytes."""
        return self._offsets[place + 1] - self._offsets[place]

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        place = range(len(self))[index]
        return list(map(self._read, place)) if isinstance(place, range) else self._read(place)

    def __iter__(self) -> Iterator[T]:
        return map(self._read, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spool | list) and list(self) == list(other)

    def _read(self, place: int) -> T:
        self._file.seek(self._offsets[place])
        entry: T = pickle.loads(self._file.read(self.size_of(place)))
        return entry
