"""Takes a pull request that is ready for review through green checks to its merge."""

from datetime import UTC, datetime, timedelta

from backlog.simulator.github.pull import Pull

CHECKS = ("lint", "tests")
START_CHECKS, PASS_CHECKS, APPROVE, MERGE = 1, 3, 9, 18


class Autopilot:
    """Has no thread: it catches up with the clock when asked, so a test's clock drives it too."""

    def __init__(self, pull: Pull, seconds_per_step: float) -> None:
        self.pull = pull
        self._pace = timedelta(seconds=seconds_per_step)
        self._held_sha = ""
        self._restart()

    def hold(self) -> None:
        self._held_sha = self.pull.head_sha

    def catch_up(self) -> None:
        pull = self.pull
        if pull.head_sha == self._held_sha:
            return
        if self._held_sha:
            self._held_sha, pull.conflicts = "", False
        failing = any(check.conclusion == "failure" for check in pull.checks)
        if pull.closed_at or pull.draft or pull.conflicts or failing or pull.head_sha != self._sha:
            self._restart()
            return
        while self._step < MERGE and self._due <= datetime.now(UTC):
            self._step += 1
            self._due += self._pace
            if self._step in (START_CHECKS, PASS_CHECKS):
                for name in CHECKS:
                    pull.set_check(name, "success" if self._step == PASS_CHECKS else None)
            elif self._step == APPROVE:
                pull.review("APPROVED", "Looks good.")
            elif self._step == MERGE:
                pull.merge()

    def _restart(self) -> None:
        self._sha = self.pull.head_sha
        self._step = 0
        self._due = datetime.now(UTC) + self._pace
