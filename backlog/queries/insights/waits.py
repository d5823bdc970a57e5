"""How long sessions waited on people."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import OuterRef, Subquery

from backlog.models import Event
from backlog.queries.insights.period import Period
from backlog.queries.insights.runs import active_in, median_time, sent_from_here
from backlog.states import WAITS_ON_PERSON, Phase

WAITS = (*WAITS_ON_PERSON, Phase.NEEDS_REVIEW)


@dataclass(frozen=True, kw_only=True)
class Wait:
    phase: Phase
    count: int
    median: timedelta
    total: timedelta


def waits_in(period: Period) -> list[Wait]:
    """Each kind of wait of which one ended in the period. It lasts until the next phase."""
    later = Event.objects.filter(session=OuterRef("session"), pk__gt=OuterRef("pk"))
    stretches = Event.objects.filter(session__in=active_in(period), phase__in=WAITS)
    successors = (
        sent_from_here()
        .filter(pull_request=OuterRef("session__pull_request"), pk__gt=OuterRef("session"))
        .order_by("pk")
    )
    rows = stretches.order_by().values_list(
        "phase",
        "created_at",
        Subquery(later.exclude(phase="").values("created_at")[:1]),
        # A session that is taken over stays in its phase, though someone has acted.
        Subquery(successors.values("created_at")[:1]),
    )
    lengths = defaultdict(list)
    for phase, began_at, *ends in rows:
        ended_at = min(filter(None, ends), default=None)
        if ended_at and ended_at >= max(began_at, period.start):
            lengths[phase].append(ended_at - began_at)
    return [
        Wait(phase=phase, count=len(each), median=median_time(each), total=sum(each, timedelta()))
        for phase in WAITS
        if (each := lengths[phase])
    ]
