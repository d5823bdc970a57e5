from dataclasses import dataclass
from datetime import datetime

from backlog.models import AgentAccount, AgentSession
from backlog.models.sessions import QUOTA_WINDOW


@dataclass(frozen=True, kw_only=True)
class Usage:
    slots: int
    slots_used: int
    daily: int
    daily_used: int
    # While the daily cap is reached: when enough of it has rolled off to start another.
    daily_frees_at: datetime | None

    @property
    def slots_left(self) -> int:
        return max(self.slots - self.slots_used, 0)

    @property
    def daily_left(self) -> int:
        return max(self.daily - self.daily_used, 0)


def usage_of(account: AgentAccount) -> Usage:
    sessions = AgentSession.objects.filter(account=account)
    counted = list(
        sessions.using_quota().order_by("-counted_at").values_list("counted_at", flat=True)
    )
    in_the_way = counted[account.max_daily - 1] if 0 < account.max_daily <= len(counted) else None
    return Usage(
        slots=account.max_concurrent,
        slots_used=sessions.holding_a_slot().count(),
        daily=account.max_daily,
        daily_used=len(counted),
        daily_frees_at=in_the_way + QUOTA_WINDOW if in_the_way else None,
    )
