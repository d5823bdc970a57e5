"""Moves a task through a believable run, to a pull request if it asked for one.

A tag in the prompt picks another course: `[sim:fail]` fails, `[sim:ask]` waits for an answer on
GitHub's site, and `[sim:hang]` opens its draft but stays in progress.
"""

from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from backlog.simulator.copilot.task import Task

FAILURE = "The setup steps failed, so Copilot could not start work."


class Autopilot:
    """Has no thread: it catches up with the clock when asked, so a test's clock drives it too."""

    def __init__(self, task: Task, seconds_per_step: float) -> None:
        self.task = task
        self._pace = timedelta(seconds=seconds_per_step)
        self._due = datetime.now(UTC) + self._pace
        self._steps: deque[Callable[[], None]] = deque([task.work])
        if "[sim:fail]" in task.prompt:
            self._steps.append(lambda: task.fail(FAILURE))
            return
        if "[sim:ask]" in task.prompt:
            self._steps.append(task.ask)
        self._steps += [task.open_draft, task.work, task.work]
        if "[sim:hang]" not in task.prompt:
            self._steps.append(task.complete)

    def catch_up(self) -> None:
        now = datetime.now(UTC)
        while self._steps and self._due <= now and self.task.state in ("queued", "in_progress"):
            self._due += self._pace
            self._steps.popleft()()
