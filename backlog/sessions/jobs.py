"""A runner's job is a row of ours, so its session need not wait for the poller."""

from django.utils import timezone

from backlog.agents.errors import AgentError
from backlog.connections import jobs
from backlog.models import AgentSession, Job
from backlog.models.runners import JobQuerySet
from backlog.sessions.read import read_whole


def tell_session(job: Job) -> None:
    """Inside `change()`."""
    session = AgentSession.objects.filter(account=job.account_id, remote_id=str(job)).first()
    if session is None:
        return
    try:
        read_whole(session)
    except AgentError:
        session.poll.update(read_due_at=timezone.now())  # The poller counts it, if it lasts.
    copied = int(session.poll.activity_cursor or 0)
    job.update(log=[entry for entry in job.log if entry["number"] > copied])


def fail_jobs(which: JobQuerySet, why: str) -> None:
    """Inside `change()`: end them, and their sessions with them."""
    failed = Job.objects.filter(pk__in=list(which.values_list("pk", flat=True)))
    jobs.fail(failed, why)
    for job in failed:
        tell_session(job)
