"""When to ask GitHub about which pull request, and what to do when it will not say."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from backlog import states
from backlog.agents.errors import AgentError, RateLimited
from backlog.connections.agents import NoKey
from backlog.connections.forge import TokenRejected, calling_github, explain_unread
from backlog.core.changes import change
from backlog.core.workers import lease
from backlog.forge.types import PullState
from backlog.models import AgentSession, PullRequest
from backlog.pulls import news
from backlog.queries.pull_requests import followed
from backlog.sessions.effects import LATE_RESULT_WINDOW
from backlog.states import Phase

# Each takes one repository at a time, so a stalled repository holds up no other.
FOLLOWERS = 3
REOPENING_WINDOW = timedelta(days=30)
LONGEST_WAIT = timedelta(hours=1)
# These would stop a call about any other repository too.
GENERAL_ERRORS = (NoKey, TokenRejected, RateLimited)

logger = logging.getLogger(__name__)


def due_repositories() -> list[int]:
    """Those with something to ask about, longest overdue first."""
    ids = [
        *_due().order_by("due_at").values_list("repository", flat=True),
        *(session.repository_id for session in _to_search()),
    ]
    return [each for each in dict.fromkeys(ids) if each]


def follow_all() -> None:
    for follower in range(FOLLOWERS):
        with lease(f"follow:{follower}") as ours:
            if ours:
                for repository_id in due_repositories():
                    _follow(repository_id)
                return


def _follow(repository_id: int) -> None:
    with lease(f"pulls:{repository_id}") as ours:
        if not ours:
            return
        for session in _to_search(repository=repository_id):
            _search(session)
        due = _due().filter(repository=repository_id).select_related("repository")
        for pull in due.order_by("due_at"):
            if not _look(pull):
                return


def _due() -> QuerySet[PullRequest]:
    return followed().filter(due_at__lte=timezone.now())


def _look(pull: PullRequest) -> bool:
    """Say whether it is worth going on to the next."""
    row = PullRequest.objects.filter(pk=pull.pk)
    try:
        with calling_github() as github:
            remote = github.read_pull(pull.repository.name, pull.number)
        news.take(pull, remote)
    except GENERAL_ERRORS as error:
        _note_problem(_due(), str(error))
        _due().update(tried_at=timezone.now(), due_at=timezone.now() + _wait_after(timedelta()))
        return False
    except AgentError as error:
        _note_problem(row, explain_unread(pull, error))
    except Exception:
        # Whatever we got wrong about this one must not stop the rest from being followed.
        logger.exception("Pull request %s could not be updated.", pull.url)
        _note_problem(row, "GitHub's last answer could not be stored; see the log.")
    row.update(tried_at=timezone.now(), due_at=_next_look(row.get()))
    return True


def _note_problem(pulls: QuerySet[PullRequest], problem: str) -> None:
    if (newly := pulls.exclude(problem=problem)).exists():
        with change():
            newly.update(problem=problem, problem_at=timezone.now())


def _next_look(pull: PullRequest) -> datetime | None:
    now = timezone.now()
    closed_for = now - (pull.closed_at or now)
    if pull.state == PullState.MERGED or closed_for > REOPENING_WINDOW:
        return None
    # A refusal costs quota, which those that stay out of reach must not use up.
    return now + _wait_after(max(closed_for, now - (pull.problem_at or now)))


def _wait_after(age: timedelta) -> timedelta:
    """The longer that things have stood still, the less likely is news."""
    return max(timedelta(seconds=settings.IDLE_POLL_SECONDS), min(age / 20, LONGEST_WAIT))


def _to_search(**filters: int) -> list[AgentSession]:
    """Sessions that have pushed a branch and named no pull request, whose turn has come."""
    now = timezone.now()
    lately = Q(phase_since__gt=now - LATE_RESULT_WINDOW)
    ended = Q(lately, phase__in=(Phase.DONE, Phase.FAILED, Phase.STOPPED))
    unnamed = Q(Q(phase__in=states.AT_AGENT) | ended, pull_request_url="")
    # A follow-up on a closed pull request opens another.
    outdated = Q(lately, ~Q(steered_from=""), phase=Phase.CLOSED)
    sessions = AgentSession.objects.filter(
        unnamed | outdated, history=False, is_follow_up=False, **filters
    )
    # A pull request from the starting branch itself would be somebody else's.
    pushed = sessions.exclude(Q(head_branch="") | Q(head_branch=F("branch")) | Q(repository=None))
    brief = pushed.select_related("poll").only(
        "repository", "head_branch", "phase_since", "poll__branch_searched_at"
    )
    return [
        session
        for session in brief
        if (searched := session.poll.branch_searched_at) is None
        or searched < session.phase_since
        or now - searched >= _wait_after(searched - session.phase_since)
    ]


def _search(session: AgentSession) -> None:
    session.poll.update(branch_searched_at=timezone.now())
    try:
        with calling_github() as github:
            found = github.find_pull(str(session.repository), session.head_branch)
    except AgentError as error:
        logger.debug("Session %s's pull request was not looked up: %s", session.pk, error)
    else:
        if found:
            news.attach(session.pk, found)
