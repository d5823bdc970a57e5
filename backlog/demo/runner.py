"""The demo's runner. It starts before the board listens, so it calls `fleet` directly."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from django.db import DatabaseError, connection

from backlog.connections.agents import connect
from backlog.core.actors import Actor
from backlog.demo.samples import SampleRepository, SampleSession
from backlog.fleet import claims, reports, runners
from backlog.models import AgentSession
from backlog.pulls import opening
from backlog.runner.messages import REPORT, CheckIn, Report
from backlog.sessions.confirm import task_of
from backlog.simulator.exchange import Json
from backlog.simulator.github import GitHubSimulator
from backlog.simulator.runner import Autopilot, Refused, RunnerSimulator, Script
from backlog.simulator.runner.autopilot import MODELS
from backlog.states import Phase

AGENTS = ("claude", "codex")
SLOTS = 30
# A run takes about seven steps.
SECONDS_PER_STEP = 3
SECONDS_PER_CHECK_IN = 1

logger = logging.getLogger(__name__)


class RunnerStandIn:
    def __init__(self, github: GitHubSimulator, admin: Actor) -> None:
        self._token = runners.add_runner(actor=admin, name="simulated")
        self.simulator = RunnerSimulator(self._post, autopilot=SECONDS_PER_STEP, github=github)
        self.simulator.slots = SLOTS
        for agent in AGENTS:
            self.simulator.offer(agent, models=[MODELS[agent]])
        self.simulator.check_in()

    def connect(self, repository: SampleRepository) -> None:
        """A runner needs no telling: it clones whatever it is assigned."""

    def act_out(self, session: AgentSession, sample: SampleSession) -> str:
        connect(session.profile).create(task_of(session))
        job = self.simulator.sessions[-1]
        pilot = self.simulator.pilots[job.id] = Autopilot(job, SECONDS_PER_STEP, _script(sample))
        pilot.hurry()
        opening.open_all()
        return job.id

    def _post(self, path: str, body: Json) -> tuple[int, Json | None]:
        runner = runners.authenticate(self._token)
        if runner is None:
            return 401, None
        if path == REPORT:
            reports.take_report(runner, Report.model_validate(body))
            return 204, None
        return 200, claims.check_in(runner, CheckIn.model_validate(body)).model_dump(mode="json")


def _script(sample: SampleSession) -> Script:
    script = Script(
        failure=sample.says if sample.phase == Phase.FAILED else "",
        plan=sample.plan,
        question=sample.says if sample.phase == Phase.NEEDS_REPLY else "",
        choices=sample.choices,
        summary=sample.summary,
        ends=sample.phase != Phase.RUNNING,
    )
    if not sample.patch:
        return script
    failing = sample.failing_test
    return replace(script, patch=sample.patch, failing_test=failing, fixes=not failing)


@contextmanager
def checking_in(runner: RunnerSimulator) -> Iterator[None]:
    ended = threading.Event()

    def keep_on() -> None:
        while not ended.wait(SECONDS_PER_CHECK_IN):
            try:
                runner.check_in()
            except DatabaseError:
                logger.exception("The simulated runner could not check in")
            except Refused:
                break  # The visitor has removed it.
        connection.close()

    thread = threading.Thread(target=keep_on, name="simulated runner", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
