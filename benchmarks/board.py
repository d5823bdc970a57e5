"""A real `dispatcher serve` on a filled board, and the ways in which a measure reaches it."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx
import psutil
import psycopg

from benchmarks import databases
from benchmarks.account import Account, open_account, variables
from benchmarks.scale import Scale
from tests.processes import PATIENCE_SECONDS, Deployment


class Board:
    def __init__(self, deployment: Deployment, agent: str, account: Account) -> None:
        self.deployment, self.agent, self.account = deployment, agent, account
        remote = [
            (s.id, getattr(s.repo, "name", s.repo), s.url, s.created_at.isoformat())
            for s in account.sessions
        ]
        access = self.inside("seed.put_to_work", agent=agent, remote=remote)
        self.cookies, self._token = access["cookies"], access["token"]
        started = time.perf_counter()
        self._serve(port=0)
        self.seconds_to_first_page = time.perf_counter() - started

    def _serve(self, *, port: int | None) -> None:
        self._server = self.deployment.serve(port=port)
        self.url = self._server.url
        self.process = psutil.Process(self._server.popen.pid)
        self._client = self.deployment.enter_context(self.connect())
        self.get("/")

    def restart(self) -> None:
        self._server.stop()
        self._serve(port=urlsplit(self.url).port)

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
        if self.deployment.env["DATABASE_URL"]:
            return self._postgresql.execute(sql).fetchall()
        with closing(sqlite3.connect(self.deployment.data_dir / "dispatcher.sqlite3")) as sqlite:
            return sqlite.execute(sql).fetchall()

    @cached_property
    def _postgresql(self) -> psycopg.Connection[Any]:
        url = self.deployment.env["DATABASE_URL"]
        return self.deployment.enter_context(psycopg.connect(url, autocommit=True))

    def inside(self, function: str, **arguments: object) -> Any:
        """Call `module.function` of this folder in a process that has this board's settings."""
        return databases.inside(self.deployment, function, **arguments)

    def percent_of_a_core(self, during: Callable[[], object]) -> float:
        self.process.cpu_percent()
        during()
        return self.process.cpu_percent()


def deployed(scale: Scale, **env: str) -> AbstractContextManager[Deployment]:
    """An empty data folder and database, with nothing running."""
    return databases.deployment_with(None, postgresql=scale.postgresql, **_intervals(scale) | env)


@contextmanager
def running_board(
    scale: Scale, *, items: int, sessions: int, agent: str = "", **env: str
) -> Iterator[Board]:
    """It has `items` items, and one more for each open session.

    The agent is Copilot, or Cursor for a measure that brings a GitHub of its own.
    """
    agent = agent or ("cursor" if "GITHUB_API_URL" in env else "copilot")
    with open_account(agent, sessions=sessions) as account:
        env = _intervals(scale) | variables(agent, account) | env
        with databases.deployment_with(items, postgresql=scale.postgresql, **env) as deployment:
            yield Board(deployment, agent, account)


def _intervals(scale: Scale) -> dict[str, str]:
    if scale.minute == Scale.minute:
        return {}
    return {
        # Any more often, and polls alone would use up Copilot's request budget.
        "DISPATCHER_POLL_SECONDS": str(max(scale.minute / 12, 2)),
        "DISPATCHER_IDLE_POLL_SECONDS": str(scale.minute),
    }


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000
