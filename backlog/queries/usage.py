from dataclasses import dataclass
from datetime import datetime

from backlog.models import AgentAccount, AgentSession
from backlog.models.sessions import QUOTA_WINDOW


@dataclass(frozen=True, kw_only=True)
class Usage:
    slots: int
    slots_used: int
    daily: int
    # When each share of the daily cap was taken, latest first.
    counted: list[datetime]

    @property
    def daily_used(self) -> int:
        return len(self.counted)

    @property
    def daily_frees_at(self) -> datetime | None:
        """While the daily cap is reached: when enough of it has rolled off to start another."""
        return self.room_at(0)

    def room_at(self, ahead: int) -> datetime | None:
        """The same, for a task with so many others ahead of it, if that can be told yet."""
        in_the_way = self.daily - 1 - ahead
        return (
            self.counted[in_the_way] + QUOTA_WINDOW if 0 <= in_the_way < self.daily_used else None
        )

    @property
    def slots_left(self) -> int:
        return max(self.slots - self.slots_used, 0)

    @property
    def daily_left(self) -> int:
        return max(self.daily - self.daily_used, 0)


def usage_of(account: AgentAccount) -> Usage:
    sessions = AgentSession.objects.filter(account=account)
    counted = sessions.using_quota().order_by("-counted_at").values_list("counted_at", flat=True)
    return Usage(
        slots=account.max_concurrent,
        slots_used=sessions.holding_a_slot().count(),
        daily=account.max_daily,
        counted=list(filter(None, counted)),
    )
