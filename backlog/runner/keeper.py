"""Stands between the runner and one command, so that nothing the command starts outlives it.

    python keeper.py LINE SCRATCH COMMAND...

LINE is a socket to the runner. When it closes, as it does even if the runner is killed, or when
the command exits, the keeper ends every process below it. With a SCRATCH folder the command is
srt: it gets the line as descriptor 3, and the folder is removed afterwards.

This runs as a script with only the standard library, because every command waits for it to start.
"""

import ctypes
import os
import select
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36
CANNOT_RUN = 126


def keep(line: int, scratch: str, command: list[str]) -> int:
    if sys.platform == "linux":
        # Orphans come to this process instead of to init, so a daemon cannot slip away.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    shared_line = os.dup(line)
    os.set_inheritable(line, False)
    child = os.posix_spawnp(
        command[0],
        command,
        os.environ,
        file_actions=[(os.POSIX_SPAWN_DUP2, shared_line, 3)] if scratch else None,
        setpgroup=0,
        setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
    )
    try:
        while line not in select.select([line, signals], [], [])[0]:
            if signal.SIGTERM in os.read(signals, 4096):
                break
            for pid, status in reap():
                if pid == child:
                    code = os.waitstatus_to_exitcode(status)
                    return code if code >= 0 else 128 - code
        return 128 + signal.SIGKILL
    finally:
        end_all(child)


def reap() -> Iterator[tuple[int, int]]:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            yield ended


def end_all(group: int) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    # Each one that dies hands its own children up to this process.
    with suppress(ChildProcessError):
        while True:
            for pid in children():
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            os.wait()
            list(reap())


def children() -> Iterator[int]:
    if sys.platform != "linux":
        return
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:  # noqa: PTH123
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(pid)


if __name__ == "__main__":
    _, line, scratch, *command = sys.argv
    try:
        sys.exit(keep(int(line), scratch, command))
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(CANNOT_RUN)
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
