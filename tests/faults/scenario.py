"""Dispatching while everything that can fail does. docs/reliability.md describes it."""

import random
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass

import httpx

from tests.faults import checks
from tests.faults.agents import Copilot, Cursor, Jules, Runner
from tests.faults.board import Board
from tests.faults.colleague import Colleague
from tests.faults.evidence import Evidence
from tests.faults.people import AGENTS, REVOKED, SECRET, TRUSTED, Abandoned, People
from tests.faults.services import reserve_port
from tests.processes import PATIENCE_SECONDS

CLIENTS = 3
SETTLING_SECONDS = 300
TARGETS = {
    "sqlite": ("web", "web", "agent"),
    "postgresql": ("web", "worker1", "worker2", "beat1", "beat2", "redis", "postgresql", "agent"),
}


@dataclass(frozen=True, kw_only=True)
class Scenario:
    dispatches: int
    # For each agent.
    slots: int
    # How many times over the targets are each crashed.
    rounds: int
    fault_chance: float
    costly_faults: bool
    # Longer than any stall, as the default of ten minutes is.
    unconfirmed_seconds: int
    poll_seconds: float
    # A task takes about five steps.
    step_seconds: float


QUICK = Scenario(
    dispatches=30,
    slots=2,
    rounds=1,
    fault_chance=0.04,
    costly_faults=False,
    unconfirmed_seconds=6,
    poll_seconds=1,
    step_seconds=0.4,
)
LONG = Scenario(
    dispatches=1000,
    slots=5,
    rounds=5,
    fault_chance=0.02,
    costly_faults=True,
    unconfirmed_seconds=30,
    poll_seconds=2,
    step_seconds=1,
)


def run(folder, database, scenario, *, seed, say=lambda line: None):
    """Give the evidence, for `checks.breaches` to judge. The processes' logs stay in `folder`."""
    evidence = Evidence(slots=scenario.slots)
    with ExitStack() as stack:
        copilot = Copilot(evidence, reserve_port(stack))
        github = copilot.simulator
        jules, cursor = (kind(evidence, reserve_port(stack), github) for kind in (Jules, Cursor))
        runner = Runner(evidence, github)
        clouds = {agent.name: agent.simulator for agent in (copilot, cursor, jules)}
        for simulator in clouds.values():
            stack.enter_context(simulator)
            for repo in (TRUSTED, REVOKED, SECRET):
                simulator.add_source(repo)
        board = stack.enter_context(Board(folder, clouds, poll_seconds=scenario.poll_seconds))
        board.env["DISPATCHER_UNCONFIRMED_SECONDS"] = str(scenario.unconfirmed_seconds)
        client = board.launch(database)
        connect(runner, board, client)
        people = People(client, evidence, seed=seed, dispatches=scenario.dispatches)
        people.prepare()

        agents = [copilot, cursor, jules, runner]
        for agent in agents:
            agent.misbehave(seed=seed, chance=scenario.fault_chance, costly=scenario.costly_faults)
        test = FaultTest(board, agents, people, Colleague(people, jules), random.Random(seed), say)
        test.run(TARGETS[database], scenario)
    return evidence


def connect(runner, board, client):
    token = board.run("runner", "add", "build-box").stdout.strip()
    headers = {"Authorization": f"Bearer {token}"}
    options = {"headers": headers, "timeout": PATIENCE_SECONDS, "trust_env": False}
    runner.client = board.enter_context(httpx.Client(base_url=client.base_url, **options))
    runner.step()
    client.post(f"/settings/agents/{runner.name}/switch/", enabled="on")


