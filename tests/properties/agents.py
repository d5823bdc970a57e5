"""The three simulated agents and GitHub, and what each of them may do next."""

from contextlib import ExitStack

from backlog.simulator.copilot import CopilotSimulator
from backlog.simulator.cursor import CursorSimulator
from backlog.simulator.faults import Drop, Html, Malformed, Status
from backlog.simulator.jules import JulesSimulator
from backlog.states import Phase

NAMES = ("jules", "copilot", "cursor")
REPOS = ("acme/shop", "acme/secret")

FAULTS = (Drop(), Status(500), Malformed(), Html(502))
# An agent that answers with one of these has not acted, apart from Jules's FAILED_PRECONDITION.
REFUSALS = (Status(429, retry_after=20), Status(400), Status(401), Status(404))
DOUBTFUL_REFUSAL = Status(400, "FAILED_PRECONDITION")

# What each state means, written out afresh so that the product's own tables are checked too.
UNFINISHED = {
    **dict.fromkeys(["QUEUED", "queued", "CREATING"], Phase.QUEUED),
    **dict.fromkeys(["IN_PROGRESS", "in_progress", "RUNNING"], Phase.RUNNING),
    **dict.fromkeys(["AWAITING_USER_FEEDBACK", "waiting_for_user"], Phase.NEEDS_REPLY),
    "AWAITING_PLAN_APPROVAL": Phase.NEEDS_APPROVAL,
    "PAUSED": Phase.PAUSED,
}
COMPLETED = ("COMPLETED", "completed", "FINISHED")
GIVEN_UP = {
    **dict.fromkeys(["FAILED", "failed", "timed_out", "ERROR", "EXPIRED"], Phase.FAILED),
    **dict.fromkeys(["cancelled", "CANCELLED"], Phase.STOPPED),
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
        lambda task: task.propose_plan(),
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
}
MOVES = (*COMMON_MOVES, 0, 1, 2)


class Agents:
    def __init__(self, stack: ExitStack):
        self.github = stack.enter_context(CopilotSimulator())
        self.by_name = {
            "jules": stack.enter_context(JulesSimulator(github=self.github)),
            "copilot": self.github,
            "cursor": stack.enter_context(CursorSimulator(github=self.github)),
        }
        for simulator in self.by_name.values():
            for repo in REPOS:
                simulator.add_source(repo)
        services = self.by_name | {"github": self.github}
        self.urls = {name: simulator.url for name, simulator in services.items()}
        self.keys = {name: simulator.key for name, simulator in services.items()}

    def tasks(self):
        return [(name, task) for name, each in self.by_name.items() for task in each.sessions]

    def unfinished(self):
        return [
            (name, task)
            for name, task in self.tasks()
            if task.state in (*UNFINISHED, UNHEARD_OF)
            and not (task.vanished or getattr(task, "archived", False))
        ]

    def task_of(self, session):
        tasks = self.by_name[session.agent].sessions
        return next((task for task in tasks if task.id == session.remote_id), None)

    def move(self, name, task, move):
        (COMMON_MOVES.get(move) or OWN_MOVES[name][move])(task)

    def spoil(self, name, fault, *, on, times, acted):
        may_act = fault in FAULTS or (fault, name, on) == (DOUBTFUL_REFUSAL, "jules", "create")
        self.by_name[name].inject(fault, on, times, after=acted and may_act)

    def fill_up(self, name, *, full):
        """Have the account at the vendor's own limit, which our caps know nothing of."""
        self.by_name[name].concurrent_limit = 0 if full else None

    def revoke_key(self, name):
        self.by_name[name].key = "another-key"

    def recover(self):
        for name, simulator in self.by_name.items():
            simulator.heal()
            simulator.start()
            simulator.key = self.keys[name]
            self.fill_up(name, full=False)
