import asyncio
import logging
import os
import re
import signal
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from backlog.management.base import ProductCommand


class Command(ProductCommand):
    help = "Serve MCP on stdio, relaying to DISPATCHER_URL with DISPATCHER_TOKEN."
    migrates = False

    def handle(self, **options: Any) -> None:
        token = os.environ.get("DISPATCHER_TOKEN", "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise CommandError(
                "Set DISPATCHER_TOKEN to a token from Settings, under Connect an assistant, "
                "or from `dispatcher token create NAME`."
            )
        # The SDK is slow to import, and `dispatcher --help` loads every command.
        from backlog.mcp.relay import Relay, RelayError

        # The relay words each failure itself, in one line.
        logging.getLogger("mcp").setLevel(logging.CRITICAL)
        # There is nothing to unwind, and the thread that reads stdin would hold up an exit.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            asyncio.run(Relay(url=settings.PUBLIC_URL, token=token).serve())
        except RelayError as error:
            raise CommandError(str(error)) from error
