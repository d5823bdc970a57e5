"""Moves a job's latest claim along a believable course: a plan, a question, a fix and a push.

A tag in the prompt picks another: `[sim:fail]` fails, and `[sim:hang]` works but never ends.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from backlog.simulator import samples
from backlog.simulator.runner.job import PLAN, SUMMARY, Job

FAILURE = (
    "The setup command failed: there is no legacy-payments 0.9 to install. "
    "Fix the requirements or the command, then dispatch again."
)
FAILING_TEST = """\
FAILED simulated/test_greeting.py::test_a_blank_name_is_a_guest
AssertionError: assert 'Hello,  !' == 'Hello, guest!'
1 failed, 25 passed in 1.42s
"""
FIX_ROUNDS = 3
MODELS = {"claude": "claude-sonnet-4-6", "codex": "gpt-5.4"}
TOKENS_PER_STEP = 23_400
# The other agents report only tokens.
DOLLARS_PER_TOKEN = {"claude": 2.6e-6, "opencode": 2.6e-6}


def cost_of(agent: str, tokens: int) -> float | None:
    return round(tokens * DOLLARS_PER_TOKEN[agent], 4) if agent in DOLLARS_PER_TOKEN else None


@dataclass(frozen=True, kw_only=True)
class Script:
    """What the agent says and does. A blank leaves its step out."""

    failure: str = ""
    plan: Sequence[str] = PLAN
    question: str = "Should the old behaviour stay available?"
    choices: Sequence[str] = ("Remove it", "Keep it behind a setting")
    patch: str = samples.FULL_PATCH
    # What the check prints until the agent has fixed its work, if it ever does.
    failing_test: str = FAILING_TEST
    fixes: bool = True
    summary: str = SUMMARY
    ends: bool = True

    @classmethod
    def for_prompt(cls, prompt: str) -> Self:
        return cls(failure=FAILURE * ("[sim:fail]" in prompt), ends="[sim:hang]" not in prompt)


class Autopilot:
    """Has no thread: it catches up with the clock when asked, so a test's clock drives it too."""

    def __init__(self, job: Job, seconds_per_step: float, script: Script | None = None) -> None:
        self._job = job
        self._script = script or Script.for_prompt(job.prompt)
        self._pace = timedelta(seconds=seconds_per_step)
        self._due = datetime.now(UTC) + self._pace
        self._tokens = 0
        self._steps = self._revise() if job.assignment["follow_up"] else self._work()

    def catch_up(self) -> None:
        now = datetime.now(UTC)
        while self._due <= now and self._step():
            self._due += self._pace
        if self._job.is_waiting:
            self._due = now + self._pace

    def hurry(self) -> None:
        """Take every step that needs no person, at once."""
        while self._step():
            pass

    def _step(self) -> bool:
        job = self._job
        if job.is_over or job.is_waiting:
            return False
        return next(self._steps, False) is None

    def _work(self) -> Iterator[None]:
        """Each `yield` ends a step."""
        job, script = self._job, self._script
        if script.failure:
            job.fail(script.failure)
            return
        self._spend()
        job.say("I will read the code and run its tests before changing anything.")
        job.work("Ran the existing tests", "pytest -q", "24 passed in 1.31s\n")
        yield
        while job.assignment["require_plan_approval"] and not job.approved:
            job.propose_plan(script.plan)
            yield
        self._spend()
        job.list_todo(script.plan, done=1)
        if script.question:
            job.ask(script.question, script.choices)
        yield
        self._spend()
        job.work("Made the change", patch=script.patch)
        job.list_todo(script.plan, done=len(script.plan) - 1)
        yield
        if script.ends:
            yield from self._check()
            job.list_todo(script.plan, done=len(script.plan))
            job.complete(script.patch, script.summary)

    def _check(self) -> Iterator[None]:
        job, script = self._job, self._script
        failures = (1 if script.fixes else FIX_ROUNDS) if script.failing_test else 0
        for _ in range(failures):
            job.check(passes=False, output=script.failing_test)
            yield
            self._spend()
            job.say("The check found a case that I missed. I will fix that.")
        job.check(script.fixes, "26 passed in 1.38s\n" if script.fixes else script.failing_test)
        yield

    def _revise(self) -> Iterator[None]:
        job = self._job
        path = f"simulated/follow-up-{job.claim.number}.md"
        patch = job.patch + samples.new_file_patch(path, "Revised after your feedback.")
        self._spend()
        job.work("Revised the change", patch=patch)
        yield
        job.check(output="27 passed in 1.40s\n")
        yield
        job.complete(patch, "I revised the change as you asked.")

    def _spend(self) -> None:
        job, agent = self._job, self._job.assignment["agent"]
        self._tokens += TOKENS_PER_STEP + len(job.prompt) * 20
        job.spend(self._tokens, cost_of(agent, self._tokens), job.model or MODELS.get(agent))
