"""The runner that `serve --runner` keeps beside the board, as a process of its own."""

import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.conf import settings

from backlog.fleet.runners import token_for_own_runner
from backlog.runner.settings import WORK_DIRS
from dispatcher.cli import RUNNER
from dispatcher.environment import Environment

GRACE_SECONDS = 10
BOARD_PREFIXES = ("DISPATCHER_", "DJANGO_", "CELERY_", "GITEA_", "PG")
# git may need it, on a machine with no credentials of its own.
SHARED = {"GITHUB_TOKEN"}


@contextmanager
def own_runner(arguments: Sequence[str]) -> Iterator[None]:
    """It leaves when its input closes, so it ends with the board even if that is killed."""
    runner = subprocess.Popen(
        [*RUNNER, "start", "--until-end-of-input", *arguments],
        env=environment(),
        stdin=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the board, which then ends the runner.
    )
    threading.Thread(target=report_failure, args=[runner], daemon=True).start()
    try:
        yield
    finally:
        try:
            runner.communicate(timeout=GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            runner.kill()


def environment() -> dict[str, str]:
    boards = {name.upper() for name in Environment.model_fields} - SHARED
    data_dir = settings.DATA_DIR.resolve()
    work_dir = WORK_DIRS / f"board-{hashlib.sha256(bytes(data_dir)).hexdigest()[:12]}"
    return {
        **{
            name: value
            for name, value in os.environ.items()
            if name.upper() not in boards and not name.upper().startswith(BOARD_PREFIXES)
        },
        "DISPATCHER_URL": settings.PUBLIC_URL,
        "DISPATCHER_RUNNER_TOKEN": token_for_own_runner(),
        "DISPATCHER_RUNNER_DIR": os.environ.get("DISPATCHER_RUNNER_DIR") or str(work_dir),
        "DISPATCHER_DATA_DIR": str(data_dir),  # For the sandbox to hide.
    }


def report_failure(runner: subprocess.Popen[bytes]) -> None:
    if runner.wait():
        print(
            "The runner has stopped, and the board goes on without it. `dispatcher runner check` "
            "lists what it needs. Then start the board again.",
            file=sys.stderr,
        )
