"""The ASGI application that `serve` runs: MCP at /mcp, and Django for the rest."""

import os

from django.core.asgi import get_asgi_application
from starlette.types import Receive, Scope, Send

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dispatcher.settings")

pages = get_asgi_application()

from backlog.mcp import door  # noqa: E402 (It needs Django to be set up.)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http" and scope["path"] in ("/mcp", "/mcp/"):
        await door.application(scope, receive, send)
    else:
        await pages(scope, receive, send)  # type: ignore[arg-type]
