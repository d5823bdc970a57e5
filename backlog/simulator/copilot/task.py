"""One simulated Copilot task. Its methods do what Copilot would do next."""

from dataclasses import dataclass, field
from datetime import datetime
from uuid import uuid4

from backlog.simulator.exchange import Json
from backlog.simulator.github import GitHubSimulator, Pull, Repo
from backlog.simulator.github.wire import now


@dataclass(eq=False, kw_only=True)
class Task:
    github: GitHubSimulator = field(repr=False)
    repo: Repo
    prompt: str
    title: str
    branch: str
    create_pull_request: bool
    created_at: datetime
    id: str = field(default_factory=lambda: str(uuid4()))
    state: str = "queued"
    started: bool = False  # Until then it has no session, and so shows no prompt.
    head_branch: str = ""
    pull: Pull | None = None
    model: str = ""  # The one that was asked for.
    error: str = ""
    archived_at: datetime | None = None
    vanished: bool = False
    overrides: Json = field(default_factory=dict)  # Merged into its JSON as they are.
    updated_at: datetime = field(init=False)

    def __post_init__(self) -> None:
        self.updated_at = self.created_at

    @property
    def url(self) -> str:
        return f"{self.repo.url}/copilot/tasks/{self.id}"

    @property
    def pull_request_url(self) -> str | None:
        return self.pull.url if self.pull else None

    def move_to(self, state: str) -> None:
        """Each step ends with this, so that a client never sees a state ahead of its cause."""
        self.started, self.updated_at, self.state = True, now(), state

    def work(self) -> None:
        self._push_branch()
        self.move_to("in_progress")

    def open_draft(self, autopilot: bool = True) -> None:
        """Work on, with the pull request already open. Only a task that asked for one gets one."""
        self._open_pull(autopilot)
        self.work()

    def ask(self, question: str = "") -> None:
        """The question shows only on GitHub's site, so it is not kept."""
        self.move_to("waiting_for_user")

    def complete(self, pull_request: bool = True, autopilot: bool = True) -> None:
        """Finish. With `pull_request` false it opens none, though a draft of its own stays."""
        self._deliver(pull_request, autopilot)
        self.move_to("completed")

    def go_idle(self, pull_request: bool = True) -> None:
        """The other way in which a finished task shows: its turn is over."""
        self._deliver(pull_request, autopilot=True)
        self.move_to("idle")

    def fail(self, reason: str = "Copilot was unable to complete the task.") -> None:
        self.error = reason
        self.move_to("failed")

    def archive(self) -> None:
        self.archived_at = self.updated_at = now()

    def vanish(self) -> None:
        """Leave the lists, and answer 404 from now on."""
        self.vanished = True

    def _deliver(self, pull_request: bool, autopilot: bool) -> None:
        if pull_request:
            self._open_pull(autopilot)
        if (pull := self.pull) and pull.state == "open":
            pull.title = pull.title.removeprefix("[WIP] ")
            pull.push()
            pull.ready()

    def _push_branch(self) -> None:
        if not self.head_branch:
            self.head_branch = f"copilot/task-{self.id[:8]}"
            self.repo.branches.append(self.head_branch)

    def _open_pull(self, autopilot: bool) -> None:
        self._push_branch()
        if self.create_pull_request and not self.pull:
            self.pull = self.github.open_pull(
                self.repo.name,
                head=self.head_branch,
                base=self.branch,
                title=f"[WIP] {self.title}",
                body="Opened by the Copilot simulator.",
                draft=True,
                autopilot=autopilot,
            )
