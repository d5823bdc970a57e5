"""How long sessions waited on people."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import OuterRef, Subquery

from backlog.models import Event
from backlog.queries.insights.period import Period
from backlog.queries.insights.runs import median_time, sent_from_here, taken_over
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
    sessions = sent_from_here(period)
    later = Event.objects.filter(session=OuterRef("session"), pk__gt=OuterRef("pk"))
    stretches = (
        Event.objects.filter(session__in=sessions, phase__in=WAITS)
        # Its review would overlap the later session's.
        .exclude(phase=Phase.NEEDS_REVIEW, session__in=sessions.filter(taken_over()))
        .values_list(
            "phase", "created_at", Subquery(later.exclude(phase="").values("created_at")[:1])
        )
        .order_by()
    )
    lengths = defaultdict(list)
    for phase, began_at, ended_at in stretches:
        if ended_at and period.day_of(ended_at):
            lengths[phase].append(ended_at - began_at)
    return [
        Wait(phase=phase, count=len(each), median=median_time(each), total=sum(each, timedelta()))
        for phase in WAITS
        if (each := lengths[phase])
    ]