class FaultTest:
    def __init__(self, board, agents, people, colleague, dice, say):
        self.board, self.agents, self.people, self.colleague = board, agents, people, colleague
        self.dice, self.say, self.evidence = dice, say, people.evidence
        self._ended = threading.Event()

    def run(self, targets, scenario):
        people, colleague = self.people, self.colleague
        with ThreadPoolExecutor(CLIENTS + 2 * len(AGENTS) + 5) as pool:
            start = pool.submit
            try:
                throughout = [
                    start(colleague.work),
                    *(
                        start(self._keep_working, each, scenario.step_seconds)
                        for each in self.agents
                    ),
                ]
                admins = [
                    start(people.keep_raising_the_daily_cap),
                    start(people.keep_changing_consent),
                ]
                work = [
                    start(self._keep_crashing, targets, scenario.rounds),
                    *(start(people.keep_dispatching, colleague) for _ in range(CLIENTS)),
                    *(start(self._let_the_slots_fill, agent) for agent in self.agents),
                ]
                _see_through(work, beside=[*throughout, *admins])
                people.over.set()
                _see_through(admins, beside=throughout)
                _see_through([start(self._settle)], beside=throughout)
            except BaseException:
                people.abandoned = True
                raise
            finally:
                for event in (people.over, colleague.finished, self._ended):
                    event.set()

    def _settle(self):
        """Wait for the board to come right, and take its word for where everything stands."""
        began, people, evidence = time.monotonic(), self.people, self.evidence
        self.say("The faults have stopped.")
        for agent in self.agents:
            agent.heal()
        people.raise_daily_cap(people.dispatches)
        # A task that an agent accepts also ends any rest that its queue is taking.
        for number, agent in enumerate(AGENTS, start=10 * people.dispatches):
            title = f"Order {number}"
            people.dispatch(title=title, prompt=title, repo=TRUSTED, agent=agent)
        while time.monotonic() - began < SETTLING_SECONDS and not self._ended.wait(1):
            active = people.client.call("list_sessions", active_only=True, page_size=1)["sessions"]
            if not (active or self.colleague.errands):
                self._gather()
                if not any([*checks.unsettled(evidence), *checks.outlived_a_stop(evidence)]):
                    break
        evidence.tally["seconds to settle"] = round(time.monotonic() - began)
        self._gather()
        for item in evidence.acknowledged_notes.keys() & {item["id"] for item in evidence.items}:
            events = people.client.call("get_item", item_id=item)["events"]
            evidence.notes[item] = [event["text"] for event in events]
        stopped = [name for name, service in self.board.services.items() if not service.is_running]
        assert not stopped, f"These ended by themselves: {stopped}"

    def _gather(self):
        for agent in self.agents:
            agent.record_evidence()
        self.evidence.items = self.people.client.rows("list_items", "items")
        self.evidence.sessions = self.people.client.rows("list_sessions", "sessions")

    def _keep_working(self, agent, seconds):
        while not self._ended.wait(seconds):
            agent.step()

    def _let_the_slots_fill(self, agent):
        """On a slow machine, tasks would otherwise end too soon for the cap to be tested."""
        people = self.people
        while agent.concurrent < self.evidence.slots and not people.is_held_up(agent.name):
            if people.over.wait(0.1):
                raise Abandoned
        time.sleep(3)
        agent.holding = False

    def _keep_crashing(self, targets, rounds):
        """Timed by the dispatches made and not by the clock, so a slow machine gets as many."""
        order = self.dice.sample(targets * rounds, len(targets) * rounds)
        moments = sorted(self.dice.sample(range(2, self.people.dispatches * 9 // 10), len(order)))
        for target, moment in zip(order, moments, strict=True):
            while self.people.dispatched < moment:
                if self.people.over.wait(0.05):
                    raise Abandoned
            # Most are aimed at the worst instant: an agent has started a task and not yet said so.
            agent = self.dice.choice(self.agents)
            agent.starting.clear()
            if self.dice.random() < 0.7 and agent.starting.wait(3):
                self.evidence.tally["crashes during a create"] += 1
            self._crash(target, agent, seconds=self.dice.uniform(0, 3))

    def _crash(self, target, agent, *, seconds):
        if target == "agent":
            agent.go_off_the_network(seconds)
        else:
            with self.board.services[target].down():
                time.sleep(seconds)
        self.evidence.tally[f"crashes of {target.rstrip('12')}"] += 1
        self.say(f"{self.people.dispatched} dispatched. Crashed {target}.")


def _see_through(work, *, beside):
    """Wait for the work, and raise at once whatever goes wrong in it or beside it."""
    while True:
        is_done = all(future.done() for future in work)
        for future in wait([*work, *beside], 0 if is_done else 1, FIRST_EXCEPTION).done:
            future.result()
        if is_done:
            return
