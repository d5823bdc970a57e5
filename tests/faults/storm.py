"""Dispatching while everything that can fail does. docs/reliability.md describes it."""

import random
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass

from tests.faults import checks
from tests.faults.board import Board
from tests.faults.crowd import FICKLE, SECRET, TRUSTED, Abandoned, Crowd
from tests.faults.evidence import Evidence
from tests.faults.services import reserve_port
from tests.faults.witness import Witness

CLIENTS = 3
SETTLING_SECONDS = 300
VICTIMS = {
    "sqlite": ("web", "web", "agent"),
    "postgresql": ("web", "worker1", "worker2", "beat1", "beat2", "redis", "postgresql", "agent"),
}


@dataclass(frozen=True, kw_only=True)
class Weather:
    dispatches: int
    slots: int
    # How many times over the victims are each crashed.
    rounds: int
    fault_chance: float
    costly_faults: bool
    # Longer than any stall, as the default of ten minutes is.
    unconfirmed_seconds: int
    poll_seconds: float
    # A task takes about six steps.
    step_seconds: float


QUICK = Weather(
    dispatches=30,
    slots=5,
    rounds=1,
    fault_chance=0.04,
    costly_faults=False,
    unconfirmed_seconds=6,
    poll_seconds=1,
    step_seconds=0.4,
)
LONG = Weather(
    dispatches=1000,
    slots=20,
    rounds=5,
    fault_chance=0.02,
    costly_faults=True,
    unconfirmed_seconds=30,
    poll_seconds=2,
    step_seconds=1,
)


def run(folder, database, weather, *, seed, say=lambda line: None):
    """Give the evidence, for `checks.breaches` to judge. The processes' logs stay in `folder`."""
    evidence = Evidence(slots=weather.slots)
    with ExitStack() as stack:
        jules = Witness(evidence, port=reserve_port(stack), autopilot=weather.step_seconds)
        stack.enter_context(jules)
        for repo in (TRUSTED, FICKLE, SECRET):
            jules.add_source(repo)
        board = stack.enter_context(Board(folder, jules, poll_seconds=weather.poll_seconds))
        board.env["DISPATCHER_UNCONFIRMED_SECONDS"] = str(weather.unconfirmed_seconds)
        crowd = Crowd(board.launch(database), evidence, seed=seed, dispatches=weather.dispatches)
        crowd.prepare()

        storm = Storm(board, jules, crowd, random.Random(seed), say)
        jules.misbehave(seed=seed, chance=weather.fault_chance, costly=weather.costly_faults)
        storm.rage(VICTIMS[database], weather.rounds)
        jules.heal()
        storm.settle()
    return evidence


class Storm:
    def __init__(self, board, jules, crowd, dice, say):
        self.board, self.jules, self.crowd, self.dice, self.say = board, jules, crowd, dice, say
        self.evidence = crowd.evidence

    def rage(self, victims, rounds):
        crowd = self.crowd
        with ThreadPoolExecutor(CLIENTS + 4) as pool:
            try:
                admins = [
                    pool.submit(crowd.keep_changing_consent),
                    pool.submit(crowd.keep_raising_the_daily_cap),
                ]
                work = [pool.submit(crowd.keep_dispatching) for _ in range(CLIENTS)]
                work.append(pool.submit(self._keep_crashing, victims, rounds))
                work.append(pool.submit(self._let_the_slots_fill))
                while not all(future.done() for future in work):
                    for future in wait([*work, *admins], 1, FIRST_EXCEPTION).done:
                        future.result()
            except BaseException:
                crowd.abandoned = True
                raise
            finally:
                crowd.over.set()
        for future in [*work, *admins]:
            future.result()

    def settle(self):
        """Wait for the board to come right, and take its word for where everything stands."""
        began, crowd, evidence = time.monotonic(), self.crowd, self.evidence
        self.say("The faults have stopped.")
        crowd.raise_daily_cap(crowd.dispatches)
        # A task that the agent accepts also ends any rest that the queue is taking.
        crowd.dispatch(title="After the storm", prompt="Do it.", repo=TRUSTED)
        while time.monotonic() - began < SETTLING_SECONDS:
            time.sleep(1)
            if not crowd.doors.call("list_sessions", active_only=True, page_size=1)["sessions"]:
                self._gather()
                if not any(checks.unsettled(evidence)):
                    break
        evidence.tally["seconds to settle"] = round(time.monotonic() - began)
        self._gather()
        for item in evidence.acknowledged_notes.keys() & {item["id"] for item in evidence.items}:
            events = crowd.doors.call("get_item", item_id=item)["events"]
            evidence.notes[item] = [event["text"] for event in events]
        stopped = [name for name, service in self.board.services.items() if not service.is_running]
        assert not stopped, f"These ended by themselves: {stopped}"

    def _gather(self):
        self.jules.testify()
        self.evidence.items = self.crowd.doors.rows("list_items", "items")
        self.evidence.sessions = self.crowd.doors.rows("list_sessions", "sessions")

    def _let_the_slots_fill(self):
        """On a slow machine, tasks would otherwise end too soon for the cap to be tested."""
        crowd = self.crowd
        while self.jules.concurrent < self.evidence.slots and crowd.dispatched < crowd.dispatches:
            if crowd.over.wait(0.1):
                raise Abandoned
        time.sleep(3)
        self.jules.stop_dawdling()

    def _keep_crashing(self, victims, rounds):
        """Timed by the dispatches made and not by the clock, so a slow machine gets as many."""
        order = self.dice.sample(victims * rounds, len(victims) * rounds)
        moments = sorted(self.dice.sample(range(2, self.crowd.dispatches * 9 // 10), len(order)))
        for victim, moment in zip(order, moments, strict=True):
            while self.crowd.dispatched < moment:
                if self.crowd.over.wait(0.05):
                    raise Abandoned
            # Most are aimed at the worst instant: the agent has started a task and not yet said so.
            self.jules.starting.clear()
            if self.dice.random() < 0.7 and self.jules.starting.wait(3):
                self.evidence.tally["crashes during a create"] += 1
            self._crash(victim, seconds=self.dice.uniform(0, 3))

    def _crash(self, victim, *, seconds):
        if victim == "agent":
            self.jules.stop()
            time.sleep(seconds)
            self.jules.start()
        else:
            with self.board.services[victim].down():
                time.sleep(seconds)
        self.evidence.tally[f"crashes of {victim.rstrip('12')}"] += 1
        self.say(f"{self.crowd.dispatched} dispatched. Crashed {victim}.")
