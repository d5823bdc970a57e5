"""How long each kind of pull request waits for its next read.

A glance at its repository shows most changes. It does not show checks or conflicts, so these waits
follow how likely those are to change.
"""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from backlog.forge.types import Checks, PullState
from backlog.models import PullRequest
from backlog.queries.pull_requests import followed

REOPENING_WINDOW = timedelta(days=30)
LONGEST_WAIT = timedelta(hours=1)
LONGEST_REST = timedelta(days=1)

# In intervals.
# A read is up to eight requests, so this keeps a quiet pull request to one in each.
SHORTEST_REST = 8
# A repository's settled pull requests share one read in this long.
TURN = 90
# How long CI may take to report on a new commit.
CHECKS_START_WITHIN = 10


def interval() -> timedelta:
    return timedelta(seconds=settings.IDLE_POLL_SECONDS)


def wait_after(age: timedelta) -> timedelta:
    """The longer that things have stood still, the less likely is news."""
    return max(interval(), min(age / 20, LONGEST_WAIT))


def glance_wait(pulls: QuerySet[PullRequest]) -> timedelta:
    """For a repository's followed pull requests. Any that is open and readable sets the pace."""
    now = timezone.now()
    rows = pulls.values_list("closed_at", "problem_at")
    ages = (max(now - (moment or now) for moment in row) for row in rows)
    return wait_after(min(ages, default=timedelta()))


def next_look(pull: PullRequest) -> datetime | None:
    now = timezone.now()
    closed_for = now - (pull.closed_at or now)
    if pull.state == PullState.MERGED or closed_for > REOPENING_WINDOW:
        return None
    if pull.problem_at:
        # A refusal costs quota, which those that stay out of reach must not use up.
        return now + wait_after(max(closed_for, now - pull.problem_at))
    return now + _rest(pull, age=now - pull.changed_at)


def checks_awaited_until(pull: PullRequest) -> datetime:
    """For a new commit. A repository that has never had a check is not kept waiting for one."""
    return timezone.now() + interval() * (CHECKS_START_WITHIN if pull.repository.has_checks else 1)


def look_after_base_moved(pull: PullRequest) -> datetime:
    """A busy base would otherwise have all its pull requests read at every glance."""
    now = timezone.now()
    rest = min((now - pull.changed_at) / 4, LONGEST_WAIT)
    return max(now, (pull.tried_at or now) + rest)


def _rest(pull: PullRequest, *, age: timedelta) -> timedelta:
    # One change brings others, and one within the same second leaves the list as it was.
    if age < interval():
        return interval()
    if not pull.is_open:
        return LONGEST_REST
    if pull.is_settling:
        return wait_after(age)
    awaits_a_run = pull.checks in (Checks.FAILING, Checks.ACTION_REQUIRED) or (
        pull.checks == Checks.NONE and age < CHECKS_START_WITHIN * interval()
    )
    intervals = SHORTEST_REST if awaits_a_run else TURN * _open_beside(pull)
    return min(max(intervals * interval(), age / 2), LONGEST_REST)


def _open_beside(pull: PullRequest) -> int:
    return followed().filter(repository=pull.repository_id, state=PullState.OPEN).count()
