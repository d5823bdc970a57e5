"""Django's ASGI handler, fitted to a project in which every view and middleware is synchronous.

The stock one starts a thread and a database connection for each request, and crosses between that
thread and the event loop about ten times. For an idle poll, that is much of the cost.
"""

from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

MOST_IDLE_THREADS = 4


class PageHandler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._idle: list[ThreadPoolExecutor] = []

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        """Reuse a thread, but never wait for one: a slow request must not hold up the others."""
        thread = self._idle.pop() if self._idle else ThreadPoolExecutor(1, "page")
        async with ThreadSensitiveContext(executor=thread):
            await super().__call__(scope, receive, send)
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
