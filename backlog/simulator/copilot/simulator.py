"""A simulated GitHub whose user has the Copilot cloud agent."""

from datetime import datetime

from backlog.simulator.copilot.api import ROUTES
from backlog.simulator.copilot.autopilot import Autopilot
from backlog.simulator.copilot.task import Task
from backlog.simulator.exchange import Refusal
from backlog.simulator.github import GitHubSimulator
from backlog.simulator.github.wire import now


class CopilotSimulator(GitHubSimulator):
    """Tasks stay put until they are moved, or take a step every `autopilot` seconds.

    A key that starts with "ghs_" is an installation token, for which there are no tasks.
    """

    routes = (*GitHubSimulator.routes, *ROUTES)

    # Switches: assign to them at any time.
    paid_plan = True
    session_delay = 5.0  # Seconds for which a queued task has no session, and so no prompt.
    longest_prompt = 29_950  # The rest is dropped. GitHub states no limit; this is its editor's.

    def __init__(
        self, key: str = "test-key", port: int = 0, autopilot: float | None = None
    ) -> None:
        super().__init__(key=key, port=port, autopilot=autopilot)
        self._tasks: list[Task] = []
        self._task_pilots: list[Autopilot] = []

    @property
    def sessions(self) -> list[Task]:
        """In the order in which they were added. Vanished ones are still here."""
        with self.lock:
            self.catch_up()
            return list(self._tasks)

    def add_session(
        self,
        prompt: str = "A task that was started elsewhere",
        repo: str | None = None,
        title: str = "",
        state: str = "in_progress",
        created_at: datetime | None = None,
        *,
        branch: str | None = None,
        create_pull_request: bool = True,
        autopilot: bool = False,
    ) -> Task:
        """Start a task as if on GitHub's own site, by default in the first repository.

        It has no branch until it works. One that never does is like a chat from an editor.
        """
        if autopilot and self.autopilot is None:
            raise ValueError("This simulator was made without an autopilot.")
        with self.lock:
            home = self._repo(repo or next(iter(self.sources)))
            task = Task(
                github=self,
                repo=home,
                prompt=prompt[: self.longest_prompt],
                title=title or prompt.strip().partition("\n")[0][:72],
                branch=branch or home.default_branch,
                create_pull_request=create_pull_request,
                created_at=created_at or now(),
                state=state,
                started=state != "queued",
            )
            self._tasks.append(task)
            if autopilot and self.autopilot is not None:
                self._task_pilots.append(Autopilot(task, self.autopilot))
            return task

    def visible_tasks(self) -> list[Task]:
        return [task for task in self._tasks if not (task.vanished or task.repo.hidden)]

    def require_user_token(self) -> None:
        if self.key.startswith("ghs_"):
            raise Refusal(403, "Resource not accessible by integration")

    def catch_up(self) -> None:
        moment = now()
        for task in self._tasks:
            task.started |= (moment - task.created_at).total_seconds() >= self.session_delay
        for pilot in self._task_pilots:
            pilot.catch_up()
        super().catch_up()
