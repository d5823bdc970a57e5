"""Moves a session's latest run along a believable course.

A tag in its prompt picks another: `[sim:fail]` fails, `[sim:ask]` ends with a question,
and `[sim:hang]` does the work but stays RUNNING.
"""

from collections import deque
from datetime import UTC, datetime, timedelta

from backlog.simulator.cursor.session import Session

QUESTION = "Should the old behaviour stay available behind a setting, or can I remove it?"


class Autopilot:
    """Has no thread: it catches up with the clock when asked, so a test's clock drives it too."""

    def __init__(self, session: Session, seconds_per_step: float) -> None:
        self._session, self._run = session, session.run
        self._pace = timedelta(seconds=seconds_per_step)
        self._due = datetime.now(UTC) + self._pace
        self._steps = deque([self._explore])
        if "[sim:fail]" in self._run.prompt:
            self._steps.append(self._fail)
        elif "[sim:ask]" in self._run.prompt:
            self._steps.append(self._ask)
        else:
            self._steps += [self._edit, self._verify]
            if "[sim:hang]" not in self._run.prompt:
                self._steps.append(self._finish)

    def catch_up(self) -> None:
        while self._steps and self._run.is_active and self._due <= datetime.now(UTC):
            self._due += self._pace
            self._steps.popleft()()

    def _explore(self) -> None:
        self._session.say("I will read the code and run its tests before changing anything.")
        self._session.work("Ran the existing tests", "pytest -q", "24 passed in 1.31s\n")

    def _edit(self) -> None:
        self._session.work("Made the change")

    def _verify(self) -> None:
        self._session.work("Added tests and ran them", "pytest -q", "26 passed in 1.38s\n")

    def _finish(self) -> None:
        self._session.complete(pull_request=self._session.auto_create_pr)

    def _ask(self) -> None:
        self._session.ask(QUESTION)

    def _fail(self) -> None:
        output = "npm error code ETARGET: no matching version for legacy-payments@0.9\n"
        self._session.work("Installing the dependencies", "npm ci", output, exit_code=1)
        self._session.fail()
