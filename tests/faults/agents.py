"""Simulated agents that misbehave, do their tasks, and write down what really reached them."""

import random
import re
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress

import httpx

from backlog.simulator.copilot import CopilotSimulator
from backlog.simulator.cursor import CursorSimulator
from backlog.simulator.faults import Drop, Html, Malformed, Stall, Status
from backlog.simulator.jules import JulesSimulator
from backlog.simulator.runner import RunnerSimulator
from tests.faults.client import NoAnswer
from tests.faults.evidence import WORDS, Create, Ending, Task

FAILURE = "The build is broken."
STEPS = 5
WORKING = (
    *("QUEUED", "IN_PROGRESS", "queued", "in_progress"),
    *("CREATING", "RUNNING", "preparing", "working"),
)
WAITING = ("AWAITING_PLAN_APPROVAL", "AWAITING_USER_FEEDBACK", "needs_approval", "needs_reply")
# Each of these can spoil a write before it takes effect, or spoil only its answer.
DOUBTFUL = (Drop(), Status(500), Status(503), Html(502), Malformed(), Stall(2))


class Agent:
    """Words in a prompt or message set a task's course: [plan], [ask], [fail] and [no pull]."""

    def __init__(self, evidence):
        self.evidence = evidence
        self.holding = True  # No task ends until this is cleared.
        self.starting = threading.Event()  # Set as a task starts, before the board can know.
        self.orders = {}  # The order that each task is for, by its id.
        self._steps, self._asked = Counter(), set()
        self._plans = defaultdict(list)

    @property
    def concurrent(self):
        going = [task for task in self.tasks if task.state in (*WORKING, *WAITING)]
        return sum(self.orders.get(task.id) not in self.evidence.let_go for task in going)

    def step(self):
        for task in self.tasks:
            if task.state in WORKING:
                self._advance(task)

    def record_evidence(self):
        for task in self.tasks:
            self.evidence.endings[task.id] = self._ending(task)
            self.evidence.heard[task.id] = [
                found[0] for text in _said_to(task) for found in WORDS.finditer(text)
            ]

    def _started(self, task):
        self.orders[task.id] = int(WORDS.search(task.prompt)["order"])
        self.evidence.tasks.append(Task(task.id, self.name, time.monotonic(), self.concurrent))
        self.starting.set()

    def _advance(self, task):
        said, self._steps[task.id] = _said_to(task), self._steps[task.id] + 1
        if "[plan]" in task.prompt and not self._is_approved(task):
            self._propose_plan(task)
        elif "[ask]" in task.prompt and task.id not in self._asked:
            self._asked.add(task.id)
            task.ask("Which database?")
        elif self._steps[task.id] == 1:
            task.work()
        elif self._steps[task.id] >= STEPS and not self.holding:
            del self._steps[task.id]
            task.fail(FAILURE) if "[fail]" in said[-1] else self._complete(task)

    def _propose_plan(self, task):
        plans = self._plans[task.id]
        plans.append(f"Plan {len(plans) + 1} for {task.id}.")
        task.propose_plan(plans[-1:])

    def _complete(self, task):
        task.complete(pull_request="[no pull]" not in task.prompt)

    def _pull_request(self, task):
        return task.pull_request_url

    def _ending(self, task):
        if task.state in ("FAILED", "failed", "ERROR"):
            return Ending("failed", FAILURE)
        if task.state in ("PAUSED", "CANCELLED", "stopped"):
            return Ending("stopped")
        if task.state in (*WORKING, *WAITING):
            return Ending("alive")
        url = self._pull_request(task)
        return Ending("needs_review", url) if url else Ending("done")


def _said_to(task):
    return [task.prompt, *getattr(task, "messages", ())]


