"""Opening the pull request for a branch that a runner has pushed: look first, then ask once."""

import logging
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from backlog.agents.errors import AgentError, AuthError, Delivery, NotFound
from backlog.connections.agents import NoKey
from backlog.connections.forge import calling_github
from backlog.core.changes import change
from backlog.core.workers import lease
from backlog.fleet.reports import tell_session
from backlog.forge import GitHub, PullExists
from backlog.forge.types import PullState
from backlog.models import AgentSession, Job
from backlog.models.runners import JobQuerySet
from backlog.runner.messages import Check
from backlog.sessions import failures
from backlog.text.names import parse_pull_request

CANNOT_WRITE = (
    "The GitHub token may not open one: it needs the “Pull requests” permission (read and write) "
    "on this repository."
)
NO_TOKEN = "The board has no GitHub token to open one with."

logger = logging.getLogger(__name__)


def due() -> JobQuerySet:
    return Job.objects.filter(pull_due_at__lte=timezone.now())


def open_all() -> None:
    for job_id in due().values_list("pk", flat=True):
        with lease(f"open:{job_id}") as ours:
            if ours and (job := due().brief().filter(pk=job_id).first()):
                _attempt(job)


def _attempt(job: Job) -> None:
    assert job.pull_owed_at
    try:
        with calling_github() as github:
            url = _existing(github, job) or _open(github, job)
    except NoKey:
        _conclude(job, problem=NO_TOKEN)
    except (AuthError, NotFound):
        _conclude(job, problem=CANNOT_WRITE)
    except AgentError as error:
        logger.warning("The pull request from %s was not opened: %s", job.branch, error)
        # Should one turn up after all, its session finds it by the branch.
        patience = timedelta(seconds=settings.UNCONFIRMED_SECONDS)
        refused = error.delivery == Delivery.REFUSED and not isinstance(error, PullExists)
        if refused or timezone.now() - job.pull_owed_at >= patience:
            _conclude(job, problem=str(error))
        else:
            _still_owed(job).update(pull_due_at=failures.next_try(since=job.pull_owed_at))
    else:
        _conclude(job, url=url)


def _existing(github: GitHub, job: Job) -> str:
    """Only one that was closed before this work was pushed calls for another."""
    found = github.find_pull(job.repository.name, job.branch)
    if found and found.url == job.pull_url and (parsed := parse_pull_request(found.url)):
        return "" if github.read_pull(*parsed).state == PullState.CLOSED else found.url
    return found.url if found else ""


def _open(github: GitHub, job: Job) -> str:
    return github.open_pull(
        job.repository.name,
        head=job.branch,
        base=job.base_branch,
        title=job.title,
        body=_description(job),
        draft=job.check_result == Check.FAILED,
    ).url


def _description(job: Job) -> str:
    session = AgentSession.objects.filter(marker=job.pk).select_related("item").first()
    item = session.item if session else None
    check = {
        Check.PASSED: "The repository's check passed.",
        Check.FAILED: "**The repository's check still fails.**",
        Check.NOT_RUN: "No check was run.",
    }[Check(job.check_result)]
    origin = f" for {settings.PUBLIC_URL}{item.get_absolute_url()}" if item else ""
    closes = f"Closes {item.issue_url}" if item and item.issue_url else ""
    parts = [job.summary, "---", check, f"Written by {job.account}{origin}", closes]
    return "\n\n".join(filter(None, parts))


def _conclude(job: Job, *, url: str = "", problem: str = "") -> None:
    with change():
        _still_owed(job).update(pull_owed_at=None, pull_due_at=None)
        # Trouble now takes nothing from a pull request that an earlier claim has.
        job.update(pull_url=url or job.pull_url, pull_problem="" if job.pull_url else problem)
        tell_session(Job.objects.get(pk=job.pk))


def _still_owed(job: Job) -> JobQuerySet:
    return Job.objects.filter(pk=job.pk, pull_owed_at=job.pull_owed_at)
