"""One verdict from the three places where CI reports on a commit."""

from collections.abc import Iterator, Sequence

from backlog.forge import wire
from backlog.forge.types import Checks

# Any other outcome, such as "cancelled", "timed_out" or "error", is a failure.
VERDICTS = {
    "": Checks.PENDING,
    "pending": Checks.PENDING,
    "action_required": Checks.ACTION_REQUIRED,
    "success": Checks.PASSING,
    "neutral": Checks.PASSING,
    "skipped": Checks.PASSING,
}
WORST_FIRST = (
    Checks.FAILING,
    Checks.ACTION_REQUIRED,
    Checks.PENDING,
    Checks.UNKNOWN,
    Checks.PASSING,
)


def summarise(
    check_runs: Sequence[wire.CheckRun] | None,
    workflow_runs: Sequence[wire.WorkflowRun] | None,
    statuses: Sequence[wire.Status] | None,
) -> tuple[Checks, tuple[str, ...]]:
    """The verdict, and the names of what failed. None is a list that we may not read."""
    outcomes = [(run.name, run.conclusion) for run in _runs(check_runs or (), workflow_runs or ())]
    outcomes += [(status.context, status.state) for status in statuses or ()]
    verdicts = {VERDICTS.get(outcome, Checks.FAILING) for _, outcome in outcomes}
    if check_runs is None and workflow_runs is None:
        verdicts.add(Checks.UNKNOWN)
    failing = {name for name, outcome in outcomes if outcome not in VERDICTS}
    return min(verdicts, key=WORST_FIRST.index, default=Checks.NONE), tuple(sorted(failing))


def _runs(
    jobs: Sequence[wire.CheckRun], workflows: Sequence[wire.WorkflowRun]
) -> Iterator[wire.Run]:
    # A workflow that is triggered again leaves its earlier run, often cancelled, on the commit.
    oldest_first = sorted(workflows, key=lambda run: run.id)
    latest = {(run.workflow_id, run.event): run for run in oldest_first}.values()
    superseded = {run.check_suite_id for run in workflows if run not in latest}
    yield from (job for job in jobs if not (job.check_suite and job.check_suite.id in superseded))

    # Jobs say more, but a workflow that waits to be allowed has none, and one that is still
    # running may have more to come.
    with_jobs = {job.check_suite.id for job in jobs if job.check_suite}
    yield from (run for run in latest if run.check_suite_id not in with_jobs or not run.conclusion)
