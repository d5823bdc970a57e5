import errno
import os
import socket
from contextlib import ExitStack
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from backlog.management.base import ProductCommand, migrate_if_needed
from backlog.people.accounts import setup_link
from dispatcher.data_folder import DataFolder
from dispatcher.runtime import Runtime

LOOPBACK_FOR_WILDCARD = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


class Command(ProductCommand):
    help = "Run the board and, unless REDIS_URL is set, its background work."
    migrates = False  # A second server must fail on the port before it changes anything.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument(
            "--demo", action="store_true", help="use a throwaway sample board and simulated agents"
        )
        parser.add_argument("--runner", action="store_true", help="run agents on this machine too")
        parser.add_argument("--config", metavar="PATH", help="the runner's settings")
        parser.add_argument(
            "--no-sandbox",
            action="store_true",
            help="let the runner's agents reach all that you can",
        )

    def handle(
        self,
        *,
        host: str,
        port: int,
        demo: bool,
        runner: bool,
        config: str | None,
        no_sandbox: bool,
        **_: Any,
    ) -> None:
        runner_arguments = [f"--config={config}"] if config else []
        runner_arguments += ["--no-sandbox"] if no_sandbox else []
        if runner_arguments and not runner:
            raise CommandError("--config and --no-sandbox go with --runner.")
        if demo and runner:
            raise CommandError("The demo's agents are simulated, so it takes no --runner.")
        if demo and not settings.DEMO:
            raise CommandError("Start the demo with `dispatcher serve --demo`.")

        with ExitStack() as stack:
            listener = stack.enter_context(listen(host, port))
            address = adopt_address(host, listener.getsockname()[1])
            migrate_if_needed()

            lines = [f"Backlog Dispatcher is listening on {address}. Press Ctrl-C to stop."]
            if host in LOOPBACK_FOR_WILDCARD and not settings.PUBLIC_URL_GIVEN and not demo:
                lines.append(
                    "Other machines can reach it too. For links that work there, "
                    "set DISPATCHER_URL to the address that people type."
                )
            if demo:
                from backlog.demo import running  # A real board never loads the simulators.

                lines += [
                    "This is a demo: the agents are simulated, and nothing is kept.",
                    f"Sign in: {stack.enter_context(running())}",
                ]
            elif link := setup_link():
                lines.append(f"Create the first admin with this one-time link: {link}")

            runtime = Runtime()
            if settings.REDIS_URL:
                lines.append("REDIS_URL is set, so run the Celery worker and beat separately.")
            else:
                stack.enter_context(runtime.background_work())
            self.stdout.write("\n".join(lines))
            self.stdout.flush()
            if runner:
                from dispatcher.own_runner import own_runner

                stack.enter_context(own_runner(runner_arguments))
            runtime.serve(listener)

        if runtime.dead_part:
            raise CommandError(f"The {runtime.dead_part} stopped unexpectedly. See the log above.")


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise CommandError("--port must be between 0 and 65535.")
    try:
        if ":" in host:
            listener = socket.create_server((host, port), family=socket.AF_INET6)
        else:
            listener = socket.create_server((socket.gethostbyname(host), port))
    except (socket.gaierror, UnicodeError):
        raise CommandError(f"Cannot listen on {host!r}: no such host. Check --host.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandError(f"Port {port} is in use. Choose another with --port.") from None
        reason = os.strerror(error.errno or 0)
        raise CommandError(f"Cannot listen on {host} port {port}: {reason}.") from None
    # Connections inherit this. Without it, each response on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def adopt_address(host: str, port: int) -> str:
    """Without DISPATCHER_URL, links and allowed hosts follow the address that is served."""
    name = LOOPBACK_FOR_WILDCARD.get(host, host)
    if ":" in name:
        name = f"[{name}]"
    address = f"http://{name}:{port}"
    if not settings.PUBLIC_URL_GIVEN:
        settings.PUBLIC_URL = address
        settings.ALLOWED_HOSTS.append("*" if host in LOOPBACK_FOR_WILDCARD else name)
        DataFolder(settings.DATA_DIR).remember_address(address)
    return address
