"""Taking a runner's report into its job, and from there into its session, in one change."""

from typing import Any

from django.utils import timezone

from backlog.agents.types import ActivityKind
from backlog.connections import jobs
from backlog.core.changes import write_lock
from backlog.core.workers import wake
from backlog.models import Job, Runner
from backlog.runner.messages import ENDINGS, LONGEST_TEXT, Check, Entry, EntryKind, Report, Stage
from backlog.sessions import requeue
from backlog.sessions.jobs import tell_session

_LAST_ENTRY = {Stage.FINISHED: ActivityKind.COMPLETED, Stage.FAILED: ActivityKind.FAILED}


def take_report(runner: Runner, report: Report) -> None:
    """One that is repeated, outranked or about another runner's job changes nothing."""
    with write_lock():
        ours = Job.objects.filter(pk=report.job, runner=runner, claim=report.claim)
        job = ours.filter(reported__lt=report.number).first()
        if job is None:
            return
        # A report shows that it is alive as well as a check-in does.
        Runner.objects.filter(pk=runner.pk).update(online=True, seen_at=timezone.now())
        job.update(reported=report.number, **_facts(job, report))
        if job.is_claimed:  # Otherwise it has been ended here, and only its log still counts.
            _advance(job, report)
        tell_session(job)
    if job.pull_due_at:
        wake("open_pulls")


def _facts(job: Job, report: Report) -> dict[str, Any]:
    told = report.model_dump(mode="json", exclude_none=True, exclude={"entries"})
    kept = ("todo", "diff", "base_commit")
    facts: dict[str, Any] = {name: told[name] for name in kept if name in told}
    if spent := {name: told[name] for name in ("tokens", "cost_usd") if name in told}:
        claim = str(job.claim)
        facts["spent"] = {**job.spent, claim: {**job.spent.get(claim, {}), **spent}}
    entries = [entry.model_dump(mode="json") for entry in report.entries]
    if job.is_claimed and (kind := _LAST_ENTRY.get(report.stage)):
        last = Entry(kind=EntryKind.PROGRESS, text=report.failure).model_dump(mode="json")
        entries.append(last | {"kind": kind})
    now = timezone.now().isoformat()
    numbered = [
        entry | {"number": number, "at": now}
        for number, entry in enumerate(entries, start=job.logged + 1)
    ]
    return facts | {
        "log": [*job.log, *numbered],
        "logged": job.logged + len(numbered),
        "base_branch": job.base_branch or report.base_branch or "",
        "model_used": report.model or job.model_used,
        "pushed": job.pushed or report.pushed,
    }


def _advance(job: Job, report: Report) -> None:
    unobeyed = job.instructions[report.obeyed :]
    if report.stage in jobs.WAITING and any(each["answers"] for each in unobeyed):
        return  # The answer crossed this report on its way.
    job.update(stage=report.stage)
    if report.stage not in ENDINGS:
        return
    job.update(failure=report.failure, blame=report.blame, last_words=report.summary)
    if report.changed:
        job.update(summary=f"{job.summary}\n\n{report.summary}".strip()[:LONGEST_TEXT])
    if report.stage != Stage.FINISHED:
        return
    requeue.recover(job.account_id)
    if report.changed or report.check != Check.NOT_RUN:
        job.update(check_result=report.check)
    if job.pushed and job.open_pull_request:
        now = timezone.now()
        job.update(pull_owed_at=now, pull_due_at=now, pull_problem="")
    if (said := [each["text"] for each in unobeyed if each["text"]]) and not jobs.cap_reached(job):
        jobs.offer(job, follow_up="\n\n".join(said))
