"""How long sessions waited on people."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import OuterRef, Subquery

from backlog.models import Event, EventKind
from backlog.queries.insights.period import Period
from backlog.queries.insights.runs import active_in, median_time, sent_from_here
from backlog.states import WAITS_ON_PERSON, Phase, Status

WAITS = (*WAITS_ON_PERSON, Phase.NEEDS_REVIEW)


@dataclass(frozen=True, kw_only=True)
class Wait:
    phase: Phase
    count: int
    median: timedelta
    total: timedelta


def waits_in(period: Period) -> list[Wait]:
    """Each kind of wait of which one ended in the period.

    It lasts until the next phase. A review also ends when a person moves the item on.
    """
    sessions = active_in(period) | sent_from_here().filter(item__moved_at__gte=period.start)
    stretches = Event.objects.filter(session__in=sessions, phase__in=(*WAITS, Phase.DONE))
    later = Event.objects.filter(pk__gt=OuterRef("pk"))
    phases = later.filter(session=OuterRef("session")).exclude(phase="")
    moves = later.filter(item=OuterRef("session__item"), kind=EventKind.MOVED).exclude(
        text__endswith=f" to {Status.REVIEW.label}"
    )
    successors = (
        sent_from_here()
        .filter(pull_request=OuterRef("session__pull_request"), pk__gt=OuterRef("session"))
        .order_by("pk")
    )
    rows = stretches.order_by().values_list(
        "phase",
        "created_at",
        Subquery(moves.values("created_at")[:1]),
        Subquery(phases.values("created_at")[:1]),
        # A session that is taken over stays in its phase, though someone has acted.
        Subquery(successors.values("created_at")[:1]),
    )
    lengths = defaultdict(list)
    for phase, began_at, moved_at, *ends in rows:
        ended_at = min(filter(None, (moved_at, *ends)), default=None)
        # Work that came without a pull request was reviewed too, if a person then moved it on.
        kind = Phase.NEEDS_REVIEW if phase == Phase.DONE and ended_at == moved_at else phase
        if ended_at and ended_at >= max(began_at, period.start):
            lengths[kind].append(ended_at - began_at)
    return [
        Wait(phase=phase, count=len(each), median=median_time(each), total=sum(each, timedelta()))
        for phase in WAITS
        if (each := lengths[phase])
    ]
