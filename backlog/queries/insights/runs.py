"""The sessions that count, and how a group of them did."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median
from typing import NamedTuple, Self

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from backlog.models import AgentSession, Event, Origin
from backlog.queries.insights.period import Period
from backlog.states import Phase

ENDINGS = (Phase.MERGED, Phase.CLOSED, Phase.FAILED, Phase.STOPPED)
# A poll can skip Needs Review, when the pull request is merged or closed at once.
WITH_PULL_REQUEST = (Phase.NEEDS_REVIEW, Phase.MERGED, Phase.CLOSED)


class Run(NamedTuple):
    """What one session did in the period. Whatever fell outside it is None."""

    agent: str
    repo: str
    item_id: int | None
    phase: str
    sent_on: date | None
    ended_on: date | None
    to_pull_request: timedelta | None


@dataclass(frozen=True, kw_only=True)
class Score:
    dispatched: int
    items: int
    endings: Counter[str]
    pull_requests: int
    to_pull_request: timedelta | None

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Self:
        sent = [run.item_id for run in runs if run.sent_on]
        times = [run.to_pull_request for run in runs if run.to_pull_request is not None]
        return cls(
            dispatched=len(sent),
            items=len(set(sent)),
            endings=Counter(run.phase for run in runs if run.ended_on),
            pull_requests=len(times),
            to_pull_request=median_time(times) if times else None,
        )

    @property
    def merge_rate(self) -> float | None:
        return self.endings[Phase.MERGED] / self.endings.total() if self.endings else None

    @property
    def attempts(self) -> float | None:
        return self.dispatched / self.items if self.items else None


def median_time(times: Sequence[timedelta]) -> timedelta:
    return timedelta(seconds=median(time.total_seconds() for time in times))


def sent_from_here() -> QuerySet[AgentSession]:
    ours = AgentSession.objects.filter(origin=Origin.HERE, history=False)
    return ours.exclude(attempted_at=None).exclude(phase=Phase.WAITING)


def active_in(period: Period) -> QuerySet[AgentSession]:
    moved = Q(phase_since__gte=period.start) | Q(attempted_at__gte=period.start)
    return sent_from_here().filter(moved)


def runs_in(period: Period) -> list[Run]:
    deliveries = Event.objects.filter(session=OuterRef("pk"), phase__in=WITH_PULL_REQUEST)
    # A follow-up is part of the dispatch that opened its pull request.
    rows = (
        active_in(period)
        .filter(is_follow_up=False)
        .values_list(
            *("account", "repository__name", "item", "phase", "attempted_at"),
            # GitHub's own times hold even if the board was off when it happened.
            Coalesce("pull_request__merged_at", "pull_request__closed_at", "phase_since"),
            "phase_since",
            Subquery(deliveries.values("created_at")[:1]),
        )
    )
    runs = []
    for agent, repo, item, phase, sent_at, decided_at, since, delivered_at in rows:
        ended_on = to_pull_request = None
        if phase in (Phase.FAILED, Phase.STOPPED):
            ended_on = period.day_of(since)
        elif phase in ENDINGS:
            ended_on = period.day_of(decided_at)
        if delivered_at and period.day_of(delivered_at):
            to_pull_request = delivered_at - sent_at
        sent_on = period.day_of(sent_at)
        if sent_on or ended_on or to_pull_request:
            runs.append(Run(agent, repo, item, phase, sent_on, ended_on, to_pull_request))
    return runs
