"""What `dispatcher serve` takes to start, to sit idle and to stay up."""

import time
from collections.abc import Iterator, Sequence
from statistics import median

import httpx

from benchmarks.account import REPOSITORIES
from benchmarks.board import Board, deployed, running_board
from benchmarks.report import Figure
from benchmarks.scale import Scale
from tests.processes import wait_until

# Each moves by about this much on its own, as threads and connections come and go.
NOISE_MB, NOISE_FILES = 2, 10
# Any more often, and sessions would cost more requests than the board allows itself at Copilot.
TURNS_A_SESSION = 4
FINISHED = "SELECT id FROM backlog_agentsession WHERE remote_state = 'completed'"


def start(scale: Scale) -> Iterator[Figure]:
    with deployed(scale) as deployment:
        started = time.perf_counter()
        httpx.get(deployment.serve().link, trust_env=False).raise_for_status()
        first_run = time.perf_counter() - started
    with running_board(scale, items=scale.items, sessions=0) as board:
        restart = board.seconds_to_first_page
    yield Figure("`serve`: first page, empty data folder", first_run, "s", target=5)
    yield Figure(f"`serve`: first page, {scale.items:,} items", restart, "s", target=5)


def idle(scale: Scale) -> Iterator[Figure]:
    with running_board(scale, items=scale.items, sessions=0) as board:
        time.sleep(scale.minute / 4)  # Past what it does once, at its start.
        used = board.percent_of_a_core(lambda: time.sleep(scale.minute))
    yield Figure(f"`serve`, idle, {scale.items:,} items: share of one core", used, "%", target=2)


def soak(scale: Scale) -> Iterator[Figure]:
    megabytes, files = [], []
    with running_board(scale, items=scale.items, sessions=scale.sessions) as board:
        began = time.monotonic()
        for turn in range(scale.soak_minutes * scale.turns_a_minute):
            if turn % TURNS_A_SESSION == 0:
                session = _start_one_and_end_one(board)
            _look_on(board, session)
            due = began + (turn + 1) * scale.minute / scale.turns_a_minute
            time.sleep(max(0, due - time.monotonic()))
            megabytes.append(board.process.memory_info().rss / 1e6)
            files.append(board.process.num_fds())
        finished = wait_until(lambda: len(board.rows(FINISHED)))
    name = f"{scale.soak_minutes}-minute soak"
    grown, opened = (_growth(samples, scale.turns_a_minute) for samples in (megabytes, files))
    yield Figure(f"{name}: sessions followed to their end", finished, "")
    yield Figure(f"{name}: most memory", max(megabytes), "MB", target=200)
    yield Figure(f"{name}: growth in memory, second half", grown, "MB", target=NOISE_MB)
    yield Figure(f"{name}: growth in open files, second half", opened, "", target=NOISE_FILES)


def _growth(samples: Sequence[float], minute: int) -> float:
    """From the last minute of the first half, by when pools and caches have filled, to the end."""
    first_half = samples[: len(samples) // 2]
    return median(samples[-minute:]) - median(first_half[-minute:])


def _start_one_and_end_one(board: Board) -> dict[str, int]:
    started = board.call("create_session", prompt="Fix the cart total", repo=REPOSITORIES[0])
    next(each for each in board.account.sessions if each.state == "in_progress").complete()
    return started


def _look_on(board: Board, session: dict[str, int]) -> None:
    """As a person and an assistant."""
    board.call("get_session", session_id=str(session["id"]))
    board.call("list_items")
    for path in ("/", "/live/", "/inbox/", "/sessions/", f"/items/{session['item_id']}/"):
        board.get(path)
    board.get("/", q="cart")
