"""One look at a repository, to learn which of its pull requests need a read."""

import logging

from django.db.models import QuerySet
from django.utils import timezone

from backlog.agents.errors import AgentError, AuthError, NotFound
from backlog.connections.forge import GENERAL_ERRORS, following_forge
from backlog.forge.types import Glance, PullState
from backlog.models import PullRequest, PullWatch
from backlog.pulls import news, pace
from backlog.queries.pull_requests import followed

logger = logging.getLogger(__name__)


def glance(watch: PullWatch) -> None:
    """Bring forward the read of each that may have changed. Raise only GENERAL_ERRORS."""
    pulls = followed().filter(repository=watch.repository)
    readable = pulls.filter(unreadable=False)
    try:
        with following_forge() as forge:
            seen = forge.glance(watch.repository.name, since=watch.newest)
        _mark_changed(pulls, seen)
        tips = _mark_left_behind(pulls, watch, pushed=seen.pushed_at != watch.pushed_at)
        # Last, so that a glance that is cut short is made again from the same place.
        PullWatch.objects.filter(pk=watch.pk).update(
            newest=seen.newest, pushed_at=seen.pushed_at, tips=tips
        )
    except GENERAL_ERRORS:
        raise
    except Exception as error:
        # The list can break while direct reads work, so only those count against a pull request.
        level = logging.DEBUG if isinstance(error, AgentError) else logging.ERROR
        logger.log(level, "%s could not be listed.", watch, exc_info=True)
        readable.update(due_at=timezone.now())
    else:
        news.note_problem(readable, "")


def _mark_changed(pulls: QuerySet[PullRequest], seen: Glance) -> None:
    now = timezone.now()
    if not seen.complete:
        pulls.update(due_at=now)
    for pk, number, stamp in pulls.values_list("pk", "number", "stamp"):
        if (listed := seen.stamps.get(number, stamp)) != stamp:
            PullRequest.objects.filter(pk=pk).update(stamp=listed, changed_at=now, due_at=now)


def _mark_left_behind(
    pulls: QuerySet[PullRequest], watch: PullWatch, *, pushed: bool
) -> dict[str, str]:
    """Those whose base has moved may now conflict. Give each base's tip."""
    still_open, tips = pulls.filter(state=PullState.OPEN), {}
    for base in set(still_open.values_list("base_branch", flat=True)):
        known = watch.tips.get(base)
        tips[base] = _tip(watch, base) if pushed or known is None else known
        # Where the tip is hidden, any push may have moved it.
        if pushed and watch.pushed_at and (tips[base] != known or not tips[base]):
            for pull in still_open.filter(base_branch=base).only("changed_at", "tried_at"):
                due_at = pace.look_after_base_moved(pull)
                PullRequest.objects.filter(pk=pull.pk, due_at__gt=due_at).update(due_at=due_at)
    return tips


def _tip(watch: PullWatch, branch: str) -> str:
    """Blank if the token may not read it."""
    try:
        with following_forge() as forge:
            return forge.branch_tip(watch.repository.name, branch)
    except GENERAL_ERRORS:
        raise
    except (AuthError, NotFound):
        return ""
