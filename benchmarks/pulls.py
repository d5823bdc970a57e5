"""What following open pull requests costs at GitHub, over days of a clock that is moved by hand.

Each stage is a process of its own on one board, so the step between two is a real restart.
"""

from collections.abc import Iterator
from typing import Any

from backlog.simulator.exchange import Call
from backlog.simulator.github import GitHubSimulator
from benchmarks.board import deployed
from benchmarks.databases import inside
from benchmarks.report import Figure
from benchmarks.scale import Scale

IN_EACH = 15
DAY_MINUTES = 24 * 60


def measure(scale: Scale) -> Iterator[Figure]:
    repositories = max(scale.items // 500, 1)
    count = repositories * IN_EACH
    with (
        GitHubSimulator() as github,
        # With the usual intervals at any scale, since no time is spent on waiting.
        deployed(
            Scale(postgresql=scale.postgresql), GITHUB_API_URL=github.url, GITHUB_TOKEN=github.key
        ) as deployment,
    ):
        for number in range(count):
            pull = github.open_pull(f"acme/service-{number // IN_EACH}", head=f"work-{number}")
            pull.set_check("tests", "success" if number % IN_EACH else "failure")
        young = inside(
            deployment, "pulls_inside.first_day", urls=[pull.url for pull in github.pulls]
        )
        aged = inside(deployment, "pulls_inside.days_later", now=young["now"])
        for pull in github.pulls[::IN_EACH]:
            pull.merge()
        merged = inside(deployment, "pulls_inside.see_merges", now=aged["now"], count=repositories)

    def during(*spans: list[float]) -> list[Call]:
        return [call for call in github.calls if any(a <= call.at <= b for a, b in spans)]

    def a_minute(day: dict[str, Any]) -> float:
        """Lists are counted while the clock moves tick by tick, and reads over the whole day."""
        lists = sum(call.name == "list_pulls" for call in during(day["ticks"]))
        reads = sum(call.name != "list_pulls" for call in during(day["ticks"], day["leaps"]))
        return lists / day["minutes"] + reads / DAY_MINUTES

    def paid(*spans: list[float]) -> int:
        return sum(call.status != 304 for call in during(*spans))

    name = f"{count} pull requests in {repositories} repositories"
    quiet = [day[part] for day in (young, aged) for part in ("ticks", "leaps")]
    yield Figure(f"{name}: requests in a quiet minute, first day", a_minute(young), "", count)
    yield Figure(f"{name}: requests in a quiet minute, fifth day", a_minute(aged), "", repositories)
    yield Figure(f"{name}: quota spent in those two days", paid(*quiet), "", 0)
    yield Figure(f"{name}: requests after three days off", len(during(aged["restart"])), "")
    yield Figure(f"{name}: quota spent by that restart", paid(aged["restart"]), "", 0)
    yield Figure(f"{name}: a merge just after a look, until stored", merged["seconds"], "s", 75)
