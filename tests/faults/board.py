"""A whole board in real processes, on servers of its own, with simulated agents."""

import signal
import sys

from tests.faults.client import BoardClient
from tests.faults.services import Service, reserve_port, start_postgresql, start_redis
from tests.processes import ROOT, Deployment

DATABASES = ("sqlite", "postgresql")
PASSWORD = "a long enough password"
VARIABLES = {
    "copilot": ("GITHUB_API_URL", "GITHUB_TOKEN"),
    "cursor": ("CURSOR_API_URL", "CURSOR_API_KEY"),
    "jules": ("JULES_API_URL", "JULES_API_KEY"),
}
WITHOUT_BUDGET = [sys.executable, "-m", "tests.faults.without_budget"]


class Board(Deployment):
    """On SQLite it is one `dispatcher serve`. On PostgreSQL, `copies` workers and beats join it."""

    def __init__(self, folder, simulators, *, poll_seconds=1):
        super().__init__(
            folder,
            PYTHONPATH=str(ROOT),
            DISPATCHER_POLL_SECONDS=str(poll_seconds),
            DISPATCHER_IDLE_POLL_SECONDS=str(poll_seconds * 5),
        )
        for agent, simulator in simulators.items():
            self.env |= zip(VARIABLES[agent], (simulator.url, simulator.key), strict=True)
        self.agents, self.services = list(simulators), {}

    def launch(self, database, *, copies=2):
        """Start it all, and give a client that is signed in as an admin."""
        if database == "postgresql":
            self.services |= {"postgresql": start_postgresql(self), "redis": start_redis(self)}
        self.run("user", "add", "admin", "--role", "admin", "--password-stdin", stdin=PASSWORD)
        token = self.run("token", "create", "admin").stdout.strip()

        port = reserve_port(self)
        self._add("web", "manage", "serve", "--port", str(port), ready="is listening on")
        for number in range(1, copies + 1 if database == "postgresql" else 0):
            celery, name = ("celery", "-A", "dispatcher"), f"worker{number}"
            self._add(name, *celery, "worker", "--hostname", f"{name}@board", ready=r"\[queues\]")
            self._add(f"beat{number}", *celery, "beat", ready="is starting")
        for service in self.services.values():
            service.wait_until_ready()

        client = self.enter_context(BoardClient(f"http://127.0.0.1:{port}", token))
        client.sign_in("admin", PASSWORD)
        for agent in self.agents:
            client.post(f"/settings/agents/{agent}/switch/", enabled="on")
        return client

    def _add(self, name, *arguments, ready):
        command = [*WITHOUT_BUDGET, *arguments]
        self.services[name] = Service(self, command, ready=ready).start()

    def __exit__(self, *exception):
        if postgresql := self.services.get("postgresql"):
            postgresql.process.stop(signal.SIGQUIT)  # So that it frees its shared memory.
        return super().__exit__(*exception)
