from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Self

from django.utils import timezone


@dataclass(frozen=True)
class Period:
    """Whole days in the board's time zone, of which the last is today."""

    days: list[date]
    start: datetime

    @classmethod
    def last(cls, count: int) -> Self:
        today = timezone.localdate()
        days = [today - timedelta(days=ago) for ago in reversed(range(count))]
        return cls(days, start_of(days[0]))

    def day_of(self, moment: datetime) -> date | None:
        return timezone.localdate(moment) if moment >= self.start else None


def start_of(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))
