"""Putting the measures into words, charts and the tables that say the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from django.utils import dateformat

from backlog.queries.insights import Insights
from backlog.queries.insights.runs import ENDINGS, Score
from backlog.states import Phase
from backlog.text.plurals import counted
from backlog.web.insights.charts import Bar, BarChart, Chart, DayChart, axis_top

MOST_BARS = 8
WAITED_FOR = {
    Phase.NEEDS_APPROVAL: "Plan approval",
    Phase.NEEDS_REPLY: "A reply",
    Phase.PAUSED: "Resuming",
    Phase.NEEDS_REVIEW: "Review",
}

Row = Sequence[str | int]


@dataclass(frozen=True, kw_only=True)
class Section:
    title: str
    definition: str
    charts: Sequence[Chart]
    headings: Sequence[str]
    rows: Sequence[Row]
    # Shown in place of the charts and the table when there are no rows.
    otherwise: str = "Nothing was dispatched from this board in this period."


def sections_of(found: Insights) -> list[Section]:
    cut = len(found.repositories) > MOST_BARS
    return [
        _per_day(found),
        _scores(
            "Agent",
            found.agents,
            "Merge rate is merges among the sessions that ended: merged, closed, failed or "
            "stopped. Time runs from sending until the agent has finished with a pull request.",
        ),
        _scores(
            "Repository",
            found.repositories,
            f"The same measures for the {MOST_BARS} busiest repositories. The table has them all."
            if cut
            else "The same measures for each repository.",
        ),
        _waits(found),
        _quotas(found),
    ]


def duration(time: timedelta) -> str:
    """Two units at most, such as "2 h 5 min"."""
    hours, minutes = divmod(round(time / timedelta(minutes=1)), 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h")] if days else [(hours, "h"), (minutes, "min")]
    return " ".join(f"{number:,} {unit}" for number, unit in parts if number) or "<1 min"


def _per_day(found: Insights) -> Section:
    days = found.period.days
    series = {"Dispatched": found.dispatched, "Merged": found.merged, "Failed": found.failed}
    top = axis_top(max(each[day] for each in series.values() for day in days))
    return Section(
        title="Per day",
        definition="Sessions sent from this board, pull requests merged, and sessions that "
        "failed, each on the day that it happened, in UTC.",
        charts=[
            DayChart(
                title=title,
                tone=tone,
                figure=values.total(),
                days=days,
                values=values,
                top=top,
                otherwise="None in this period.",
            )
            for (title, values), tone in zip(
                series.items(), ("info", "success", "error"), strict=True
            )
        ],
        headings=["Day", *series],
        rows=_day_rows(days, list(series.values())) if found.agents else [],
    )


def _scores(subject: str, scores: Mapping[str, Score], definition: str) -> Section:
    rates = [_merge_rate(*each) for each in scores.items()]
    attempts = [_attempts(*each) for each in scores.items()]
    times = [_to_pull_request(*each) for each in scores.items()]
    charts = [
        BarChart(
            title="Merge rate",
            tone="success",
            bars=rates[:MOST_BARS],
            full=1,
            otherwise="No session ended in this period.",
        ),
        BarChart(
            title="Attempts per item",
            bars=attempts[:MOST_BARS],
            otherwise="Nothing was dispatched in this period.",
        ),
        BarChart(
            title="Median time to a pull request",
            bars=times[:MOST_BARS],
            otherwise="No pull request arrived in this period.",
        ),
    ]
    return Section(
        title=f"By {subject.lower()}",
        definition=definition,
        charts=charts,
        headings=[
            *(subject, "Dispatched"),
            *(phase.label for phase in ENDINGS),
            *(chart.title for chart in charts),
        ],
        rows=[
            [name, score.dispatched, *(score.endings[p] for p in ENDINGS), *(b.text for b in bars)]
            for (name, score), *bars in zip(scores.items(), rates, attempts, times, strict=True)
        ],
    )


def _merge_rate(name: str, score: Score) -> Bar:
    if score.merge_rate is None:
        return Bar(name)
    basis = f"{score.endings[Phase.MERGED]:,} of {score.endings.total():,}"
    return Bar(name, score.merge_rate, f"{score.merge_rate:.0%}", basis)


def _attempts(name: str, score: Score) -> Bar:
    if score.attempts is None:
        return Bar(name)
    return Bar(name, score.attempts, f"{score.attempts:.2f}", counted(score.items, "item"))


def _to_pull_request(name: str, score: Score) -> Bar:
    if score.to_pull_request is None:
        return Bar(name)
    return _time_bar(name, score.to_pull_request, counted(score.pull_requests, "PR"))


def _waits(found: Insights) -> Section:
    named = {WAITED_FOR[wait.phase]: wait for wait in found.waits}
    medians = [_time_bar(name, w.median, counted(w.count, "wait")) for name, w in named.items()]
    totals = [_time_bar(name, wait.total) for name, wait in named.items()]
    return Section(
        title="Waiting on people",
        definition="From when a session needed a person until it moved on, nights and weekends "
        "included. A wait counts once it is over.",
        charts=[
            BarChart(title="Median wait", tone="warning", bars=medians),
            BarChart(title="Total time", tone="warning", bars=totals),
        ],
        headings=["Waiting for", "Waits", "Median wait", "Total time"],
        rows=[[name, w.count, duration(w.median), duration(w.total)] for name, w in named.items()],
        otherwise="No wait for an approval, a reply or a review ended in this period.",
    )


def _quotas(found: Insights) -> Section:
    days, quotas = found.period.days, found.quotas
    return Section(
        title="Quota used",
        definition="The most of each agent's rolling 24-hour cap that was in use on each day. "
        "Sessions started elsewhere use it too.",
        charts=[
            DayChart(
                title=quota.agent,
                figure=quota.used,
                unit=f"of {quota.cap:,} in the last 24 hours",
                days=days,
                values=quota.peaks,
                top=axis_top(max(quota.peaks.values()), limit=quota.cap),
                limit=quota.cap,
            )
            for quota in quotas
        ],
        headings=["Day", *(f"{quota.agent} (cap {quota.cap:,})" for quota in quotas)],
        rows=_day_rows(days, [quota.peaks for quota in quotas]) if quotas else [],
        otherwise="No quota was used in this period.",
    )


def _day_rows(days: Sequence[date], series: Sequence[Mapping[date, int]]) -> list[Row]:
    return [
        [dateformat.format(day, "D j M"), *(each[day] for each in series)] for day in reversed(days)
    ]


def _time_bar(label: str, time: timedelta, basis: str = "") -> Bar:
    return Bar(label, time.total_seconds(), duration(time), basis)
