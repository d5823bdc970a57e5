"""Two kinds of chart. Sizes are percentages, so they fit any width without scaling text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import count
from typing import ClassVar, NamedTuple

# The share of its day's width that a column fills.
FILL = 0.72
# So that one among thousands can still be told from none.
LEAST_VISIBLE = 1.5
# A limit is drawn while it is at most this many times the highest column.
LIMIT_IN_SIGHT = 4


class Column(NamedTuple):
    day: date
    value: int
    x: float
    height: float


class Bar(NamedTuple):
    label: str
    # None when there is nothing to measure, which is not the same as zero.
    value: float | None = None
    text: str = "n/a"
    # What the value rests on, such as "3 of 4".
    basis: str = ""


@dataclass(frozen=True, kw_only=True)
class Chart:
    title: str
    # Shown in place of a chart that would have nothing in it.
    otherwise: str = ""
    tone: str = "info"


@dataclass(frozen=True, kw_only=True)
class DayChart(Chart):
    template: ClassVar[str] = "insights/days.html"

    figure: int
    unit: str = ""
    days: Sequence[date]
    values: Mapping[date, int]
    top: int
    limit: int | None = None

    @property
    def peak(self) -> Column:
        return max(self.columns, key=lambda column: column.value)

    @property
    def columns(self) -> list[Column]:
        step = 100 / len(self.days)
        return [
            Column(day, value, step * (index + (1 - FILL) / 2), _share(value, self.top))
            for index, day in enumerate(self.days)
            if (value := self.values[day])
        ]

    @property
    def column_width(self) -> float:
        return FILL * 100 / len(self.days)

    @property
    def ticks(self) -> tuple[int, int, int]:
        return self.top, self.top // 2, 0

    @property
    def limit_height(self) -> float | None:
        return _share(self.limit, self.top) if self.limit and self.limit <= self.top else None


@dataclass(frozen=True, kw_only=True)
class BarChart(Chart):
    template: ClassVar[str] = "insights/bars.html"

    bars: Sequence[Bar]
    # The value of a full bar, where there is a natural one.
    full: float | None = None

    @property
    def rows(self) -> list[tuple[Bar, float]]:
        values = [bar.value for bar in self.bars if bar.value is not None]
        if not values:
            return []
        return [(bar, _share(bar.value, self.full or max(values))) for bar in self.bars]


def axis_top(highest: int, *, limit: int = 0) -> int:
    """A round number with a whole half. It takes in a limit unless that would flatten the chart."""
    if highest < limit <= LIMIT_IN_SIGHT * highest:
        highest = limit
    return next(top for top in _round_numbers() if top >= highest)


def _round_numbers() -> Iterator[int]:
    yield from (2, 4, 6, 8)
    for power in count():
        yield from (step * 10**power for step in (10, 12, 16, 20, 30, 40, 50, 60, 80))


def _share(value: float | None, full: float) -> float:
    return max(100 * value / full, LEAST_VISIBLE) if value else 0
