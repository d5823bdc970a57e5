"""The ASGI application that `serve` runs: MCP, the requests that wait, and Django for the rest."""

import os
from typing import Any, cast

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from starlette.types import Receive, Scope, Send

from backlog.runner.messages import WAIT
from backlog.web import gate

# Each keeps a database connection.
PAGE_THREADS = 32

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dispatcher.settings")

# Every view is synchronous. Django's ASGI handler would start a thread and a connection for each
# request, without limit.
pages: Any = WSGIMiddleware(cast(Any, get_wsgi_application()), workers=PAGE_THREADS)

# These need Django to be set up.
from backlog.mcp import endpoint  # noqa: E402
from backlog.web.live import waiting  # noqa: E402
from backlog.web.runner_bell import bells  # noqa: E402


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if settings.BEHIND_HTTPS:
        # Unless X-Forwarded-Proto disagrees. A proxy that omits it must not be redirected for ever.
        scope["scheme"] = "https"
    if scope["type"] != "http":
        await pages(scope, receive, send)
    elif scope["path"] in ("/mcp", "/mcp/"):
        await gate.to_tools(endpoint.application, scope, receive, send)
    elif scope["path"] == WAIT:
        await bells(scope, receive, send)
    elif scope["path"] == waiting.PATH:
        await waiting.room(scope, receive, send)
    else:
        await gate.to_pages(pages, scope, receive, send)
