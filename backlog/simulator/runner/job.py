"""One job on a simulated runner. Its methods do what the runner and its agent would do next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from backlog.simulator.exchange import Json
from backlog.simulator.samples import FULL_PATCH

ENDINGS = ("finished", "failed", "stopped")
PLAN = ("Read the code and run its tests", "Make the change", "Add tests and check the result")
SUMMARY = "I made the change and added tests."
BASE_COMMIT = "b" * 40


@dataclass(eq=False)
class Claim:
    """One turn at a job: the first, or a follow-up."""

    assignment: Json
    stage: str = "preparing"
    reported: int = 0
    # The numbers of the last instruction that was stored, and of the last that the agent got.
    heard: int = 0
    obeyed: int = 0
    check: str = "not_run"
    unsent: list[Json] = field(default_factory=list)

    @property
    def number(self) -> int:
        return int(self.assignment["claim"])

    @property
    def is_held(self) -> bool:
        return self.stage not in ENDINGS or bool(self.unsent)


@dataclass(eq=False, kw_only=True)
class Job:
    id: str
    claim: Claim
    default_branch: str
    # Sends whatever reports are unsent.
    deliver: Callable[[], None] = field(repr=False)
    # Runs whenever the branch is pushed.
    on_push: Callable[["Job"], None] = field(repr=False)
    # What people have written to it: answers, instructions and follow-ups.
    messages: list[str] = field(default_factory=list)
    patch: str = ""
    approved: bool = False
    pushed: bool = False
    # While it is, instructions are stored, but do not reach the agent.
    busy: bool = False

    @property
    def assignment(self) -> Json:
        return self.claim.assignment

    @property
    def state(self) -> str:
        return self.claim.stage

    @property
    def is_over(self) -> bool:
        return self.state in ENDINGS

    @property
    def is_waiting(self) -> bool:
        return self.state in ("needs_approval", "needs_reply")

    @property
    def prompt(self) -> str:
        return str(self.assignment["prompt"])

    @property
    def model(self) -> str:
        """The one that was asked for."""
        return str(self.assignment["model"])

    @property
    def head_branch(self) -> str:
        return str(self.assignment["branch"])

    def report(self, stage: str, *entries: Json, **changes: object) -> None:
        """Tell the board anything that a report can hold."""
        claim = self.claim
        if self.is_over:
            raise ValueError(f"The job has {claim.stage}, so it has nothing more to report.")
        if not claim.reported:
            base = self.assignment["base_branch"] or self.default_branch
            changes = {"base_branch": base, "base_commit": BASE_COMMIT, **changes}
        claim.stage = stage
        claim.reported += 1
        place = {"job": self.id, "claim": claim.number, "number": claim.reported}
        claim.unsent.append(
            {**place, "obeyed": claim.obeyed, "stage": stage, "entries": list(entries), **changes}
        )
        self.deliver()

    def say(self, text: str) -> None:
        self.report("working", {"kind": "agent_message", "text": text})

    def work(
        self,
        title: str = "Working on the change",
        command: str = "",
        output: str = "",
        exit_code: int = 0,
        *,
        patch: str | None = None,
    ) -> None:
        """Run a command or edit files. `patch` is all of the job's changes so far."""
        self.patch = patch or self.patch
        self.report("working", _progress(title, command, output, exit_code), diff=patch)

    def list_todo(self, steps: Sequence[str], done: int = 0) -> None:
        """Show a to-do list. The step after the first `done` is in progress."""
        statuses = ["completed"] * done + ["in_progress"] + ["pending"] * len(steps)
        pairs = zip(steps, statuses, strict=False)
        self.report("working", todo=[{"title": step, "status": status} for step, status in pairs])

    def spend(self, tokens: int, cost_usd: float | None = None, model: str | None = None) -> None:
        """Give this claim's totals."""
        self.report(self.state, tokens=tokens, cost_usd=cost_usd, model=model)

    def propose_plan(self, steps: Sequence[str] = PLAN) -> None:
        text = "\n".join(f"{number}. {step}" for number, step in enumerate(steps, start=1))
        self.report("needs_approval", {"kind": "plan", "text": text})

    def ask(self, question: str, choices: Sequence[str] = ()) -> None:
        entry = {"kind": "agent_message", "text": question, "choices": list(choices)}
        self.report("needs_reply", entry)

    def check(self, passes: bool = True, output: str = "") -> None:
        """Run the repository's check command. The job ends with the last result."""
        self.claim.check = "passed" if passes else "failed"
        command = self.assignment["check_command"] or "make check"
        title = f"The check {self.claim.check}"
        self.report("checking", _progress(title, command, output, exit_code=int(not passes)))

    def complete(self, patch: str = FULL_PATCH, summary: str = SUMMARY) -> None:
        """Push and finish. With an empty `patch` there is nothing to push."""
        if patch:
            self.patch, self.pushed = patch, True
            self.on_push(self)
        last_words = {"kind": "agent_message", "text": summary}
        self._end("finished", last_words, diff=patch or None, summary=summary, changed=bool(patch))

    def fail(self, reason: str = "The agent exited with status 1.", blame: str = "task") -> None:
        """The blame is the task's, the runner's or the quota's."""
        self._end("failed", failure=reason, blame=blame)

    def stop(self) -> None:
        self._end("stopped")

    def follow_up(self, claim: Claim) -> None:
        self.claim = claim
        if text := self.assignment["follow_up"]:
            self._hear(text)

    def obey(self, instruction: Json) -> None:
        self.claim.heard = instruction["number"]
        if self.busy:
            return
        self.claim.obeyed = instruction["number"]
        if instruction["approves"]:
            self.approved = True
            self.report("working", {"kind": "plan_approved"})
        else:
            self._hear(instruction["text"])

    def _hear(self, text: str) -> None:
        self.messages.append(text)
        self.report("working", {"kind": "user_message", "text": text})

    def _end(self, stage: str, *entries: Json, **changes: object) -> None:
        self.report(stage, *entries, pushed=self.pushed, check=self.claim.check, **changes)


def _progress(title: str, command: str, output: str, exit_code: int) -> Json:
    ran = {"command": command, "output": output, "exit_code": exit_code} if command else {}
    return {"kind": "progress", "title": title, **ran}
