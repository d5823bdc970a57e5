from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self

from django.utils import timezone


@dataclass(frozen=True)
class Period:
    """Whole days in UTC, of which the last is today."""

    days: list[date]
    start: datetime

    @classmethod
    def last(cls, count: int) -> Self:
        today = timezone.now().date()
        days = [today - timedelta(days=ago) for ago in reversed(range(count))]
        return cls(days, datetime.combine(days[0], time.min, UTC))

    def day_of(self, moment: datetime) -> date | None:
        return moment.date() if moment >= self.start else None
