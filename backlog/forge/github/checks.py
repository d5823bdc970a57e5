"""The checks on a commit, from the three places where CI reports to GitHub."""

from collections.abc import Iterator, Sequence

from backlog.forge.checks import verdict_of
from backlog.forge.github import wire
from backlog.forge.types import Check
from backlog.text.names import web_link

# Copilot does its own work in a workflow, which says nothing of the result.
COPILOTS_OWN = "dynamic/copilot"
JOB, RUN = "jobs", "runs"


def gather(
    jobs: Sequence[wire.CheckRun],
    workflows: Sequence[wire.WorkflowRun],
    statuses: Sequence[wire.Status],
) -> Iterator[Check]:
    # A workflow that is triggered again leaves its earlier run, often cancelled, on the commit.
    ours = [run for run in workflows if not run.path.startswith(COPILOTS_OWN)]
    oldest_first = sorted(ours, key=lambda run: run.id)
    latest = {(run.workflow_id, run.event): run for run in oldest_first}.values()
    left_out = {run.check_suite_id for run in workflows if run not in latest}
    for job in jobs:
        if not (job.check_suite and job.check_suite.id in left_out):
            yield _check(job, JOB, summary=f"{job.output.title}\n{job.output.summary}".strip())

    # Jobs say more, but a workflow that waits to be allowed has none, and one that is still
    # running may have more to come.
    with_jobs = {job.check_suite.id for job in jobs if job.check_suite}
    for run in latest:
        if run.check_suite_id not in with_jobs or not run.conclusion:
            yield _check(run, RUN)

    for status in statuses:
        yield Check(
            name=status.context,
            verdict=verdict_of(status.state),
            url=web_link(status.target_url),
            summary=status.description,
        )


def _check(run: wire.Run, kind: str, *, summary: str = "") -> Check:
    return Check(
        name=run.name,
        verdict=verdict_of(run.conclusion),
        url=web_link(run.html_url),
        summary=summary,
        log=f"{kind}/{run.id}",
    )
