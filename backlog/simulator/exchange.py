"""One request and its answer."""

import json
import time
from dataclasses import dataclass, field
from typing import Any, Self

Json = dict[str, Any]


@dataclass(eq=False)
class Call:
    """A request, as handlers see it and as the log keeps it."""

    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str] = field(repr=False)  # Names are in lower case.
    body: Any  # Parsed JSON, the raw bytes if they are not JSON, or None if there are none.
    name: str = "unknown"
    status: int | None = None  # None until it is answered, and for good if it is dropped.
    at: float = field(default_factory=time.monotonic)  # When it arrived.
    fault: object = None  # The one that it met, if any.


@dataclass(frozen=True)
class Response:
    status: int = 200
    content: bytes = b""
    content_type: str = "application/json; charset=UTF-8"
    headers: dict[str, str] = field(default_factory=dict)
    endless: bool = False  # After `content`, the connection stays open until the client leaves.
    pause: tuple[int, float] = (0, 0.0)  # After so many bytes of `content`, so many seconds.

    @classmethod
    def json(cls, document: object, status: int = 200) -> Self:
        return cls(status, json.dumps(document).encode())


class Refusal(Exception):
    """Raised to answer with an error, which each simulator puts in its vendor's format."""

    def __init__(self, code: int, message: str | None = None, status: str | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.status = status


class HangUp(Exception):
    """Raised to close the connection with no answer."""
