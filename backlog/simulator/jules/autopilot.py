"""Moves a session through a believable run.

A tag in the prompt picks another course: `[sim:fail]` fails, `[sim:ask]` waits for a reply,
and `[sim:hang]` does the work but stays IN_PROGRESS.
"""

import re
from collections import deque
from datetime import UTC, datetime, timedelta

from backlog.simulator import samples
from backlog.simulator.jules.session import WORKING, Session

PLAN = ("Read the code and run its tests", "Make the change", "Add tests and check the result")
QUESTION = "Should the old behaviour stay available behind a setting, or can I remove it?"
FAILURE = "The environment could not be set up: installing the dependencies failed."


class Autopilot:
    """Has no thread: it catches up with the clock when asked, so a test's clock drives it too."""

    def __init__(self, session: Session, seconds_per_step: float) -> None:
        self.session = session
        self._pace = timedelta(seconds=seconds_per_step)
        self._due = datetime.now(UTC) + self._pace
        self._resumed = False
        self._patch = samples.FULL_PATCH
        self._steps = deque([self._start, self._plan] if session.state != "IN_PROGRESS" else [])
        if "[sim:fail]" in session.prompt:
            self._steps.append(self._fail)
            return
        self._steps.append(self._explore)
        if "[sim:ask]" in session.prompt:
            self._steps.append(self._ask)
        self._steps += [self._edit, self._verify]
        if "[sim:hang]" not in session.prompt:
            self._steps.append(self._finish)

    def catch_up(self) -> None:
        now = datetime.now(UTC)
        while self._steps and self._due <= now and (self._resumed or self.session.state in WORKING):
            self._resumed = False
            self._due += self._pace
            self._steps.popleft()()

    def hold(self) -> None:
        """Forget a resumption that has not yet been acted on."""
        self._resumed = False

    def resume(self) -> None:
        """Go on after an approval or a message, with another round if the run was over."""
        self._resumed = True
        self._due = datetime.now(UTC) + self._pace
        if not self._steps:
            self._steps += [self._follow_up, self._finish]

    def _start(self) -> None:
        self.session.state = "PLANNING"

    def _plan(self) -> None:
        self.session.propose_plan(PLAN)
        if not self.session.require_plan_approval:
            self.session.approve_plan(originator="system")
            self.session.state = "IN_PROGRESS"

    def _explore(self) -> None:
        # Jules fetches the URLs in a prompt. The simulator only says that it did.
        for url in re.findall(r"https?://\S+", self.session.prompt):
            self.session.work(f"Read {url}")
        self.session.work("Ran the existing tests", "pytest -q", "24 passed in 1.31s\n")

    def _ask(self) -> None:
        self.session.ask(QUESTION)

    def _edit(self) -> None:
        self.session.work("Made the change", patch=samples.CODE_PATCH)

    def _verify(self) -> None:
        self.session.work(
            "Added tests and checked the page",
            command="pytest -q",
            output="26 passed in 1.38s\n",
            patch=self._patch,
            image=True,
        )

    def _follow_up(self) -> None:
        path = f"simulated/follow-up-{len(self.session.activities)}.md"
        self._patch += samples.new_file_patch(path, "Revised after your feedback.")
        self.session.work("Revised the change", patch=self._patch)

    def _finish(self) -> None:
        wanted = self.session.automation_mode == "AUTO_CREATE_PR"
        self.session.complete(pull_request=wanted, patch=self._patch)

    def _fail(self) -> None:
        output = "ERROR: No matching distribution found for legacy-payments==0.9\n"
        command = "pip install -r requirements.txt"
        self.session.work("Installing the dependencies", command, output, exit_code=1)
        self.session.fail(FAILURE)
