"""A real `dispatcher serve` on a filled board, and the ways in which a measure reaches it."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil
import psycopg

from benchmarks.account import Account
from benchmarks.scale import Scale
from tests.processes import PATIENCE_SECONDS, Deployment, postgresql_database, wait_until

# The largest board takes a minute to fill on a quick machine.
FILL_SECONDS = 900


class Board:
    def __init__(self, deployment: Deployment, account: Account, *, items: int) -> None:
        self.deployment, self.account = deployment, account
        remote = [(s.id, s.repo, s.url, s.created_at.isoformat()) for s in account.sessions]
        access = self.inside("seed.fill", items=items, remote=remote)
        self.cookies, self._token = access["cookies"], access["token"]

        started = time.perf_counter()
        server = deployment.serve()
        self.url = server.url
        self.process = psutil.Process(server.popen.pid)
        self._client = deployment.enter_context(self.connect())
        self.get("/")
        self.seconds_to_first_page = time.perf_counter() - started
        # The first look for sessions started elsewhere reads a whole day's list, once.
        wait_until(lambda: self.rows("SELECT 1 FROM backlog_agentaccount WHERE scanned_at NOTNULL"))

    def connect(self) -> httpx.Client:
        """A signed-in client with a connection of its own."""
        return httpx.Client(
            base_url=self.url,
            cookies=self.cookies,
            timeout=PATIENCE_SECONDS,
            trust_env=False,
            verify=False,  # It speaks plain HTTP, and 200 tabs need not each load certificates.
        )

    def get(self, path: str, **query: str) -> httpx.Response:
        return self._client.get(path, params=query).raise_for_status()

    def call(self, tool: str, **arguments: object) -> Any:
        """An MCP tool's result."""
        request = {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        answer = self._client.post(
            "/mcp",
            json={"jsonrpc": "2.0", "id": 1, **request},
            headers={
                "Authorization": f"Bearer {self._token}",
                "Accept": "application/json, text/event-stream",
            },
        ).raise_for_status()
        result = json.loads(answer.text.rpartition("\ndata: ")[2])["result"]
        assert not result.get("isError"), result
        return result["structuredContent"]

    def rows(self, sql: str) -> list[Any]:
        """Straight from the database, so that watching costs the server nothing."""
        if url := self.deployment.env["DATABASE_URL"]:
            with psycopg.connect(url) as postgresql:
                return postgresql.execute(sql).fetchall()
        with closing(sqlite3.connect(self.deployment.data_dir / "dispatcher.sqlite3")) as sqlite:
            return sqlite.execute(sql).fetchall()

    def inside(self, function: str, **arguments: object) -> Any:
        """Call `module.function` of this folder in a process that has this board's settings."""
        module, _, name = function.partition(".")
        code = (
            f"import json, sys; from benchmarks.{module} import {name}; "
            f"print(json.dumps({name}(**json.load(sys.stdin))))"
        )
        command = ("shell", "--no-imports", "--command", code)
        result = self.deployment.run(*command, stdin=json.dumps(arguments), patience=FILL_SECONDS)
        return json.loads(result.stdout)

    def percent_of_a_core(self, during: Callable[[], object]) -> float:
        self.process.cpu_percent()
        during()
        return self.process.cpu_percent()


@contextmanager
def deployed(scale: Scale, **env: str) -> Iterator[Deployment]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="dispatcher-bench-")))
        if scale.postgresql:
            env["DATABASE_URL"] = stack.enter_context(postgresql_database())
        if scale.minute != Scale.minute:
            env["DISPATCHER_POLL_SECONDS"] = str(max(scale.minute / 12, 1))
            env["DISPATCHER_IDLE_POLL_SECONDS"] = str(scale.minute)
        yield stack.enter_context(Deployment(folder, **env))


@contextmanager
def running_board(scale: Scale, *, items: int, sessions: int, **env: str) -> Iterator[Board]:
    with (
        Account(sessions=sessions) as account,
        deployed(scale, JULES_API_URL=account.url, JULES_API_KEY=account.key, **env) as deployment,
    ):
        yield Board(deployment, account, items=items)


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000
