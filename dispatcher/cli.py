"""The `dispatcher` script, which is also manage.py."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from tempfile import TemporaryDirectory

import django
from django.conf import settings
from django.core.management import execute_from_command_line, get_commands, load_command_class

from dispatcher.data_folder import board_address
from dispatcher.environment import isolate, read_environment

PRODUCT_APPS = ("dispatcher", "backlog")
# With -P, nothing in the current folder can stand in for a module.
RUNNER = (sys.executable, "-P", "-m", "backlog.runner")


def main() -> None:
    if sys.argv[1:3] in (["runner", "start"], ["runner", "check"]):
        os.execv(sys.executable, [*RUNNER, *sys.argv[2:]])  # It has no use for a data folder.
    os.environ["DJANGO_SETTINGS_MODULE"] = "dispatcher.settings"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, as on Ctrl-C.
    name, *arguments = sys.argv[1:] or ["--help"]
    try:
        with throwaway_board() if name == "serve" and "--demo" in arguments else nullcontext():
            run(name, arguments)
    except KeyboardInterrupt:
        sys.exit(130)


def run(name: str, arguments: list[str]) -> None:
    if name == "mcp":
        relay(arguments)
        return
    django.setup()
    if name in ("-h", "--help", "help") and not arguments:
        print(overview())
    elif name == "--version":
        print(version("backlog-dispatcher"))
    elif name == "help" or name in get_commands():
        execute_from_command_line(["dispatcher", name, *arguments])
    else:
        sys.exit(f"There is no command {name!r}. Run `dispatcher --help` for the list.")


def relay(arguments: list[str]) -> None:
    """It runs on an assistant's machine, where loading our settings would start a data folder."""
    settings.configure(PUBLIC_URL=board_address(read_environment()))
    load_command_class("dispatcher", "mcp").run_from_argv(["dispatcher", "mcp", *arguments])


def overview() -> str:
    commands = [
        f"  {name:<9} {load_command_class(app, name).help}"
        for name, app in sorted(get_commands().items())
        if app in PRODUCT_APPS
    ]
    return "\n".join(
        [
            "usage: dispatcher COMMAND [options]\n",
            *commands,
            "\nRun `dispatcher COMMAND --help` for a command's options.",
        ]
    )


@contextmanager
def throwaway_board() -> Iterator[None]:
    """Must come before the settings load, since loading them opens the data folder."""
    with TemporaryDirectory(prefix="dispatcher-demo-", ignore_cleanup_errors=True) as folder:
        isolate(folder, keep={"DISPATCHER_LOG_LEVEL", "DISPATCHER_POLL_SECONDS"})
        settings.DEMO = True
        yield
