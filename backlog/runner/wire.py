"""ACP's lines of JSON, read in bounded memory. The SDK's own reader keeps whatever it is sent."""

import asyncio
import json
import re
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from acp import RequestError

# In bytes. Reading a message takes several times its size.
LARGEST_MESSAGE = 1_000_000
REQUEST_ID = re.compile(rb'"id": ?(\d+|"[\w-]+"), ?"method"')


class Wire:
    """A transport for the SDK."""

    def __init__(
        self,
        stdin: asyncio.StreamWriter,
        stdout: asyncio.StreamReader,
        on_skipped: Callable[[], None],
    ) -> None:
        self._stdin, self._stdout, self._on_skipped = stdin, stdout, on_skipped
        self._lines: deque[bytes] = deque()
        # None while the rest of an overlong line goes by.
        self._unfinished: bytes | None = b""
        self.heard_at = time.monotonic()
        # The SDK's model of a turn's result leaves these out.
        self.turn_tokens: int | None = None

    async def send(self, message: dict[str, Any]) -> None:
        self._write(message)
        await self._stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        while self._lines or await self._read():
            # Some programs print their own news between the messages.
            with suppress(ValueError, RecursionError):
                message = json.loads(self._lines.popleft())
                match message:
                    case {"result": {"stopReason": _, "usage": {"totalTokens": int(tokens)}}}:
                        self.turn_tokens = tokens if 0 <= tokens < 2**40 else None
                if isinstance(message, dict):
                    self.heard_at = time.monotonic()
                    return message
        return None

    async def close(self) -> None:
        self._stdin.close()

    async def _read(self) -> bool:
        """Wait for more lines. False at the end of the stream."""
        while not self._lines:
            # The SDK starts a task for each message. Let those run before taking more.
            await asyncio.sleep(0)
            chunk = await self._stdout.read(LARGEST_MESSAGE)
            if not chunk:
                return False
            *ends, start = chunk.split(b"\n")
            for end in ends:
                self._extend(end)
                if self._unfinished:
                    self._lines.append(self._unfinished)
                self._unfinished = b""
            self._extend(start)
        return True

    def _extend(self, piece: bytes) -> None:
        if self._unfinished is not None:
            self._unfinished += piece
            if len(self._unfinished) > LARGEST_MESSAGE:
                self._refuse(self._unfinished[:200])
                self._unfinished = None

    def _refuse(self, start: bytes) -> None:
        # Or the agent would wait for ever for its answer.
        if request := REQUEST_ID.search(start):
            error = RequestError.invalid_request({"details": "Too large"}).to_error_obj()
            self._write({"jsonrpc": "2.0", "id": json.loads(request[1]), "error": error})
        self._on_skipped()

    def _write(self, message: dict[str, Any]) -> None:
        self._stdin.write(json.dumps(message).encode() + b"\n")
