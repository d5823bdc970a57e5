"""How long the board and an assistant's reads take, while the poller runs."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count, cycle

from backlog.simulator.faults import Stall
from benchmarks.board import Board, milliseconds, running_board
from benchmarks.report import Figure, p95
from benchmarks.scale import Scale

WARM_UP = 3


def board(scale: Scale) -> Iterator[Figure]:
    sizes = small, usual, large = scale.small, scale.items, scale.items * 10
    with ExitStack() as stack:
        boards = [
            stack.enter_context(running_board(scale, items=size, sessions=scale.sessions))
            for size in sizes
        ]
        # A page is fetched when something has changed, so each load follows an edit of a card.
        actions = [action for each in boards for action in (_editor(each), partial(each.get, "/"))]
        _, usually, at_most = _time(scale, *actions)[1::2]
        fewest, most = (each.inside("seed.count_queries", path="/") for each in boards[::2])
    yield Figure(f"Board, {usual:,} items (p95)", usually, "ms")
    yield Figure(f"Board, {large:,} items against {usual:,} (p95)", at_most / usually, "×", 2)
    yield Figure(f"Board, {large:,} items: more queries than for {small}", most - fewest, "", 0)


def mcp(scale: Scale) -> Iterator[Figure]:
    with running_board(scale, items=scale.items, sessions=scale.sessions) as served:
        ids = cycle(session.id for session in served.account.sessions)
        # A tool that waited on the agent would now take this long.
        served.account.inject(Stall(30), times=None)
        get_session, list_items = _time(
            scale,
            lambda: served.call("get_session", session_id=next(ids)),
            partial(served.call, "list_items"),
        )
    yield Figure("MCP `get_session`, agent stalled (p95)", get_session, "ms")
    yield Figure("MCP `list_items`, agent stalled (p95)", list_items, "ms")


def _editor(board: Board) -> Callable[[], object]:
    shown = cycle(re.findall(r'data-item="(\d+)"', board.get("/").text))
    titles = (f"Edit {number}" for number in count())
    return lambda: board.call("update_item", item_id=int(next(shown)), title=next(titles))


def _time(scale: Scale, *actions: Callable[[], object]) -> list[float]:
    """Each action's p95. They take turns, so that a busy moment counts against all alike."""
    rounds = range(WARM_UP + max(scale.samples // 2, 1))
    turns = [[milliseconds(action) for action in actions] for _ in rounds]
    return [p95(samples) for samples in zip(*turns[WARM_UP:], strict=True)]
