"""The three simulated cloud agents, a runner and GitHub, and what each of them may do next."""

import itertools
from contextlib import ExitStack

from django.utils import timezone

from backlog.simulator.copilot import CopilotSimulator
from backlog.simulator.cursor import CursorSimulator
from backlog.simulator.faults import Drop, Html, Malformed, Status
from backlog.simulator.jules import JulesSimulator
from backlog.states import Phase
from tests.properties.runner import AGENT as ON_RUNNER
from tests.properties.runner import Runner

CLOUDS = ("jules", "copilot", "cursor")
NAMES = (*CLOUDS, ON_RUNNER)
PLANNERS = ("jules", ON_RUNNER)
STOPPABLE = ("jules", "cursor", ON_RUNNER)
REPOS = ("acme/shop", "acme/secret")

FAULTS = (Drop(), Status(500), Malformed(), Html(502))
# An agent that answers with one of these has not acted, apart from Jules's FAILED_PRECONDITION.
REFUSALS = (Status(429, retry_after=20), Status(400), Status(401), Status(404))
DOUBTFUL_REFUSAL = Status(400, "FAILED_PRECONDITION")

# What each state means, written out afresh so that the product's own tables are checked too.
UNFINISHED = {
    **dict.fromkeys(["QUEUED", "queued", "CREATING"], Phase.QUEUED),
    **dict.fromkeys(["IN_PROGRESS", "in_progress", "RUNNING", "working"], Phase.RUNNING),
    **dict.fromkeys(
        ["AWAITING_USER_FEEDBACK", "waiting_for_user", "needs_reply"], Phase.NEEDS_REPLY
    ),
    **dict.fromkeys(["AWAITING_PLAN_APPROVAL", "needs_approval"], Phase.NEEDS_APPROVAL),
    "preparing": Phase.RUNNING,
    "PAUSED": Phase.PAUSED,
}
COMPLETED = ("COMPLETED", "completed", "FINISHED", "finished")
GIVEN_UP = {
    **dict.fromkeys(["FAILED", "failed", "timed_out", "ERROR", "EXPIRED"], Phase.FAILED),
    **dict.fromkeys(["cancelled", "CANCELLED", "stopped"], Phase.STOPPED),
}
UNHEARD_OF = "DAYDREAMING"

COMMON_MOVES = {
    "fail": lambda task: task.fail("The build is broken."),
    "open a pull request": lambda task: task.complete(),
    "work": lambda task: task.work(),
    "ask": lambda task: task.ask("Which database?"),
    "finish empty-handed": lambda task: task.complete(pull_request=False),
    "vanish": lambda task: task.vanish(),
}
OWN_MOVES = {
    "jules": (
        lambda task: setattr(task, "state", "PAUSED"),
        lambda task: task.expire_plan() if task.state == "AWAITING_PLAN_APPROVAL" else task.work(),
        lambda task: setattr(task, "state", UNHEARD_OF),
    ),
    "copilot": (
        lambda task: task.open_draft(),
        lambda task: task.move_to("cancelled"),
        lambda task: task.move_to("timed_out"),
    ),
    "cursor": (
        lambda task: task.complete(reported=False),
        lambda task: task.cancel(),
        lambda task: task.expire(),
    ),
    ON_RUNNER: (
        lambda job: job.fail("Out of credit.", blame="quota"),
        lambda job: job.fail("The disk is full.", blame="runner"),
        lambda job: setattr(job, "busy", True),
    ),
}
JOB_MOVES = {"finish empty-handed": lambda job: job.complete(patch=""), "vanish": lambda job: None}
MOVES = (*COMMON_MOVES, "plan", 0, 1, 2)


def has_vanished(task):
    return getattr(task, "vanished", False)


def is_alive(task):
    is_put_away = has_vanished(task) or getattr(task, "archived", False)
    return task.state in (*UNFINISHED, UNHEARD_OF) and not is_put_away


class Agents:
    def __init__(self, stack: ExitStack, *, with_runner=True):
        self.github = stack.enter_context(CopilotSimulator())
        self.clouds = {
            "jules": stack.enter_context(JulesSimulator(github=self.github)),
            "copilot": self.github,
            "cursor": stack.enter_context(CursorSimulator(github=self.github)),
        }
        for simulator in self.clouds.values():
            for repo in REPOS:
                simulator.add_source(repo)
        # Adding one takes the database.
        self.runner = Runner(self.github) if with_runner else None
        self.by_name = self.clouds | {ON_RUNNER: self.runner}
        self.plans = {}  # Each task's latest, and when it was proposed.
        self._plan_numbers = itertools.count(1)
        services = self.clouds | {"github": self.github}
        self.urls = {name: simulator.url for name, simulator in services.items()}
        self.keys = {name: simulator.key for name, simulator in services.items()}

    def tasks(self):
        return [(name, task) for name, each in self.by_name.items() for task in each.sessions]

    def unfinished(self):
        return [(name, task) for name, task in self.tasks() if is_alive(task)]

    def task_of(self, session):
        tasks = self.by_name[session.agent].sessions
        return next((task for task in tasks if task.id == session.remote_id), None)

    def pull_request_of(self, task):
        if task not in self.runner.sessions:
            return task.pull_request_url
        pulls = [pull.url for pull in self.github.pulls if pull.head == task.head_branch]
        return pulls[-1] if pulls else None

    def move(self, name, task, move):
        if name == ON_RUNNER and (self.runner.is_calling or (task.is_waiting and move != "fail")):
            return
        if move == "plan" and name in PLANNERS:
            self.propose_plan(task)
        elif move == "plan":
            task.work()
        else:
            moves = COMMON_MOVES | (JOB_MOVES if name == ON_RUNNER else {})
            (moves.get(move) or OWN_MOVES[name][move])(task)

    def propose_plan(self, task):
        text = f"Plan {next(self._plan_numbers)}."
        self.plans[task.id] = text, timezone.now()
        task.propose_plan([text])

    def spoil(self, name, fault, *, on, times, acted):
        if name == ON_RUNNER:
            self.runner.losses += [acted] * (times or 10)
            return
        if on == "stop":
            on = {"jules": "archive", "cursor": "cancel"}.get(name)
        elif on == "steer":
            on = {"jules": ("send_message", "approve_plan"), "cursor": "send_message"}.get(name)
        may_act = fault in FAULTS or (fault, name, on) == (DOUBTFUL_REFUSAL, "jules", "create")
        self.clouds[name].inject(fault, on, times, after=acted and may_act)

    def fill_up(self, name):
        """Have the account at the vendor's own limit, which our caps know nothing of."""
        if name == ON_RUNNER:
            self.runner.simulator.problem = "Its disk is nearly full."
        else:
            self.clouds[name].concurrent_limit = 0

    def revoke_key(self, name):
        if name in self.clouds:
            self.clouds[name].key = "another-key"

    def start_elsewhere(self, name):
        if name in self.clouds:
            self.clouds[name].add_session(repo=REPOS[0])

    def recover(self):
        self.runner.recover()
        for name, simulator in self.clouds.items():
            simulator.heal()
            simulator.start()
            simulator.key = self.keys[name]
            simulator.concurrent_limit = None
