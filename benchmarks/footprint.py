"""What `dispatcher serve` takes to start, to sit idle and to stay up."""

import time
from collections.abc import Iterator
from statistics import median

import httpx

from benchmarks.account import REPOSITORIES
from benchmarks.board import Board, deployed, running_board
from benchmarks.report import Figure
from benchmarks.scale import Scale

# Each moves by about this much on its own, as threads and connections come and go.
NOISE_MB, NOISE_FILES = 2, 2
TURNS_A_MINUTE = 20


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
        used = board.percent_of_a_core(lambda: time.sleep(scale.minute))
    yield Figure(f"`serve`, idle, {scale.items:,} items: share of one core", used, "%", target=2)


def soak(scale: Scale) -> Iterator[Figure]:
    samples = []
    with running_board(scale, items=scale.items, sessions=scale.sessions) as board:
        began = time.monotonic()
        for turn in range(1, scale.soak_minutes * TURNS_A_MINUTE + 1):
            _use(board)
            time.sleep(max(0, began + turn * scale.minute / TURNS_A_MINUTE - time.monotonic()))
            process = board.process
            samples.append((process.memory_info().rss / 1e6, process.num_fds()))
        [(finished,)] = board.rows(
            "SELECT count(*) FROM backlog_agentsession WHERE remote_state = 'COMPLETED'"
        )
    assert finished, "No session was followed to its end, so this soak shows nothing."

    # The first half is warm-up: the thread pools fill, and each thread gets its own memory.
    warm = samples[len(samples) // 2 - TURNS_A_MINUTE : len(samples) // 2]
    memory, files = (
        median(sample[n] for sample in samples[-TURNS_A_MINUTE:]) - median(s[n] for s in warm)
        for n in range(2)
    )
    name = f"{scale.soak_minutes}-minute soak"
    yield Figure(f"{name}: sessions run to their end", finished, "")
    yield Figure(f"{name}: most memory", max(samples)[0], "MB", target=200)
    yield Figure(f"{name}: growth in memory, second half", memory, "MB", target=NOISE_MB)
    yield Figure(f"{name}: growth in open files, second half", files, "", target=NOISE_FILES)


def _use(board: Board) -> None:
    """One session starts and one ends, while a person and an assistant look on."""
    started = board.call("create_session", prompt="Fix the cart total", repo=REPOSITORIES[0])
    next(each for each in board.account.sessions if each.holds_slot).complete()
    board.call("get_session", session_id=str(started["id"]))
    board.call("list_items")
    for path in ("/", "/live/", "/inbox/", "/sessions/", f"/items/{started['item_id']}/"):
        board.get(path)
    board.get("/", q="cart")
