"""What each agent's work came to: how much merged untouched, the fixes, and the cost."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from backlog.models import AgentSession, Event, EventKind, Fix, Repository
from backlog.queries.agents import agents_on_record
from backlog.queries.insights.period import Period
from backlog.queries.insights.runs import ENDINGS, sent_from_here
from backlog.states import Phase

RECORD_WINDOW = timedelta(days=90)


@dataclass
class Worth:
    """Over dispatches that have ended."""

    ended: int = 0
    merged: int = 0
    merged_without_a_fix: int = 0
    # Automatic, on the pull requests that were merged.
    rounds: int = 0
    # Of those that report one, with whether each was merged.
    costs: list[tuple[float, bool]] = field(default_factory=list)

    @property
    def cost_per_merge(self) -> float | None:
        """Failed attempts count towards it. None if no merged one says what it cost."""
        merges = sum(is_merged for _, is_merged in self.costs)
        return sum(cost for cost, _ in self.costs) / merges if merges else None


def worth_in(period: Period) -> dict[str, Worth]:
    """By agent and model, the busiest first."""
    profiles = agents_on_record()
    groups = _tally(_ended().filter(ended_at__gte=period.start), by_model=True)
    ranked = sorted(groups.items(), key=lambda pair: (-pair[1].ended, pair[0]))
    return {
        " · ".join(filter(None, [profiles[agent].label, model])): worth
        for (agent, model), worth in ranked
    }


def records_in(repository: Repository | None) -> list[tuple[str, Worth]]:
    """Each agent that has lately worked there, by name."""
    lately = _ended().filter(repository=repository, ended_at__gte=timezone.now() - RECORD_WINDOW)
    return [(agent, worth) for (agent, _), worth in _tally(lately, by_model=False).items()]


def _ended() -> QuerySet[Any]:
    ended_at = Coalesce("pull_request__merged_at", "phase_since")
    dispatches = sent_from_here().filter(is_follow_up=False, phase__in=ENDINGS)
    return dispatches.alias(ended_at=ended_at)


def _tally(sessions: QuerySet[AgentSession], *, by_model: bool) -> dict[tuple[str, str], Worth]:
    rounds = Fix.objects.filter(pull_request=OuterRef("pull_request"), round__isnull=False)
    delivery = Event.objects.filter(session=OuterRef(OuterRef("pk")), phase=Phase.NEEDS_REVIEW)
    # Anything sent to the agent once it had delivered, by a person or by a round.
    sent_back = Event.objects.filter(
        Q(session=OuterRef("pk"), kind=EventKind.MESSAGE)
        | Q(session__is_follow_up=True, session__pull_request=OuterRef("pull_request")),
        item=OuterRef("item"),
        pk__gt=Subquery(delivery.values("pk")[:1]),
    )
    counted = rounds.order_by().values("pull_request").annotate(count=Count("pk")).values("count")
    rows = sessions.values_list(
        *("account", "model", "phase", "cost_usd"), Subquery(counted), Exists(sent_back)
    )
    groups = defaultdict[tuple[str, str], Worth](Worth)
    for agent, model, phase, cost, spent_rounds, was_sent_back in rows:
        worth, is_merged = groups[agent, model if by_model else ""], phase == Phase.MERGED
        worth.ended += 1
        if cost is not None:
            worth.costs.append((cost, is_merged))
        if is_merged:
            worth.merged += 1
            worth.merged_without_a_fix += not was_sent_back
            worth.rounds += spent_rounds or 0
    return groups
