"""The ASGI application that `serve` runs: MCP at /mcp, and Django for the rest."""

import os

from django.conf import settings
from django.core.asgi import get_asgi_application
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from backlog.formats.records import MAX_BYTES

# The largest import, with room for the rest of its form.
MAX_BODY = MAX_BYTES + 2**20
TOO_LARGE = f"This is larger than {MAX_BYTES // 2**20} MB, the limit for one upload. Split it up."

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dispatcher.settings")

pages = get_asgi_application()

from backlog.mcp import door  # noqa: E402 (It needs Django to be set up.)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if settings.BEHIND_HTTPS:
        # Unless X-Forwarded-Proto disagrees. A proxy that omits it must not be redirected for ever.
        scope["scheme"] = "https"
    if scope["type"] == "http" and scope["path"] in ("/mcp", "/mcp/"):
        await door.application(scope, receive, send)
    elif scope["type"] == "http" and is_oversized(scope):
        await PlainTextResponse(TOO_LARGE, status_code=413)(scope, receive, send)
    else:
        await pages(scope, receive, send)  # type: ignore[arg-type]


def is_oversized(scope: Scope) -> bool:
    """Asked here, since Django would save the whole body to disk before any view could refuse."""
    return int(Headers(scope=scope).get("content-length", 0)) > MAX_BODY