class Cloud(Agent):
    """It has no limits of its own, so whatever the board sends it will start."""

    # These cost a minute or so each.
    costly_faults = (Stall(23),)

    def __init__(self, evidence, simulator):
        super().__init__(evidence)
        self.simulator, simulator.latency = simulator, 0.05
        add_session = simulator.add_session

        def start(*arguments, **options):
            task = add_session(*arguments, **options)
            self._started(task)
            return task

        simulator.add_session = start

    @property
    def tasks(self):
        return self.simulator.sessions

    def step(self):
        with self.simulator.lock:
            super().step()

    def misbehave(self, *, seed, chance, costly):
        """`chance` is that of each kind of fault, on each write."""
        routes, inject = self.simulator.routes, self.simulator.inject
        reads = tuple(route.name for route in routes if route.method == "GET")
        writes = tuple(route.name for route in routes if route.method != "GET")
        self.simulator.random.seed(f"{seed} {self.name}")
        slow_down = Status(429, retry_after=1)
        inject(slow_down, on=writes, times=None, chance=chance)
        inject(slow_down, on=reads, times=None, chance=0.003)
        for fault in DOUBTFUL:
            inject(fault, on=writes, times=None, chance=chance, after=True)
            inject(fault, on=writes, times=None, chance=chance / 2)
            inject(fault, on=reads, times=None, chance=0.01)
        for fault in self.costly_faults if costly else ():
            for after in (True, False):
                inject(fault, on="create", times=None, chance=0.002, after=after)

    def heal(self):
        self.simulator.heal()

    def go_off_the_network(self, seconds):
        self.simulator.stop()
        time.sleep(seconds)
        self.simulator.start()

    def record_evidence(self):
        super().record_evidence()
        calls = list(self.simulator.calls)
        self.evidence.creates[self.name] = [
            Create(re.search(r"acme/\w+", f"{call.path} {call.body}")[0], call.at)
            for call in calls
            if call.name == "create"
        ]
        self.evidence.spoiled[self.name] = Counter(
            "reads" if call.method == "GET" else "writes" for call in calls if call.fault
        )


class Copilot(Cloud):
    name = "copilot"

    def __init__(self, evidence, port):
        super().__init__(evidence, CopilotSimulator(port=port))


class Cursor(Cloud):
    name = "cursor"

    def __init__(self, evidence, port, github):
        super().__init__(evidence, CursorSimulator(port=port, github=github))
        self.simulator.requests_per_minute, self.simulator.rations_repositories = None, False


class Jules(Cloud):
    name = "jules"
    # Its refusal can be false.
    costly_faults = (Stall(23), Status(400, "FAILED_PRECONDITION"))

    def __init__(self, evidence, port, github):
        super().__init__(evidence, JulesSimulator(port=port, github=github))
        self.simulator.activity_lists_per_minute = None
        self.simulator.overlapping_creates_fail = False

    def replace_plan(self, task_id):
        with self.simulator.lock:
            [task] = [task for task in self.tasks if task.id == task_id]
            if task.state == "AWAITING_PLAN_APPROVAL":
                self._propose_plan(task)

    def _is_approved(self, task):
        is_approved = any("planApproved" in each.content for each in task.activities)
        if is_approved:
            self.evidence.plans_approved.add(self._plans[task.id][-1])
        return is_approved


class Runner(Agent):
    """It calls the board over HTTP, from the thread that moves its jobs."""

    name = "claude"

    def __init__(self, evidence, github):
        super().__init__(evidence)
        self.github, self.client = github, None
        self.simulator = RunnerSimulator(self._post, [self.name], github=github)
        self.simulator.slots = 1000
        self._dice, self._chance, self._back_at = random.Random(), 0, 0
        self._handed_over = set()
        evidence.creates[self.name], evidence.spoiled[self.name] = [], Counter()

    @property
    def tasks(self):
        return list(self.simulator.jobs.values())

    def step(self):
        self.simulator.silent = True
        super().step()
        self.simulator.silent = time.monotonic() < self._back_at
        with suppress(NoAnswer):
            self.simulator.check_in()

    def misbehave(self, *, seed, chance, costly):
        self._dice.seed(f"{seed} {self.name}")
        self._chance = chance * 2

    def heal(self):
        self._chance = 0

    def go_off_the_network(self, seconds):
        self._back_at = time.monotonic() + seconds

    def _post(self, path, body):
        asked_at = time.monotonic()
        self._perhaps_lose("calls")
        try:
            answer = self.client.post(path, json=body)
        except httpx.TransportError as error:
            raise NoAnswer from error
        if answer.is_server_error:
            raise NoAnswer
        self._perhaps_lose("answers")
        orders = answer.json() if answer.content else {}
        for assignment in orders.get("start", ()):
            if assignment["job"] not in self._handed_over:
                self._handed_over.add(assignment["job"])
                self.evidence.creates[self.name].append(Create(assignment["repo"], asked_at))
        return answer.status_code, orders

    def _perhaps_lose(self, what):
        for job in self.tasks:
            if job.id not in self.orders:
                self._started(job)
        if self._dice.random() < self._chance:
            self.evidence.spoiled[self.name][what] += 1
            raise NoAnswer

    def _is_approved(self, job):
        if job.approved:
            self.evidence.plans_approved.add(self._plans[job.id][-1])
        return job.approved

    def _complete(self, job):
        job.complete()

    def _pull_request(self, job):
        pull = self.github.find_pull(job.assignment["repo"], job.head_branch)
        return pull and pull.url
