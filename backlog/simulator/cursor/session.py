"""One simulated cloud agent. Its methods do what Cursor would do next, in its latest run."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

from backlog.simulator.cursor.run import Run
from backlog.simulator.cursor.wire import timestamp
from backlog.simulator.exchange import Json

SUMMARY = "I made the change and added tests, which pass."


@dataclass(eq=False, kw_only=True)
class Session:
    id: str
    prompt: str
    title: str
    repo: str | None
    branch: str | None
    created_at: datetime
    auto_create_pr: bool
    open_pull: Callable[["Session"], str] = field(repr=False)
    model: str = ""  # The one that was asked for. No answer shows it.
    archived: bool = False
    listed: bool = True
    vanished: bool = False
    overrides: Json = field(default_factory=dict)  # Merged into its JSON as they are.
    pushed: bool = False
    pull_request_url: str | None = None
    reports_pull_request: bool = True  # Otherwise `prUrl` is missing, though one was opened.
    runs: list[Run] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.runs = [Run(prompt=self.prompt, created_at=self.created_at)]

    @property
    def run(self) -> Run:
        return self.runs[-1]

    @property
    def state(self) -> str:
        return self.run.status

    @state.setter
    def state(self, state: str) -> None:
        self.run.status = state

    @property
    def messages(self) -> list[str]:
        return [text for run in self.runs for text in (run.prompt, *run.steers)][1:]

    @property
    def url(self) -> str:
        return f"https://cursor.com/agents/{self.id}"

    @property
    def headline(self) -> str:
        return (self.title or self.prompt).strip().partition("\n")[0][:100]

    @property
    def head_branch(self) -> str:
        return f"cursor/task-{self.id[-8:]}"

    def say(self, text: str) -> None:
        """Stream a message, a word at a time."""
        for word in re.findall(r"\s*\S+", text):
            self.run.log("assistant", {"text": word})
        self.state = "RUNNING"

    def work(
        self,
        title: str = "Working on the change",
        command: str | None = None,
        output: str = "",
        exit_code: int = 0,
        *,
        truncated: bool = False,
    ) -> None:
        """Run a command, or with none given edit a file. A `truncated` call has no result."""
        call = {"callId": f"call-{uuid4().hex}", "name": "edit_file"}
        args, outcome = {"path": "simulated/greeting.py"}, {}
        if command is not None:
            call["name"], args = "run_terminal_cmd", {"command": command}
            outcome = {"stdout": output, "exitCode": exit_code}
        result = {"failure" if exit_code else "success": outcome}
        args["explanation"] = title
        self.run.log("tool_call", {**call, "status": "running", "args": args})
        ending = {"truncated": {"result": True}} if truncated else {"result": result}
        self.run.log("tool_call", {**call, "status": "completed", **ending})
        self.state = "RUNNING"

    def ask(self, question: str) -> None:
        """Cursor never waits: a question is the last thing that a finished run says."""
        self.say(question)
        self.run.end("FINISHED", question)

    def complete(
        self, pull_request: bool | str = True, *, reported: bool = True, summary: str = SUMMARY
    ) -> None:
        """Push and finish. `pull_request` can be a URL; `reported` is whether the run names it."""
        self.say(summary)
        self.pushed, self.reports_pull_request = bool(self.repo), reported
        if isinstance(pull_request, str):
            self.pull_request_url = pull_request
        elif pull_request and self.repo:
            self.pull_request_url = self.open_pull(self)
        self.run.end("FINISHED", summary)

    def fail(self, reason: str = "") -> None:
        """Cursor often gives no cause."""
        self.run.error = reason
        self.run.end("ERROR")

    def cancel(self) -> None:
        self.run.end("CANCELLED")

    def expire(self) -> None:
        self.run.end("EXPIRED")

    def follow_up(self, prompt: str) -> None:
        self.runs.append(Run(prompt=prompt, created_at=datetime.now(UTC)))

    def vanish(self) -> None:
        """Leave the lists, and answer 404 from now on."""
        self.vanished = True

    def as_json(self, *, brief: bool = False) -> Json:
        """No answer shows the prompt, and a list's entries do not name the repository."""
        working = "ACTIVE" if self.run.is_active else "IDLE"
        document: Json = {
            "id": self.id,
            "name": self.headline,
            "status": "ARCHIVED" if self.archived else working,
            "url": self.url,
            "createdAt": timestamp(self.created_at),
            "updatedAt": self.run.as_json()["updatedAt"],
            "latestRunId": self.run.id,
        }
        if not brief:
            source = {"url": f"https://github.com/{self.repo}", "startingRef": self.branch}
            document |= {
                "repos": [source] if self.repo else [],
                "autoCreatePR": self.auto_create_pr,
            }
        return document | self.overrides

    def run_as_json(self, run: Run) -> Json:
        """Every run shows the branches as they are now."""
        branch = {"repoUrl": f"github.com/{self.repo}", "branch": self.head_branch}
        if self.pull_request_url and self.reports_pull_request:
            branch["prUrl"] = self.pull_request_url
        git = {"git": {"branches": [branch]}} if self.pushed else {}
        return {**run.as_json(), "agentId": self.id, **git}
