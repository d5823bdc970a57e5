"""The agent's side: a simulated Jules account that knows when each call came."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from backlog.simulator.base import Route
from backlog.simulator.exchange import Call, Response
from backlog.simulator.jules import JulesSimulator

REPOSITORIES = [f"acme/service-{number}" for number in range(20)]
LATENCY = 0.15
STARTED_OVER = timedelta(hours=6)


class Account(JulesSimulator):
    def __init__(self, *, sessions: int) -> None:
        super().__init__()
        self.latency = LATENCY
        self.arrivals: list[float] = []
        for repo in REPOSITORIES:
            self.add_source(repo)
        for number in range(sessions):
            started = datetime.now(UTC) - STARTED_OVER * (1 - number / sessions)
            repo = REPOSITORIES[number % len(REPOSITORIES)]
            self.add_session(f"Task {number}", repo, created_at=started).work()

    def perform(self, call: Call, route: Route, arguments: Sequence[str]) -> Response:
        self.arrivals.append(time.time())
        return super().perform(call, route, arguments)

    def arrivals_between(self, start: float, end: float) -> list[float]:
        return [moment for moment in self.arrivals if start <= moment < end]
