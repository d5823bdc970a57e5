"""What it costs to search for Copilot creates that got no answer, and whether other work waits."""

import time
from collections import Counter
from collections.abc import Iterator

from backlog.simulator.faults import Drop
from benchmarks.account import REPOSITORIES
from benchmarks.board import Board, milliseconds, running_board
from benchmarks.polling import FAIL, ROUND_AND_READ, delays
from benchmarks.report import Figure
from benchmarks.scale import Scale
from tests.processes import wait_until

LOST = 3
ROUND = 5


def lost_creates(scale: Scale) -> Iterator[Figure]:
    count, endings = max(scale.items // 200, 2), max(scale.sessions // 10, 1)
    with running_board(scale, items=scale.small, sessions=endings) as board:
        # Discovery reads each task too, to copy it. Without it, every read is the search's.
        board.inside("seed.stop_discovery")
        account = board.account
        others = {account.add_session("Someone else's").id for _ in range(count)}

        def reads() -> Counter[str]:
            read = (call.path.rpartition("/")[2] for call in account.calls)
            return Counter(task for task in read if task in others)

        # They never arrive, so every other task has to be ruled out.
        account.inject(Drop(), on="create", times=LOST)
        stopped, *_ = (_dispatch(board) for _ in range(LOST))
        sent = milliseconds(lambda: _dispatch(board)) / 1000
        seen = delays(board, [FAIL], count=endings, over=scale.minute / 2)
        wait_until(lambda: reads().keys() == others)

        board.call("stop_session", session_id=stopped)
        board.restart()
        time.sleep(scale.minute)
    name, twice = f"{LOST} lost creates, {count} other tasks", sum(n > 1 for n in reads().values())
    yield Figure(f"{name}: task reads", reads().total(), "", target=count)
    yield Figure(f"{name}: tasks read twice", twice, "", target=0)
    yield Figure(f"{name}: an ending stored (slowest)", max(seen), "s", ROUND_AND_READ + ROUND)
    yield Figure(f"{name}: the next task sent", sent, "s", target=ROUND)


def _dispatch(board: Board) -> int:
    """Give the session's id, once its create has reached the agent."""
    before = board.account.count("create")
    session = board.call("create_session", prompt="Fix the cart total", repo=REPOSITORIES[0])
    wait_until(lambda: board.account.count("create") > before)
    return session["id"]
