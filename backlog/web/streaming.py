"""Answers that are sent while they are still being made."""

import json
import logging
import threading
from collections.abc import Callable, Iterator
from queue import SimpleQueue

from django.db import connection
from django.http import HttpRequest, StreamingHttpResponse

from backlog.core.busy import refusing_when_busy
from backlog.core.refusals import Refusal

News = dict[str, object]

logger = logging.getLogger(__name__)


def stream(parts: Iterator[str], *, content_type: str) -> StreamingHttpResponse:
    headers = {"X-Accel-Buffering": "no", "Cache-Control": "no-store"}
    return StreamingHttpResponse(parts, content_type=content_type, headers=headers)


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
    return stream(lines, content_type="application/x-ndjson")
