"""How long the board, a search and an assistant's reads take, while the poller runs."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count, cycle, islice

from backlog.simulator.faults import Stall
from benchmarks.account import REPOSITORIES
from benchmarks.baseline import direct_poller
from benchmarks.board import Board, milliseconds, running_board
from benchmarks.report import Figure, p95
from benchmarks.scale import Scale
from benchmarks.words import WORDS

SMALL_BOARD = 100
WARM_UP = 3
SEARCHES = {
    "a word in most items": WORDS[0],
    "a rare word": WORDS[1000],
    "two words": f"{WORDS[20]} {WORDS[30]}",
    "a word with an accent": WORDS[-15].upper(),
    "a word with no ASCII letter": "ЗАДАЧА",
    "no match": "nowhere",
}


def board(scale: Scale) -> Iterator[Figure]:
    sizes = small, usual, large = SMALL_BOARD, scale.items, scale.items * 10
    with ExitStack() as stack:
        boards = [
            stack.enter_context(
                running_board(scale, items=size, sessions=min(size // 5, scale.sessions))
            )
            for size in sizes
        ]
        # A page is fetched when something has changed, so each load follows an edit of a card.
        actions = [action for each in boards for action in (_editor(each), partial(each.get, "/"))]
        times = _time(scale, *actions)[1::2]
        # Each repository's board has cards of its own, which the server has yet to draw.
        unseen = p95(milliseconds(partial(boards[1].get, "/", repo=repo)) for repo in REPOSITORIES)
        queries = [each.inside("seed.count_queries", path="/") for each in boards]
    yield Figure(f"Board, {small} items (p95)", times[0], "ms")
    yield Figure(f"Board, {usual:,} items (p95)", times[1], "ms", target=50)
    yield Figure(f"Board, {large:,} items (p95)", times[2], "ms", target=2 * times[1])
    yield Figure(f"Board, {usual:,} items, cards never drawn before (p95)", unseen, "ms")
    yield Figure(f"Board, {small} items: queries", queries[0], "")
    yield Figure(f"Board, {large:,} items: queries", queries[2], "", target=queries[0])


def search(scale: Scale) -> Iterator[Figure]:
    with running_board(scale, items=scale.items, sessions=scale.sessions) as served:
        times = _time(scale, *(partial(served.get, "/", q=words) for words in SEARCHES.values()))
    for kind, taken in zip(SEARCHES, times, strict=True):
        yield Figure(f"Search, {scale.items:,} items: {kind} (p95)", taken, "ms", target=100)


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
    with direct_poller(sessions=scale.sessions) as direct:
        some = islice(direct.account.sessions, 20)
        directly = p95(milliseconds(partial(direct.read, session.id)) for session in some)
    yield Figure("MCP `get_session`, agent stalled (p95)", get_session, "ms", 25, directly)
    yield Figure("MCP `list_items`, agent stalled (p95)", list_items, "ms", target=25)


def _editor(board: Board) -> Callable[[], object]:
    shown = cycle(re.findall(r'data-item="(\d+)"', board.get("/").text))
    titles = (f"Edit {number}" for number in count())
    return lambda: board.call("update_item", item_id=int(next(shown)), title=next(titles))


def _time(scale: Scale, *actions: Callable[[], object]) -> list[float]:
    """Each action's p95. They take turns, so that a busy moment counts against all alike."""
    turns = [[milliseconds(action) for action in actions] for _ in range(WARM_UP + scale.samples)]
    return [p95(samples) for samples in zip(*turns[WARM_UP:], strict=True)]
