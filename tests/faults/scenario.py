"""Dispatching while everything that can fail does. docs/reliability.md describes it."""

import random
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass

from tests.faults import checks
from tests.faults.board import Board
from tests.faults.evidence import Evidence
from tests.faults.faulty_jules import FaultyJules
from tests.faults.people import REVOKED, SECRET, TRUSTED, Abandoned, People
from tests.faults.services import reserve_port

CLIENTS = 3
SETTLING_SECONDS = 300
TARGETS = {
    "sqlite": ("web", "web", "agent"),
    "postgresql": ("web", "worker1", "worker2", "beat1", "beat2", "redis", "postgresql", "agent"),
}


@dataclass(frozen=True, kw_only=True)
class Scenario:
    dispatches: int
    slots: int
    # How many times over the targets are each crashed.
    rounds: int
    fault_chance: float
    costly_faults: bool
    # Longer than any stall, as the default of ten minutes is.
    unconfirmed_seconds: int
    poll_seconds: float
    # A task takes about six steps.
    step_seconds: float


QUICK = Scenario(
    dispatches=30,
    slots=5,
    rounds=1,
    fault_chance=0.04,
    costly_faults=False,
    unconfirmed_seconds=6,
    poll_seconds=1,
    step_seconds=0.4,
)
LONG = Scenario(
    dispatches=1000,
    slots=20,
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
        jules = FaultyJules(evidence, port=reserve_port(stack), autopilot=scenario.step_seconds)
        stack.enter_context(jules)
        for repo in (TRUSTED, REVOKED, SECRET):
            jules.add_source(repo)
        board = stack.enter_context(Board(folder, jules, poll_seconds=scenario.poll_seconds))
        board.env["DISPATCHER_UNCONFIRMED_SECONDS"] = str(scenario.unconfirmed_seconds)
        people = People(board.launch(database), evidence, seed=seed, dispatches=scenario.dispatches)
        people.prepare()

        test = FaultTest(board, jules, people, random.Random(seed), say)
        jules.misbehave(seed=seed, chance=scenario.fault_chance, costly=scenario.costly_faults)
        test.dispatch_and_crash(TARGETS[database], scenario.rounds)
        jules.heal()
        test.settle()
    return evidence


class FaultTest:
    def __init__(self, board, jules, people, dice, say):
        self.board, self.jules, self.people, self.dice, self.say = board, jules, people, dice, say
        self.evidence = people.evidence

    def dispatch_and_crash(self, targets, rounds):
        people = self.people
        with ThreadPoolExecutor(CLIENTS + 4) as pool:
            try:
                admins = [
                    pool.submit(people.keep_changing_consent),
                    pool.submit(people.keep_raising_the_daily_cap),
                ]
                work = [pool.submit(people.keep_dispatching) for _ in range(CLIENTS)]
                work.append(pool.submit(self._keep_crashing, targets, rounds))
                work.append(pool.submit(self._let_the_slots_fill))
                while not all(future.done() for future in work):
                    for future in wait([*work, *admins], 1, FIRST_EXCEPTION).done:
                        future.result()
            except BaseException:
                people.abandoned = True
                raise
            finally:
                people.over.set()
        for future in [*work, *admins]:
            future.result()

    def settle(self):
        """Wait for the board to come right, and take its word for where everything stands."""
        began, people, evidence = time.monotonic(), self.people, self.evidence
        self.say("The faults have stopped.")
        people.raise_daily_cap(people.dispatches)
        # A task that the agent accepts also ends any rest that the queue is taking.
        people.dispatch(title="After the faults", prompt="Do it.", repo=TRUSTED)
        while time.monotonic() - began < SETTLING_SECONDS:
            time.sleep(1)
            if not people.client.call("list_sessions", active_only=True, page_size=1)["sessions"]:
                self._gather()
                if not any(checks.unsettled(evidence)):
                    break
        evidence.tally["seconds to settle"] = round(time.monotonic() - began)
        self._gather()
        for item in evidence.acknowledged_notes.keys() & {item["id"] for item in evidence.items}:
            events = people.client.call("get_item", item_id=item)["events"]
            evidence.notes[item] = [event["text"] for event in events]
        stopped = [name for name, service in self.board.services.items() if not service.is_running]
        assert not stopped, f"These ended by themselves: {stopped}"

    def _gather(self):
        self.jules.record_evidence()
        self.evidence.items = self.people.client.rows("list_items", "items")
        self.evidence.sessions = self.people.client.rows("list_sessions", "sessions")

    def _let_the_slots_fill(self):
        """On a slow machine, tasks would otherwise end too soon for the cap to be tested."""
        people = self.people
        while self.jules.concurrent < self.evidence.slots and people.dispatched < people.dispatches:
            if people.over.wait(0.1):
                raise Abandoned
        time.sleep(3)
        self.jules.let_tasks_move()

    def _keep_crashing(self, targets, rounds):
        """Timed by the dispatches made and not by the clock, so a slow machine gets as many."""
        order = self.dice.sample(targets * rounds, len(targets) * rounds)
        moments = sorted(self.dice.sample(range(2, self.people.dispatches * 9 // 10), len(order)))
        for target, moment in zip(order, moments, strict=True):
            while self.people.dispatched < moment:
                if self.people.over.wait(0.05):
                    raise Abandoned
            # Most are aimed at the worst instant: the agent has started a task and not yet said so.
            self.jules.starting.clear()
            if self.dice.random() < 0.7 and self.jules.starting.wait(3):
                self.evidence.tally["crashes during a create"] += 1
            self._crash(target, seconds=self.dice.uniform(0, 3))

    def _crash(self, target, *, seconds):
        if target == "agent":
            self.jules.stop()
            time.sleep(seconds)
            self.jules.start()
        else:
            with self.board.services[target].down():
                time.sleep(seconds)
        self.evidence.tally[f"crashes of {target.rstrip('12')}"] += 1
        self.say(f"{self.people.dispatched} dispatched. Crashed {target}.")
