"""A simulated runner. It calls the board as a real one does, and runs no agent and no git."""

from collections.abc import Callable, Iterable
from typing import Any
from uuid import uuid4

from backlog.simulator.exchange import Json
from backlog.simulator.github import GitHubSimulator
from backlog.simulator.runner.autopilot import Autopilot
from backlog.simulator.runner.job import Claim, Job

CHECK_IN = "/runner/v1/check-in"
REPORT = "/runner/v1/report"
VERSION = "simulated"
HOSTS = {
    "claude": ["api.anthropic.com"],
    "codex": ["api.openai.com"],
    "gemini": ["generativelanguage.googleapis.com"],
}

# Sends a body to one of the board's paths with the runner's token, and gives the status and JSON.
Post = Callable[[str, Json], tuple[int, Any]]


class Refused(Exception):
    def __init__(self, status: int, answer: object) -> None:
        super().__init__(f"The board answered {status}: {answer}")
        self.status = status


class RunnerSimulator:
    """Jobs stay put until they are moved, or take a step every `autopilot` seconds.

    It has no thread, and is for one thread at a time: it claims work, takes instructions and
    moves its autopilot when it checks in.
    """

    # Switches: assign to them at any time.
    slots = 10
    sandboxed = True
    problem = ""  # Why it takes no new work.
    silent = False  # It calls nobody, and keeps its reports for later.
    default_branch = "main"  # Of a repository that its GitHub does not have.

    def __init__(
        self,
        post: Post,
        agents: Iterable[str] = ("claude", "codex"),
        autopilot: float | None = None,
        github: GitHubSimulator | None = None,
    ) -> None:
        self.post = post
        self.autopilot = autopilot
        self.github = github
        self.instance = str(uuid4())
        self.offers: dict[str, Json] = {}
        self.jobs: dict[str, Job] = {}
        self.pilots: dict[str, Autopilot] = {}
        for agent in agents:
            self.offer(agent)

    @property
    def sessions(self) -> list[Job]:
        """Oldest first, after checking in for any that are new."""
        self.check_in()
        return list(self.jobs.values())

    def offer(
        self,
        agent: str,
        hosts: Iterable[str] | None = None,
        models: Iterable[str] = (),
        missing_key: str = "",
    ) -> None:
        """Offer an agent from the next check-in on, or change what is said of it."""
        self.offers[agent] = {
            "agent": agent,
            "version": VERSION,
            "hosts": list(HOSTS.get(agent, ["models.example"]) if hosts is None else hosts),
            "models": list(models),
            "missing_key": missing_key,
        }

    def check_in(self) -> None:
        """Claim work and take instructions and stops, until the board has no more."""
        if self.silent:
            return
        self._deliver()
        while self._follow(self._send(CHECK_IN, self._standing())):
            pass
        for pilot in self.pilots.values():
            pilot.catch_up()

    def leave(self) -> None:
        """Say goodbye, and go silent."""
        self._send(CHECK_IN, {**self._standing(), "leaving": True})
        self.silent = True

    def _standing(self) -> Json:
        return {
            "instance": self.instance,
            "version": VERSION,
            "sandboxed": self.sandboxed,
            "slots": self.slots,
            "problem": self.problem,
            "offers": list(self.offers.values()),
            "holding": [
                {"job": job.id, "claim": job.claim.number, "heard": job.claim.heard}
                for job in self.jobs.values()
                if job.claim.is_held
            ],
        }

    def _follow(self, orders: Json) -> bool:
        """Whether any of the orders was new."""
        taken = [self._start(assignment) for assignment in orders["start"]]
        taken += [self._instruct(instruction) for instruction in orders["instructions"]]
        for job_id in orders["stop"]:
            if not self.jobs[job_id].is_over:
                self.jobs[job_id].stop()
        return any(taken)

    def _start(self, assignment: Json) -> bool:
        claim = Claim(assignment, reported=assignment["reported"])
        job = self.jobs.get(assignment["job"])
        if job and job.claim.number >= claim.number:
            return False
        if job is None:
            job = self.jobs[assignment["job"]] = Job(
                id=assignment["job"],
                claim=claim,
                default_branch=self._default_branch(assignment["repo"]),
                deliver=self._deliver,
                on_push=self._push,
            )
        if claim.reported:
            job.claim = claim
            job.fail("The runner lost its record of this task.")
            return True
        job.follow_up(claim)
        if self.autopilot is not None:
            self.pilots[job.id] = Autopilot(job, self.autopilot)
        return True

    def _instruct(self, instruction: Json) -> bool:
        job = self.jobs[instruction["job"]]
        is_new = (
            instruction["claim"] == job.claim.number and instruction["number"] > job.claim.heard
        )
        if job.is_over or not is_new:
            return False
        job.obey(instruction)
        return True

    def _deliver(self) -> None:
        for job in self.jobs.values():
            while job.claim.unsent and not self.silent:
                self._send(REPORT, job.claim.unsent[0])
                del job.claim.unsent[0]

    def _send(self, path: str, body: Json) -> Any:
        status, answer = self.post(path, body)
        if status not in (200, 204):
            raise Refused(status, answer)
        return answer

    def _default_branch(self, repo: str) -> str:
        source = self.github and self.github.sources.get(repo.lower())
        return source.default_branch if source else self.default_branch

    def _push(self, job: Job) -> None:
        if self.github:
            self.github.push(job.assignment["repo"], job.head_branch)
