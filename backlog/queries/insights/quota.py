"""How near each agent came to its daily cap."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from django.utils import timezone

from backlog.models import AgentAccount, AgentSession
from backlog.models.sessions import CHATS, QUOTA_WINDOW
from backlog.queries.insights.period import Period, start_of


@dataclass(frozen=True, kw_only=True)
class Quota:
    agent: str
    cap: int
    used: int
    # The cap rolls, so a day's figure is the most that was in use at any moment of it.
    peaks: dict[date, int]


def quotas_in(period: Period) -> list[Quota]:
    """Sessions started elsewhere count here, as they do against the cap."""
    counted = AgentSession.objects.filter(counted_at__gt=period.start - QUOTA_WINDOW, history=False)
    counted = counted.exclude(CHATS)
    starts = defaultdict(list)
    for agent, moment in counted.order_by("counted_at").values_list("account", "counted_at"):
        assert moment
        starts[agent].append(moment)
    return [
        Quota(
            agent=account.profile.label,
            cap=account.max_daily,
            used=_in_use(starts[account.agent], at=timezone.now()),
            peaks=_peaks(starts[account.agent], period),
        )
        for account in AgentAccount.objects.filter(agent__in=starts).order_by("agent")
    ]


def _peaks(starts: Sequence[datetime], period: Period) -> dict[date, int]:
    """Use only rises at a start, so a day peaks at one of those or at its first moment."""
    peaks = {day: _in_use(starts, at=start_of(day)) for day in period.days}
    for moment in starts:
        if (day := period.day_of(moment)) in peaks and day:
            peaks[day] = max(peaks[day], _in_use(starts, at=moment))
    return peaks


def _in_use(starts: Sequence[datetime], *, at: datetime) -> int:
    return bisect_right(starts, at) - bisect_right(starts, at - QUOTA_WINDOW)
