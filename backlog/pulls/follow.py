"""Asking the forge about whatever is due, and what to do when it will not say.

A pull request is read when its `due_at` comes. Anything that knows of news may bring that forward.
"""

import logging
from datetime import timedelta

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from backlog import states
from backlog.agents.errors import AgentError
from backlog.connections.forge import GENERAL_ERRORS, explain_unread, following_forge
from backlog.core.workers import lease
from backlog.models import AgentSession, PullRequest, PullWatch
from backlog.pulls import news, pace, tending
from backlog.pulls.glance import glance
from backlog.queries.forge import label
from backlog.queries.pull_requests import followed
from backlog.sessions.effects import LATE_RESULT_WINDOW
from backlog.states import Phase

# Each takes one repository at a time, so a stalled repository holds up no other.
FOLLOWERS = 3
# A webhook that comes during one pass finds the lease taken, and so is left to the next.
PASSES = 3
# The forge starts on conflicts only when it is asked, and soon has the answer.
CONFLICTS_KNOWN_WITHIN = timedelta(seconds=10)

logger = logging.getLogger(__name__)


def due_repositories() -> list[int]:
    """Those with something to ask about, longest overdue first."""
    watches = PullWatch.objects.filter(due_at__lte=timezone.now())
    ids = [
        *tending.due().values_list("repository", flat=True),
        *watches.order_by("due_at").values_list("repository", flat=True),
        *_due(followed()).order_by("due_at").values_list("repository", flat=True),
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
        tending.tend_all(repository_id)  # First too, since a person may be waiting for a merge.
        for _ in range(PASSES):
            try:
                _follow_pulls(repository_id)
            except GENERAL_ERRORS as error:
                _hold_all(str(error))
            tending.tend_all(repository_id)
            if not _due(followed().filter(repository=repository_id)).exists():
                break


def _follow_pulls(repository_id: int) -> None:
    pulls = followed().filter(repository=repository_id)
    watches = PullWatch.objects.filter(repository=repository_id)
    if not pulls.exists():
        watches.delete()
        return
    watch, _ = watches.select_related("repository").get_or_create(repository_id=repository_id)
    if watch.due_at <= timezone.now():
        glance(watch)
        watches.update(due_at=timezone.now() + pace.glance_wait(pulls))
    for pull in _due(pulls).select_related("repository").order_by("due_at"):
        _look(pull)
        if pull.is_open and not pull.problem:  # Its repository may have had nothing to watch.
            soon = timezone.now() + pace.interval()
            watches.filter(due_at__gt=soon).update(due_at=soon)


def _due(pulls: QuerySet[PullRequest]) -> QuerySet[PullRequest]:
    return pulls.filter(due_at__lte=timezone.now())


def _look(pull: PullRequest) -> None:
    row = PullRequest.objects.filter(pk=pull.pk)
    unreadable, was_computing = True, pull.computing
    try:
        with following_forge() as forge:
            remote = forge.read_pull(pull.repository.name, pull.number)
        news.take(pull, remote)
        unreadable = False
    except GENERAL_ERRORS:
        raise
    except AgentError as error:
        news.note_problem(row, explain_unread(pull, error))
    except Exception:
        # Whatever we got wrong about this one must not stop the rest from being followed.
        logger.exception("Pull request %s could not be updated.", pull.url)
        news.note_problem(row, f"{label()}'s last answer could not be stored; see the log.")
    now = timezone.now()
    row.update(tried_at=now, tend_at=now, unreadable=unreadable)
    just_asked = pull.computing and not was_computing
    soon = now + min(CONFLICTS_KNOWN_WITHIN, pace.interval())
    due_at = soon if just_asked else pace.next_look(row.get())
    # Whoever marked it as due during the read knows of something that the read may have missed.
    row.filter(due_at=pull.due_at).update(due_at=due_at)


def _hold_all(problem: str) -> None:
    """Say on each why it may be out of date, and try again after an interval."""
    now = timezone.now()
    news.note_problem(followed(), problem)
    waiting = followed().filter(Q(due_at__lte=now) | Q(unreadable=True))
    waiting.update(tried_at=now, due_at=now + pace.interval())
    PullWatch.objects.update(due_at=now + pace.interval())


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
        or now - searched >= pace.wait_after(searched - session.phase_since)
    ]


def _search(session: AgentSession) -> None:
    session.poll.update(branch_searched_at=timezone.now())
    try:
        with following_forge() as forge:
            found = forge.find_pull(str(session.repository), session.head_branch)
    except AgentError as error:
        logger.debug("Session %s's pull request was not looked up: %s", session.pk, error)
    else:
        if found:
            news.attach(session.pk, found)
