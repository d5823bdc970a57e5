"""A file as text, read a piece at a time and as often as its reader needs."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import IO

import chardet

from backlog.formats.records import Unreadable

PIECE = 2**16
_SAMPLE_BYTES = 2**20
_HEAD = 200_000


class Text:
    """Every line ends in a line feed. Only one pass over it can be under way at a time."""

    def __init__(self, file: IO[bytes], encoding: str = "") -> None:
        self._file = file
        self.encoding = encoding or _detect(file)

    @cached_property
    def head(self) -> str:
        """Enough to tell what kind of file it is."""
        with self._opened() as text:
            return text.read(_HEAD)

    def whole(self) -> str:
        with self._opened() as text:
            return text.read()

    def pieces(self) -> Iterator[str]:
        with self._opened() as text:
            yield from iter(partial(text.read, PIECE), "")

    def lines(self, longest: int = -1) -> Iterator[str]:
        """One that is longer than `longest` comes in pieces."""
        with self._opened() as text:
            yield from iter(partial(text.readline, longest), "")

    @contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        self._file.seek(0)
        try:
            text = io.TextIOWrapper(self._file, self.encoding)
        except LookupError:
            raise Unreadable(f"There is no encoding “{self.encoding}”. Try windows-1252.") from None
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError:
            raise Unreadable(
                f"The file is damaged, or is not all in {self.encoding}: "
                "save it as UTF-8 (in a spreadsheet, “CSV UTF-8”)."
            ) from None
        finally:
            if not text.closed:
                text.detach()  # Or it would close the file.


def _detect(file: IO[bytes]) -> str:
    """Plain ASCII says nothing of the encoding, so the sample starts where that ends."""
    file.seek(0)
    blocks = enumerate(iter(partial(file.read, PIECE), b""))
    file.seek(PIECE * next((n for n, block in blocks if not block.isascii()), 0))
    encoding = chardet.detect(
        file.read(_SAMPLE_BYTES + 1),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=_SAMPLE_BYTES,
        prefer_superset=True,
    )["encoding"]
    if encoding is None:
        raise Unreadable("This is not a text file. Use CSV, .xlsx, JSON or a Markdown checklist.")
    return encoding
