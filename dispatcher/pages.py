"""Django's ASGI handler, fitted to a project in which every view and middleware is synchronous.

The stock one starts a thread and a database connection for each request, without limit, and crosses
between that thread and the event loop about ten times. For an idle poll, that is much of the cost.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

# Each holds a database connection. With a worker's, they fit in PostgreSQL's usual 100.
MOST_THREADS = 40
MOST_IDLE_THREADS = 4


class PageHandler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._turns = asyncio.Semaphore(MOST_THREADS)
        self._idle: list[ThreadPoolExecutor] = []

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await super().__call__(scope, receive, send)  # Which refuses it.
            return
        async with AsyncExitStack() as held:

            async def receive_then_take_a_thread() -> Any:
                """Only once the whole request is here, so that a stalled one holds none."""
                message = await receive()
                if message["type"] == "http.request" and not message.get("more_body"):
                    await held.enter_async_context(self._thread())
                return message

            await self.handle(scope, receive_then_take_a_thread, send)

    @asynccontextmanager
    async def _thread(self) -> AsyncIterator[None]:
        async with self._turns:
            thread = self._idle.pop() if self._idle else ThreadPoolExecutor(1, "page")
            async with ThreadSensitiveContext(executor=thread):
                yield
            # Not reached after an error or a cancellation, which may have left the thread busy.
            if len(self._idle) < MOST_IDLE_THREADS:
                self._idle.append(thread)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        response = await sync_to_async(self.get_response)(request)
        if isinstance(response, StreamingHttpResponse):
            # Django would read a plain iterator to its end before it sent anything.
            response.streaming_content = _one_by_one(iter(response))
        return response


async def _one_by_one(parts: Iterator[bytes]) -> AsyncIterator[bytes]:
    take = sync_to_async(lambda: next(parts, None))
    while (part := await take()) is not None:
        yield part
