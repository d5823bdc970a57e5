"""What the stored history says about a period. docs/board.md defines each measure."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date

from backlog.queries.agents import agents_on_record
from backlog.queries.insights.period import Period
from backlog.queries.insights.quota import Quota, quotas_in
from backlog.queries.insights.runs import Run, Score, runs_in
from backlog.queries.insights.shipped import burn_down, count_shipped
from backlog.queries.insights.waits import Wait, waits_in
from backlog.queries.insights.worth import Worth, worth_in
from backlog.states import Phase


@dataclass(frozen=True, kw_only=True)
class Insights:
    period: Period
    dispatched: Counter[date]
    merged: Counter[date]
    failed: Counter[date]
    # By name, the busiest first.
    agents: dict[str, Score]
    repositories: dict[str, Score]
    waits: list[Wait]
    quotas: list[Quota]
    worth: dict[str, Worth]
    # How many items were unfinished at the end of each day.
    left: dict[date, int]
    shipped: int

    @property
    def is_empty(self) -> bool:
        return not (self.agents or self.waits or self.quotas or self.shipped)


def insights(*, days: int) -> Insights:
    period = Period.last(days)
    runs, profiles = runs_in(period), agents_on_record()
    return Insights(
        period=period,
        dispatched=Counter(run.sent_on for run in runs if run.sent_on),
        merged=_endings(runs, Phase.MERGED),
        failed=_endings(runs, Phase.FAILED),
        agents=_scores(runs, by=lambda run: profiles[run.agent].label),
        repositories=_scores(runs, by=lambda run: run.repo),
        waits=waits_in(period),
        quotas=quotas_in(period),
        worth=worth_in(period),
        left=burn_down(period),
        shipped=count_shipped(period),
    )


def _endings(runs: Iterable[Run], phase: Phase) -> Counter[date]:
    return Counter(run.ended_on for run in runs if run.ended_on and run.phase == phase)


def _scores(runs: Iterable[Run], *, by: Callable[[Run], str]) -> dict[str, Score]:
    groups = defaultdict(list)
    for run in runs:
        groups[by(run)].append(run)
    scores = {name: Score.of(group) for name, group in groups.items()}
    return dict(sorted(scores.items(), key=lambda pair: (-pair[1].dispatched, pair[0])))
