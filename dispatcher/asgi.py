"""The ASGI application that `serve` runs: MCP at /mcp, and Django for the rest."""

import os

import django
from django.conf import settings
from starlette.types import Receive, Scope, Send

from backlog.runner.messages import WAIT
from backlog.web import gate
from dispatcher.pages import PageHandler

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dispatcher.settings")

django.setup(set_prefix=False)
pages = PageHandler()

from backlog.mcp import endpoint  # noqa: E402 (It needs Django to be set up.)
from backlog.web.runner_bell import bells  # noqa: E402


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if settings.BEHIND_HTTPS:
        # Unless X-Forwarded-Proto disagrees. A proxy that omits it must not be redirected for ever.
        scope["scheme"] = "https"
    if scope["type"] == "http" and scope["path"] in ("/mcp", "/mcp/"):
        await gate.to_tools(endpoint.application, scope, receive, send)
    elif scope["type"] == "http" and scope["path"] == WAIT:
        await bells(scope, receive, send)
    elif scope["type"] == "http":
        await gate.to_pages(pages, scope, receive, send)
    else:
        await pages(scope, receive, send)
