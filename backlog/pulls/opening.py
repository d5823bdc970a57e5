"""Opening or revising the pull request for a runner's branch: look first, then ask once."""

import logging
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from backlog.agents.errors import AgentError, AuthError, Delivery, NotFound
from backlog.agents.types import RemotePullRequest
from backlog.connections.agents import NoKey
from backlog.connections.forge import calling_forge
from backlog.core.changes import change
from backlog.core.workers import lease
from backlog.forge import Forge, PullExists
from backlog.forge.types import PullState
from backlog.models import Job
from backlog.models.runners import JobQuerySet
from backlog.pulls.description import describe, revise
from backlog.queries.forge import label, parse_pull_request
from backlog.runner.messages import Check
from backlog.sessions import failures
from backlog.sessions.jobs import tell_session

CANNOT_WRITE = (
    "The {} token may not open or edit one: it needs the “Pull requests” permission "
    "(read and write) on this repository."
)
NO_TOKEN = "The board has no {} token to open or edit one with."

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
        with calling_forge() as forge:
            found = _existing(forge, job)
            url = _revise(forge, job, found) if found else _open(forge, job)
    except NoKey:
        _conclude(job, problem=NO_TOKEN.format(label()))
    except (AuthError, NotFound):
        _conclude(job, problem=CANNOT_WRITE.format(label()))
    except AgentError as error:
        logger.warning("The pull request from %s was not written: %s", job.branch, error)
        # Should one turn up after all, its session finds it by the branch.
        patience = timedelta(seconds=settings.UNCONFIRMED_SECONDS)
        refused = error.delivery == Delivery.REFUSED and not isinstance(error, PullExists)
        if refused or timezone.now() - job.pull_owed_at >= patience:
            _conclude(job, problem=str(error))
        else:
            _still_owed(job).update(pull_due_at=failures.next_try(since=job.pull_owed_at))
    else:
        _conclude(job, url=url)


def _existing(forge: Forge, job: Job) -> RemotePullRequest | None:
    """Only one that was closed before this work was pushed calls for another."""
    found = forge.find_pull(job.repository.name, job.branch)
    if found and found.url == job.pull_url and (parsed := parse_pull_request(found.url)):
        return None if forge.read_pull(*parsed).state == PullState.CLOSED else found
    return found


def _revise(forge: Forge, job: Job, pull: RemotePullRequest) -> str:
    """Worked out from what it says now, so a repeat writes nothing."""
    edits = {}
    if (body := revise(pull.description, job)) != pull.description:
        edits["body"] = body
    if job.check_result == Check.PASSED and pull.title == forge.draft_title(job.title):
        edits["title"] = job.title
    if edits and (parsed := parse_pull_request(pull.url)):
        repo, number = parsed
        forge.edit_pull(repo, number, **edits)
    return pull.url


def _open(forge: Forge, job: Job) -> str:
    return forge.open_pull(
        job.repository.name,
        head=job.branch,
        base=job.base_branch,
        title=job.title,
        body=describe(job),
        draft=job.check_result == Check.FAILED,
    ).url


def _conclude(job: Job, *, url: str = "", problem: str = "") -> None:
    with change():
        _still_owed(job).update(pull_owed_at=None, pull_due_at=None)
        # Trouble now takes nothing from a pull request that an earlier claim has.
        job.update(pull_url=url or job.pull_url, pull_problem=problem)
        tell_session(Job.objects.get(pk=job.pk))


def _still_owed(job: Job) -> JobQuerySet:
    return Job.objects.filter(pk=job.pk, pull_owed_at=job.pull_owed_at)
