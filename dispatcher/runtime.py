"""The web server, Celery beat and a Celery worker in one process."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from socket import socket

import uvicorn
from celery import beat
from celery.worker import WorkController, state

from backlog.web.live.waiting import room
from backlog.web.runner_bell import bells
from dispatcher.celery import app
from dispatcher.scheduler import Scheduler
from dispatcher.stalls import ImpatientProtocol

REQUEST_GRACE_SECONDS = 2
TASK_GRACE_SECONDS = 4
OPEN_FILES = 10_240  # The most that macOS takes.


def allow_many_connections() -> None:
    """Each is an open file, and with the usual 1,024 a crowd would leave none for the database."""
    if sys.platform == "win32":
        return
    import resource  # Windows has no such module.

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if 0 <= soft < most:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


class WebServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket] | None = None) -> None:
        # Or each waiting runner and tab would use up the whole grace period.
        bells.closing = room.closing = True
        await super().shutdown(sockets)


class Runtime:
    """Runs until a signal arrives or a part dies. A board that no longer polls must not look up."""

    def __init__(self) -> None:
        allow_many_connections()
        self.dead_part = ""
        self.web = WebServer(
            uvicorn.Config(
                "dispatcher.asgi:application",
                http=ImpatientProtocol,
                lifespan="off",
                log_config=None,
                access_log=False,  # It would be mostly polls, and one-time links are paths.
                server_header=False,
                timeout_graceful_shutdown=REQUEST_GRACE_SECONDS,
            )
        )
        self.web.config.load()
        # uvicorn raises the signal again once it has stopped, which must not cut tasks short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.web.handle_exit)

    def serve(self, listener: socket) -> None:
        # What has been imported lives for ever, and a collection that walks it stalls a request.
        gc.freeze()
        self.web.run(sockets=[listener])

    @contextmanager
    def background_work(self) -> Iterator[None]:
        worker = WorkController(
            app=app, without_gossip=True, without_heartbeat=True, without_mingle=True
        )
        scheduler = beat.Service(app, max_interval=1, scheduler_cls=Scheduler)
        worker_thread = self._start("worker", worker.start)
        self._start("scheduler", scheduler.start)
        try:
            yield
        finally:
            self.web.should_exit = True
            scheduler.stop()
            # An exit code, as Celery's own SIGTERM handler sets it.
            state.should_stop = 0  # type: ignore[assignment]
            worker_thread.join(TASK_GRACE_SECONDS)
            self._abandon_slow_tasks()

    def _start(self, name: str, run: Callable[[], object]) -> threading.Thread:
        def supervised() -> None:
            try:
                run()
            finally:
                if not self.web.should_exit:
                    self.dead_part = name
                    self.web.should_exit = True

        thread = threading.Thread(target=supervised, name=name, daemon=True)
        thread.start()
        return thread

    def _abandon_slow_tasks(self) -> None:
        """Python waits for pool threads at exit. Their work is recovered at the next start."""
        timer = threading.Timer(2, os._exit, [1 if self.dead_part else 0])
        timer.daemon = True
        timer.start()
