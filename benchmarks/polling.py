"""What following sessions costs the agent, and how soon a change shows."""

import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import cycle, pairwise

from playwright.sync_api import Page, sync_playwright

from backlog.simulator.jules.session import Session
from benchmarks.account import LATENCY
from benchmarks.baseline import DirectPoller, direct_poller
from benchmarks.board import Board, milliseconds, running_board
from benchmarks.report import Figure, p95
from benchmarks.scale import Scale
from tests import requirements
from tests.processes import wait_until

MINUTES = 2
ROUNDS = 14  # More than a minute's, so that one of them also looks for sessions started elsewhere.
# A tick is seen up to this long after it happened.
LOOK_SECONDS = 0.1
CHANGES: list[Callable[[Session], None]] = [
    partial(Session.ask, question="Which currency?"),
    Session.propose_plan,
    Session.complete,
    Session.fail,
]
MOVED_ON = "SELECT item_id FROM backlog_agentsession WHERE phase != 'running'"
BADGES = """() => Object.fromEntries([...document.querySelectorAll(".card:has(.badge)")].map(
    (card) => [card.dataset.item, card.querySelector(".badge").textContent]))"""


def polling(scale: Scale) -> Iterator[Figure]:
    count, span = scale.sessions, MINUTES * scale.minute
    with (
        running_board(scale, items=count, sessions=count) as board,
        direct_poller(sessions=count) as direct,
    ):
        began = time.time()
        with direct.every(scale.minute):
            time.sleep(span)
            ours, theirs = (
                len(account.arrivals_between(began, began + span)) / MINUTES
                for account in (board.account, direct.account)
            )
            with _open_page(board, f"/?in_progress={count}") as page:
                stored, shown, noticed = _follow_changes(board, page, direct, span)
    yield Figure(f"{count} quiet sessions: calls a minute", ours, "", 30, theirs)
    yield Figure(f"{count} sessions: change stored (p95)", stored, "s", 6, noticed)
    yield Figure(f"{count} sessions: change on an open page (p95)", shown, "s", target=10)


def crowd(scale: Scale) -> Iterator[Figure]:
    count = scale.sessions * 10
    with running_board(scale, items=count, sessions=count) as board:
        rounds = _watch_rounds(board)
    with direct_poller(sessions=count) as direct:
        directly = milliseconds(direct.read_all) / 1000
    seconds, calls = map(max, zip(*rounds, strict=True))
    yield Figure(f"{count} quiet sessions: slowest round", seconds, "s", 3, directly)
    name = f"{count} quiet sessions: most calls in a round"
    yield Figure(name, calls, "", 10, direct.account.count())


@contextmanager
def _open_page(board: Board, path: str) -> Iterator[Page]:
    executable = requirements.chromium()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable).new_page()
        for name, value in board.cookies.items():
            page.context.add_cookies([{"name": name, "value": value, "url": board.url}])
        page.goto(board.url + path)
        yield page


def _follow_changes(board: Board, page: Page, direct: DirectPoller, span: float) -> list[float]:
    """Change each session once, in both accounts. Give the p95 until stored, shown and noticed."""
    item_of = dict(board.rows("SELECT remote_id, item_id FROM backlog_agentsession"))
    pairs = list(zip(board.account.sessions, direct.account.sessions, strict=True))
    chance, began = random.Random(0), time.time()
    chance.shuffle(pairs)
    moments = sorted(began + chance.uniform(0, span) for _ in pairs)
    plan = list(zip(moments, pairs, cycle(CHANGES), strict=False))
    badges = page.evaluate(BADGES)
    changed: dict[int, float] = {}
    stored: dict[int, float] = {}
    shown: dict[int, float] = {}

    def all_seen() -> bool:
        while plan and plan[0][0] <= time.time():
            _, (ours, theirs), change = plan.pop(0)
            change(ours)
            change(theirs)
            changed[item_of[ours.id]] = time.time()
        for (item,) in board.rows(MOVED_ON):
            stored.setdefault(item, time.time())
        for item, badge in page.evaluate(BADGES).items():
            if badge != badges[item]:
                shown.setdefault(int(item), time.time())
        return len(stored) == len(shown) == len(direct.noticed) == len(pairs)

    while plan:
        all_seen()
        time.sleep(0.05)
    wait_until(all_seen)
    noticed = {item_of[ours.id]: direct.noticed[theirs.id] for ours, theirs in pairs}
    return [_delay(changed, seen) for seen in (stored, shown, noticed)]


def _delay(changed: Mapping[int, float], seen: Mapping[int, float]) -> float:
    return p95(seen[item] - moment for item, moment in changed.items())


def _watch_rounds(board: Board) -> list[tuple[float, int]]:
    """Each round's seconds and calls, from its tick until it has had its last answer and lease."""
    ticks: dict[object, float] = {}
    busy: list[float] = []

    def note() -> int:
        [(tick, leases)] = board.rows(
            "SELECT polled_at, (SELECT count(*) FROM backlog_lease) FROM backlog_installation"
        )
        ticks.setdefault(tick, time.time())
        if leases:
            busy.append(time.time())
        return len(ticks)

    # The first tick was seen late, and the last only closes the round before it.
    for count in range(ROUNDS + 2):
        wait_until(lambda count=count: note() > count)
    rounds = []
    for start, end in pairwise(moment - LOOK_SECONDS for moment in list(ticks.values())[1:]):
        calls = board.account.arrivals_between(start, end)
        work = [*(call + LATENCY for call in calls), *(at for at in busy if start <= at < end)]
        rounds.append((max(work, default=start) - start, len(calls)))
    return rounds
