"""Programs to crash and start again, among them a PostgreSQL and a Redis of our own."""

import os
import shutil
import signal
import socket
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import requirements


class Service:
    def __init__(self, deployment, command, *, ready, crash_signal=signal.SIGKILL):
        self.deployment, self.command = deployment, command
        self.ready, self.crash_signal = ready, crash_signal
        self.lives = []

    def start(self):
        self.lives.append(self.deployment.start(self.command))
        return self

    def wait_until_ready(self):
        self.process.wait_for(self.ready)
        return self

    def crash(self):
        assert self.is_running, f"It ended by itself:\n{self.process.output[-4000:]}"
        self.process.stop(self.crash_signal)

    @contextmanager
    def down(self):
        self.crash()
        yield
        self.start().wait_until_ready()

    @contextmanager
    def frozen(self):
        """Its connections stay open and silent, as when a network drops packets."""
        self.process.popen.send_signal(signal.SIGSTOP)
        yield
        self.process.popen.send_signal(signal.SIGCONT)

    @property
    def process(self):
        return self.lives[-1]

    @property
    def is_running(self):
        return self.process.popen.poll() is None


def reserve_port(deployment):
    """Bound but never listening, so that no stranger is given the port while its server is down."""
    holder = deployment.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def start_redis(deployment):
    """It saves nothing, so a crash loses every message."""
    port = reserve_port(deployment)
    command = [requirements.redis_server(), "--bind", "127.0.0.1", "--port", str(port)]
    deployment.env["REDIS_URL"] = f"redis://127.0.0.1:{port}/0"
    redis = Service(deployment, [*command, "--save", ""], ready="Ready to accept connections")
    return redis.start().wait_until_ready()


def start_postgresql(deployment):
    programs, port = requirements.postgresql_programs(), reserve_port(deployment)
    folder, launcher = Path(deployment.enter_context(TemporaryDirectory())), []
    if os.geteuid() == 0:  # PostgreSQL will not run as root.
        shutil.chown(folder, "postgres")
        launcher = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
    options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
    initdb = deployment.start([*launcher, programs / "initdb", *options, folder])
    assert initdb.wait() == 0, initdb.output

    deployment.env["DATABASE_URL"] = f"postgresql://postgres@127.0.0.1:{port}/postgres"
    options = ["-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    postgresql = Service(
        deployment,
        [*launcher, programs / "postgres", *options],
        ready="ready to accept connections",
        # Every backend exits at once, with no checkpoint. SIGKILL would reach only their parent.
        crash_signal=signal.SIGQUIT,
    )
    return postgresql.start().wait_until_ready()
