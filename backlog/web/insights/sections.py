"""Putting the measures into words, charts and the tables that say the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from django.conf import settings
from django.utils import dateformat

from backlog.queries.insights import Insights
from backlog.queries.insights.runs import ENDINGS, Score
from backlog.queries.insights.worth import Worth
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
        _worth(found),
        _scores(
            "Repository",
            found.repositories,
            f"The same measures for the {MOST_BARS} busiest repositories. The table has them all."
            if cut
            else "The same measures for each repository.",
        ),
        _burn_down(found),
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
        f"failed, each on the day that it happened, in {settings.TIME_ZONE}.",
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


def _worth(found: Insights) -> Section:
    table = {name: _worth_bars(name, worth) for name, worth in found.worth.items()}
    titles = ("Merged without a fix", "Fix rounds per merge", "Cost per merged pull request")
    charts = [
        BarChart(
            title=title,
            bars=[bars[place] for bars in table.values()][:MOST_BARS],
            full=None if place else 1,
            otherwise="Unknown: no merged session reported its cost."
            if place == 2
            else "No merge.",
        )
        for place, title in enumerate(titles)
    ]
    return Section(
        title="By agent and model",
        definition="Over the dispatches that ended. A fix is anything sent to the agent once it "
        "had delivered. Cost includes failed attempts, and leaves out sessions that report none.",
        charts=charts,
        headings=["Agent and model", "Ended", "Merged", *titles, "Sessions with a cost"],
        rows=[
            [name, each.ended, each.merged, *(bar.text for bar in table[name]), len(each.costs)]
            for name, each in found.worth.items()
        ],
        otherwise="No dispatch ended in this period.",
    )


def _worth_bars(name: str, worth: Worth) -> list[Bar]:
    if not worth.merged:
        return [Bar(name)] * 3
    clean, rounds = worth.merged_without_a_fix / worth.merged, worth.rounds / worth.merged
    cost, costed = (
        worth.cost_per_merge,
        f"{len(worth.costs):,} of {counted(worth.ended, 'session')}",
    )
    return [
        Bar(name, clean, f"{clean:.0%}", f"{worth.merged_without_a_fix:,} of {worth.merged:,}"),
        Bar(name, rounds, f"{rounds:.1f}", counted(worth.merged, "merge")),
        Bar(name, text="Unknown") if cost is None else Bar(name, cost, f"${cost:,.2f}", costed),
    ]


def _burn_down(found: Insights) -> Section:
    days, left = found.period.days, found.left
    chart = DayChart(
        title="Items left",
        figure=left[days[-1]],
        unit="today",
        days=days,
        values=left,
        top=axis_top(max(left.values())),
        otherwise="None was left at the end of any day.",
    )
    return Section(
        title="Burn-down",
        definition="Items that were neither done nor archived at the end of each day.",
        charts=[chart],
        headings=["Day", "Items left"],
        rows=_day_rows(days, [left]),
    )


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
