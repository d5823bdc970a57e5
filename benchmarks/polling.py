"""What following sessions costs the agent, and how soon a change is stored."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from operator import methodcaller
from typing import Any

from backlog.agents.registry import PROFILES
from benchmarks.account import Account
from benchmarks.baseline import direct_poller
from benchmarks.board import Board, running_board
from benchmarks.report import Figure, p95
from benchmarks.scale import Scale
from tests.processes import wait_until

Change = Callable[[Any], None]

FAIL: Change = methodcaller("fail")
CHANGES: list[Change] = [methodcaller("ask", "Which currency?"), methodcaller("complete"), FAIL]
RUNNING = "SELECT remote_id FROM backlog_agentsession WHERE phase = 'running'"
POLLED = "SELECT 1 FROM backlog_poll WHERE seen_at NOTNULL"
# A round of 5 seconds, and the calls that it takes to learn how a task ended.
ROUND_AND_READ = 7


def polling(scale: Scale) -> Iterator[Figure]:
    count, name = scale.sessions, f"Copilot, {scale.sessions} sessions"
    with (
        running_board(scale, items=scale.small, sessions=count) as board,
        direct_poller(sessions=count, every=scale.minute) as direct,
    ):
        ours, theirs = _calls_in_a_minute(scale, board, direct.account)
        twins = dict(zip(board.account.sessions, direct.account.sessions, strict=True))
        changed: dict[str, float] = {}

        def in_both(change: Change) -> Change:
            def make(session: Any) -> None:
                change(session)
                change(twins[session])
                changed[twins[session].id] = time.monotonic()

            return make

        stored = delays(board, [*map(in_both, CHANGES)], count=count // 2, over=scale.minute)
        wait_until(lambda: direct.noticed.keys() == changed.keys())
        noticed = p95(direct.noticed[task] - moment for task, moment in changed.items())
    yield Figure(f"{name}: calls in a quiet minute", ours, "", 15, theirs)
    yield Figure(f"{name}: a change stored (p95)", p95(stored), "s", ROUND_AND_READ, noticed)


def crowd(scale: Scale) -> Iterator[Figure]:
    count = scale.sessions * 5
    with running_board(scale, items=scale.small, sessions=count) as board:
        [calls] = _calls_in_a_minute(scale, board)
        stored = delays(board, CHANGES, count=scale.sessions // 4, over=scale.minute)
    name, budget = f"Copilot, {count} sessions", PROFILES["copilot"].requests_per_minute
    yield Figure(f"{name}: calls in a quiet minute", calls, "", target=budget)
    yield Figure(f"{name}: a change stored (slowest)", max(stored), "s", target=ROUND_AND_READ)


def cursor(scale: Scale) -> Iterator[Figure]:
    """Its request budget does not shrink with the minute, so neither may the board's intervals."""
    usual = {"DISPATCHER_POLL_SECONDS": "5", "DISPATCHER_IDLE_POLL_SECONDS": "60"}
    count = scale.sessions
    with running_board(scale, items=scale.small, sessions=count, agent="cursor", **usual) as board:
        [calls] = _calls_in_a_minute(scale, board)
        stored = [delays(board, [FAIL], count=1, over=scale.minute / 4) for _ in range(count // 20)]
        refused = sum(call.status == 429 for call in board.account.calls)
    name = f"Cursor, {count} sessions"
    yield Figure(f"{name}: calls in a quiet minute", calls, "", target=20)
    yield Figure(f"{name}: calls refused for their rate", refused, "", target=0)
    if stored:
        yield Figure(f"{name}: an ending stored (slowest)", max(stored)[0], "s", target=30)


def delays(board: Board, changes: Sequence[Change], *, count: int, over: float) -> list[float]:
    """Change so many running sessions at random moments. Give the seconds until each is stored."""
    running = {remote_id for (remote_id,) in board.rows(RUNNING)}
    chance, began = random.Random(len(running)), time.monotonic()
    chosen = chance.sample([each for each in board.account.sessions if each.id in running], count)
    moments = sorted(began + chance.uniform(0, over) for _ in chosen)
    plan = list(zip(moments, chosen, cycle(changes)))
    changed: dict[str, float] = {}
    stored: dict[str, float] = {}

    def all_stored() -> bool:
        while plan and plan[0][0] <= time.monotonic():
            _, session, change = plan.pop(0)
            with board.account.lock:
                change(session)
            changed[session.id] = time.monotonic()
        if waiting := changed.keys() - stored.keys():
            moved_on = waiting - {remote_id for (remote_id,) in board.rows(RUNNING)}
            stored.update(dict.fromkeys(moved_on, time.monotonic()))
        return len(stored) == count

    while plan:
        all_stored()
        time.sleep(0.05)
    wait_until(all_stored)
    return [stored[remote_id] - moment for remote_id, moment in changed.items()]


def _calls_in_a_minute(scale: Scale, board: Board, *others: Account) -> list[int]:
    wait_until(lambda: board.rows(POLLED))
    time.sleep(scale.minute / 4)  # At first it has a whole budget to spend.
    began = time.monotonic()
    time.sleep(scale.minute)
    return [sum(call.at >= began for call in each.calls) for each in (board.account, *others)]
