"""A simulated Jules that misbehaves, and writes down what really reached it."""

import threading
import time
from collections import Counter

from backlog.simulator.faults import Drop, Html, Malformed, Stall, Status
from backlog.simulator.jules import JulesSimulator
from backlog.simulator.jules.autopilot import FAILURE
from backlog.simulator.jules.source import SOURCE_PREFIX
from tests.faults.evidence import Create, Ending, Task

READS = ("get_source", "list_sessions", "get_session", "list_activities")
# Each of these can spoil a create before it takes effect, or spoil only its answer.
DOUBTFUL = (Drop(), Status(500), Status(503), Html(502), Malformed(), Stall(2))
# These cost a minute or so each: a stall that outlasts the client, and Jules's false refusal.
COSTLY = (Stall(23), Status(400, "FAILED_PRECONDITION"))


class FaultyJules(JulesSimulator):
    """It has no limits and deduplicates nothing, so whatever the board sends it will start."""

    activity_lists_per_minute = None
    overlapping_creates_fail = False

    def __init__(self, evidence, **options):
        super().__init__(**options)
        self.latency = 0.05
        self.evidence = evidence
        self.holding = True  # No task moves until `let_tasks_move`.
        self.starting = threading.Event()  # Set as a task starts, before the board can know.

    def misbehave(self, *, seed, chance, costly):
        """`chance` is that of each kind of fault, on each create."""
        self.random.seed(seed)
        slow_down = Status(429, retry_after=1)
        self.inject(slow_down, on="create", times=None, chance=chance)
        self.inject(slow_down, on=READS, times=None, chance=0.003)
        for fault in DOUBTFUL:
            self.inject(fault, on="create", times=None, chance=chance, after=True)
            self.inject(fault, on="create", times=None, chance=chance / 2)
            self.inject(fault, on=READS, times=None, chance=0.01)
        for fault in COSTLY if costly else ():
            for after in (True, False):
                self.inject(fault, on="create", times=None, chance=0.002, after=after)

    def let_tasks_move(self):
        with self.lock:
            self.holding = False
            for session in self.sessions:
                session.complete()

    def add_session(self, **options):
        session = super().add_session(**options | {"autopilot": not self.holding})
        task = Task(session.id, session.title, time.monotonic(), self.concurrent)
        self.evidence.tasks.append(task)
        self.starting.set()
        return session

    def record_evidence(self):
        self.evidence.creates = [
            Create(call.body["sourceContext"]["source"].removeprefix(SOURCE_PREFIX), call.at)
            for call in self.calls
            if call.name == "create"
        ]
        self.evidence.spoiled = Counter(
            f"{'creates' if call.name == 'create' else 'reads'} spoiled by {_name(call.fault)}"
            for call in self.calls
            if call.fault
        )
        self.evidence.endings = {session.id: _ending(session) for session in self.sessions}


def _name(fault):
    return getattr(fault, "code", type(fault).__name__.lower())


def _ending(session):
    if session.state == "FAILED":
        return Ending("failed", FAILURE)
    if session.state != "COMPLETED":
        return Ending(session.state)
    url = session.pull_request_url
    return Ending("needs_review", url) if url else Ending("done", "without a pull request")
