"""Dropping a client that has stopped sending its request, or stopped reading its answer.

uvicorn times only the pause between requests, and would hold such a connection for ever.
"""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

# For all of the headers, so that sending them a byte at a time gains nothing.
HEADERS_SECONDS = 15.0
SILENCE_SECONDS = 60.0


class ImpatientProtocol(H11Protocol):
    _headers_timer: asyncio.TimerHandle | None = None
    _body_timer: asyncio.TimerHandle | None = None
    _answer_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._time_the_request()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._time_the_request()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._answer_timer = self._drop_after(SILENCE_SECONDS)

    def resume_writing(self) -> None:
        super().resume_writing()
        _cancel(self._answer_timer)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        _cancel(self._headers_timer, self._body_timer, self._answer_timer)

    def _time_the_request(self) -> None:
        _cancel(self._body_timer)
        if self.conn.their_state is h11.IDLE:
            self._headers_timer = self._headers_timer or self._drop_after(HEADERS_SECONDS)
            return
        _cancel(self._headers_timer)
        self._headers_timer = None
        if self.conn.their_state is h11.SEND_BODY:
            self._body_timer = self._drop_after(SILENCE_SECONDS)

    def _drop_after(self, seconds: float) -> asyncio.TimerHandle:
        return self.loop.call_later(seconds, self.transport.abort)


def _cancel(*timers: asyncio.TimerHandle | None) -> None:
    for timer in filter(None, timers):
        timer.cancel()
