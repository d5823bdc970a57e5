"""Answers that are sent while they are still being made."""

import json
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from queue import SimpleQueue

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db import connection
from django.http import HttpRequest, StreamingHttpResponse

from backlog.operations.busy import refusing_when_busy
from backlog.operations.errors import Refusal

News = dict[str, object]

logger = logging.getLogger(__name__)


def stream(
    request: HttpRequest, parts: Iterator[str], *, content_type: str
) -> StreamingHttpResponse:
    # Under ASGI, Django reads a plain iterator to its end before it sends anything.
    content = _one_by_one(parts) if isinstance(request, ASGIRequest) else parts
    headers = {"X-Accel-Buffering": "no", "Cache-Control": "no-store"}
    return StreamingHttpResponse(content, content_type=content_type, headers=headers)


def narrate(
    request: HttpRequest, work: Callable[[Callable[[News], None]], News]
) -> StreamingHttpResponse:
    """Send a line of JSON for all that `work` tells, then one for its result or its `error`.

    It has a thread of its own, so a slow or closed tab never keeps a transaction waiting.
    """
    told: SimpleQueue[News | None] = SimpleQueue()

    def run() -> None:
        try:
            with refusing_when_busy():
                told.put(work(told.put))
        except Refusal as refusal:
            told.put({"error": str(refusal)})
        except Exception:
            logger.exception("%s failed", request.path)
            told.put({"error": "Something went wrong on the server. Try again."})
        finally:
            connection.close()
            told.put(None)

    threading.Thread(target=run, daemon=True).start()
    lines = (f"{json.dumps(news)}\n" for news in iter(told.get, None))
    return stream(request, lines, content_type="application/x-ndjson")


async def _one_by_one(parts: Iterator[str]) -> AsyncIterator[str]:
    take = sync_to_async(lambda: next(parts, None))
    while (part := await take()) is not None:
        yield part
