"""One verdict from a commit's checks, and the part of a log that says why one failed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from backlog.forge.types import Check, Checks, PullRequest
from backlog.text.storable import storable

# Any other outcome, such as "cancelled", "timed_out" or "error", is a failure.
VERDICTS = {
    "": Checks.PENDING,
    "pending": Checks.PENDING,
    "action_required": Checks.ACTION_REQUIRED,
    "success": Checks.PASSING,
    "neutral": Checks.PASSING,
    "skipped": Checks.NONE,
}
WORST_FIRST = (Checks.FAILING, Checks.ACTION_REQUIRED, Checks.PENDING, Checks.PASSING, Checks.NONE)
LOG_LINES = 60
LOG_CHARACTERS = 4_000

_TIMES_AND_COLOURS = re.compile(r"^\ufeff?\d{4}-[\d-]+T[\d:.]+Z ?|\x1b\[[\d;]*[A-Za-z]")


def verdict_of(outcome: str) -> Checks:
    return VERDICTS.get(outcome, Checks.FAILING)


def with_checks(pull: PullRequest, runs: Sequence[Check], *, hidden: bool = False) -> PullRequest:
    runs = sorted(runs, key=lambda run: (WORST_FIRST.index(run.verdict), run.name))
    verdict = runs[0].verdict if runs else Checks.NONE
    if hidden and verdict in (Checks.PASSING, Checks.NONE):
        verdict = Checks.PARTLY_HIDDEN if verdict is Checks.PASSING else Checks.UNKNOWN
    failing = dict.fromkeys(run.name for run in runs if run.verdict is Checks.FAILING)
    return replace(
        pull,
        checks=verdict,
        failing_checks=tuple(failing),
        check_runs=tuple(runs),
        checks_hidden=hidden,
    )


def end_of(log: str) -> str:
    """Up to its last error, since what follows is only the job tidying up."""
    if (error := log.rfind("##[error]")) >= 0:
        log = log[:error] + log[error:].partition("\n")[0]
    lines = log[-10 * LOG_CHARACTERS :].rstrip().splitlines()[-LOG_LINES:]
    return storable("\n".join(_TIMES_AND_COLOURS.sub("", line) for line in lines))[-LOG_CHARACTERS:]
