"""Real `dispatcher` and `celery` processes on a data folder of their own.

with Deployment(tmp_path, JULES_API_URL=simulator.url) as board:
    board.run("agent", "enable", "jules")
    server = board.serve()
    page.goto(server.link)
"""

import os
import re
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg

from tests import requirements

ROOT = Path(__file__).parent.parent
DISPATCHER = [sys.executable, str(ROOT / "manage.py")]
CELERY = [sys.executable, "-m", "celery", "-A", "dispatcher"]
PATIENCE_SECONDS = 90


def wait_until(condition, describe=lambda: ""):
    """The first true value of `condition`, for what another process does in real time."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting. {describe()}"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def postgresql_database(template="template1"):
    """The URL of a new database: an empty one, or a copy of `template`."""
    server, name = requirements.postgresql(), f"test_dispatcher_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Process:
    def __init__(self, command, *, env, log):
        self.log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                command, env=env, cwd=log.parent, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )

    @property
    def output(self):
        """Standard output and error so far."""
        return self.log.read_text()

    def wait_for(self, pattern):
        def printed():
            ended = self.popen.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, f"Ended without printing {pattern!r}:\n{self.output}"
            return match

        return wait_until(printed, lambda: self.output)

    def wait(self):
        return self.popen.wait(PATIENCE_SECONDS)

    def stop(self, number=signal.SIGTERM):
        """Send a signal, and return the exit code."""
        self.popen.send_signal(number)
        return self.wait()

    def kill(self):
        self.popen.kill()
        self.wait()


class Server(Process):
    @property
    def url(self):
        return self.wait_for(r"listening on (\S+)\. ")[1]

    @property
    def link(self):
        """The link that creates the first admin, or signs in to the demo."""
        return self.wait_for(r"(?:link|Sign in): (\S+)\n")[1]

    def get(self, path, **options):
        return httpx.get(self.url + path, timeout=PATIENCE_SECONDS, trust_env=False, **options)


class Deployment(ExitStack):
    """On SQLite with no Redis, unless `env` says otherwise. Leaving it ends its processes."""

    def __init__(self, folder, **env):
        super().__init__()
        self.program = DISPATCHER
        self.folder = folder
        self.data_dir = folder / "data"
        # tests.settings has already cleared the environment of real keys and services.
        self.env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "dispatcher.settings",
            "DISPATCHER_DATA_DIR": str(self.data_dir),
            "DATABASE_URL": "",
            "REDIS_URL": "",
            **env,
        }
        self.env.pop("DJANGO_ALLOW_ASYNC_UNSAFE", None)

    def run(self, *arguments, stdin="", check=True, patience=PATIENCE_SECONDS, **env):
        """Run a `dispatcher` command to its end."""
        result = subprocess.run(
            [*self.program, *arguments],
            env=self.env | env,
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=patience,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    def serve(self, *arguments, port=0, **env):
        """Start `dispatcher serve`, by default on a free port, and wait until it answers."""
        command = [*self.program, "serve", "--port", str(port), *arguments]
        server = self.start(command, kind=Server, **env)
        server.get("/healthz")
        return server

    def celery(self, *arguments, **env):
        return self.start([*CELERY, *arguments], **env)

    def start(self, command, *, kind=Process, **env):
        process = kind(command, env=self.env | env, log=self.folder / f"{uuid.uuid4().hex}.log")
        self.callback(process.kill)
        return process
