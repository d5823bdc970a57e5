"""What a pull request calls for after each read: a merge, a fix round, or a word to people.

People are asked once, when its checks have finished and nothing more will be done unasked.
"""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from backlog.core.changes import change
from backlog.models import AgentSession, Merge, PullRequest, Topic
from backlog.notifications import outbox
from backlog.pulls import merging, news, pace, rounds
from backlog.queries.pull_requests import in_charge_of
from backlog.states import Phase, Status

# After this, people are told however it stands, so that a check that never ends hides nothing.
PATIENCE = timedelta(hours=1)
# In intervals: how long a pull request that has been read before may fail to be.
UNREAD_PATIENCE = 3

Told = PullRequest.Told

logger = logging.getLogger(__name__)


def due() -> QuerySet[PullRequest]:
    return PullRequest.objects.filter(tend_at__lte=timezone.now())


def tend_all(repository_id: int) -> None:
    """The caller holds the repository's lease."""
    for pk in list(due().filter(repository=repository_id).values_list("pk", flat=True)):
        pull = PullRequest.objects.select_related("repository").get(pk=pk)
        # Whoever marks it during this knows of something that this may have missed.
        unmarked = PullRequest.objects.filter(pk=pk, tend_at=pull.tend_at)
        try:
            times = [merging.carry_on(pull), _see_to(pull)]
        except Exception:
            logger.exception("Pull request %s could not be seen to.", pull.url)
            times = [timezone.now() + pace.interval()]
        unmarked.update(tend_at=min(filter(None, times), default=None))


def _see_to(pull: PullRequest) -> datetime | None:
    """Give when to look again, if before its next read."""
    session, now = in_charge_of(pull), timezone.now()
    if session is None or not _is_up_for_review(session, pull):
        rounds.explain(pull)
        if pull.news_owed_at and not (session and session.is_open):
            with change():
                _still_owed(pull).update(news_owed_at=None)
        return None
    session.pull_request = pull
    is_overdue = pull.news_owed_at is not None and now - pull.news_owed_at >= PATIENCE
    if _is_out_of_reach(pull):
        rounds.explain(pull)
        if pull.news_owed_at:
            _tell(session, pull)
        return None
    if pull.problem or session.awaits_checks or news.may_lag_a_fix(pull, session):
        later = now + pace.interval()
        if not (pull.problem or pull.is_settling):
            PullRequest.objects.filter(pk=pull.pk, due_at__gt=later).update(due_at=later)
        rounds.explain(pull)
        if is_overdue:
            _tell(session, pull)
        return later if pull.news_owed_at or not pull.is_settling else None
    turn = rounds.try_round(session, pull)
    if turn is rounds.Turn.NONE or (turn is rounds.Turn.WAITING and is_overdue):
        _tell(session, pull)
    return now + timedelta(seconds=settings.POLL_SECONDS) if turn is rounds.Turn.WAITING else None


def _is_up_for_review(session: AgentSession, pull: PullRequest) -> bool:
    in_review = session.item is None or session.item.status == Status.REVIEW
    is_deciding = session.pull_request_id == pull.pk and (pull.is_open or not pull.state)
    return session.phase == Phase.NEEDS_REVIEW and in_review and is_deciding


def _is_out_of_reach(pull: PullRequest) -> bool:
    if pull.forge != settings.FORGE:
        return True
    if pull.problem_at is None:
        return False
    return not pull.state or timezone.now() - pull.problem_at >= UNREAD_PATIENCE * pace.interval()


def _tell(session: AgentSession, pull: PullRequest) -> None:
    standing = Told.RED if pull.is_red else Told.READY
    is_first = pull.news_owed_at is not None
    if not is_first and standing == (pull.told or Told.READY):
        return
    with change():
        if not (session.unmoved().exists() and _still_owed(pull).exists()):
            return
        pull.update(told=standing, news_owed_at=None)
        session.undismiss()
        if standing == Told.RED:
            # Those who follow only deliveries still hear of this one.
            topics = {Topic.RED, Topic.READY} if is_first else {Topic.RED}
            outbox.announce_pull(session, pull, "Needs a fix", topics, rounds.account_of(pull))
        elif not pull.merges.filter(state=Merge.State.OWED).exists():
            outbox.announce_pull(session, pull, Phase.NEEDS_REVIEW.label, {Topic.READY})


def _still_owed(pull: PullRequest) -> QuerySet[PullRequest]:
    return PullRequest.objects.filter(pk=pull.pk, news_owed_at=pull.news_owed_at)
