"""How long each kind of search takes, beside the plain board."""

from collections.abc import Iterator
from functools import partial

from benchmarks.board import milliseconds, running_board
from benchmarks.report import Figure, p95
from benchmarks.scale import Scale
from benchmarks.words import WORDS

WARM_UP = 1
SEARCHES = {
    "a word in most items": WORDS[0],
    "a rare word": WORDS[1000],
    "two words": f"{WORDS[20]} {WORDS[30]}",
    "a phrase": f'"{WORDS[20]} {WORDS[30]}"',
    "an accented word": WORDS[-15].upper(),
    "a non-Latin word": "ЗАДАЧА",
    "part of a word": WORDS[1000][1:-1],
    "one letter": "a",
    "two Chinese characters": "购物",
    "no match": "nowhere",
}


def measure(scale: Scale) -> Iterator[Figure]:
    items = scale.items * 10
    with running_board(scale, items=items, sessions=scale.sessions) as board:
        board.inside("search_seed.vary")
        pages = [partial(board.get, "/", q=query) for query in ("", *SEARCHES.values())]
        # They take turns, so that a busy moment counts against all alike.
        rounds = range(WARM_UP + max(scale.samples // 5, 1))
        turns = [[milliseconds(page) for page in pages] for _ in rounds]
    plain, *searches = (p95(samples) for samples in zip(*turns[WARM_UP:], strict=True))
    yield Figure(f"Search, {items:,} items: the plain board (p95)", plain, "ms")
    for kind, taken in zip(SEARCHES, searches, strict=True):
        yield Figure(f"Search against the plain board: {kind}", taken / plain, "×", target=2)
