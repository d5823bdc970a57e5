"""What was finished in a period, and how much was left at the end of each day."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any, NamedTuple

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Subquery, Sum, When
from django.db.models.functions import Coalesce

from backlog.models import AgentSession, BacklogItem, Event, EventKind
from backlog.queries.insights.period import Period
from backlog.states import Status

_OVER = Q(status__in=(Status.DONE, Status.ARCHIVED))


class Shipped(NamedTuple):
    at: datetime
    item: BacklogItem
    # Over all of its sessions. None if any does not say.
    cost_usd: float | None


def shipped_in(period: Period, *, most: int | None = None) -> Iterator[Shipped]:
    """Newest first."""
    sent = AgentSession.objects.filter(item=OuterRef("pk")).exclude(remote_id="")
    total = sent.order_by().values("item").annotate(total=Sum("cost_usd")).values("total")
    items = _done(period).annotate(cost=Subquery(total), unknown=Exists(sent.filter(cost_usd=None)))
    related = ("repository", "assignee", "latest_session__account")
    rows = items.select_related(*related).defer("description").order_by("-over_at", "-pk")
    for item in rows[:most].iterator():
        yield Shipped(item.over_at, item, None if item.unknown else item.cost)


def count_shipped(period: Period) -> int:
    return _done(period).count()


def burn_down(period: Period) -> dict[date, int]:
    """Worked back from today. An item counts as over from its last move to Done or the archive."""
    left = BacklogItem.objects.exclude(_OVER).count()
    ours = BacklogItem.objects.filter(~_OVER | _ended_here(), created_at__gte=period.start)
    made = Counter(map(period.day_of, ours.values_list("created_at", flat=True)))
    ended = Counter(map(period.day_of, _over(period).values_list("over_at", flat=True)))
    counts = {}
    for day in reversed(period.days):
        counts[day] = max(left, 0)
        left += ended[day] - made[day]
    return counts


def _ended_here() -> Q:
    """Not one that an import brought in as finished."""
    moves = Event.objects.filter(item=OuterRef("pk"), kind=EventKind.MOVED, imported=False)
    return Q(moved_by_person=False) | Q(Exists(moves))


def _over(period: Period) -> QuerySet[Any]:
    # Tidying a finished item into the archive is not when it was finished.
    finishes = Event.objects.filter(
        Q(text__endswith=f" to {Status.DONE.label}") | Q(text__startswith="Done,"),
        item=OuterRef("pk"),
        kind=EventKind.MOVED,
    )
    finished_at = Coalesce(
        Subquery(finishes.reverse().values("created_at")[:1]), "latest_session__phase_since"
    )
    tidied = When(status=Status.ARCHIVED, previous_status=Status.DONE, then=finished_at)
    items = BacklogItem.objects.filter(_OVER, _ended_here(), moved_at__gte=period.start)
    return items.annotate(over_at=Case(tidied, default="moved_at")).filter(
        over_at__gte=period.start
    )


def _done(period: Period) -> QuerySet[Any]:
    return _over(period).filter(Q(status=Status.DONE) | Q(previous_status=Status.DONE))
