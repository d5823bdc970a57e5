"""What the everyday things cost as the queue grows a hundredfold."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from backlog.simulator.github import GitHubSimulator
from benchmarks.board import Board, milliseconds, running_board
from benchmarks.report import Figure
from benchmarks.scale import Scale

AGENT, REPO = "claude", "acme/queued"
WARM_UP = 2
MOST_GROWTH = 1.5


def measure(scale: Scale) -> Iterator[Figure]:
    lengths = short, *longer = scale.items // 50, scale.items // 5, scale.items * 2
    samples = WARM_UP + max(scale.samples // 5, 1)
    with GitHubSimulator() as github:
        github.add_source(REPO, default_branch="main")
        env = {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": github.key}
        with running_board(scale, items=scale.items // 10 + 100, sessions=0, **env) as board:
            costs = {length: _costs(board, length, samples) for length in lengths}
    for what, usual in costs[short].items():
        yield Figure(f"{short:,} waiting: {what} (median)", usual, "ms")
        for length in longer:
            name = f"{length:,} waiting against {short:,}: {what}"
            yield Figure(name, costs[length][what] / usual, "×", target=MOST_GROWTH)


def _costs(board: Board, length: int, samples: int) -> dict[str, float]:
    last = board.inside("long_queue_inside.grow", length=length)
    times = {
        "board": [milliseconds(partial(board.get, "/")) for _ in range(samples)],
        "last item's page": [
            milliseconds(partial(board.get, f"/items/{last}/")) for _ in range(samples)
        ],
        "queueing one more": [_queue_one(board) for _ in range(samples)],
        # It starts as many as were just queued.
        **board.inside("long_queue_inside.time_the_workers", samples=samples),
    }
    return {what: median(each[WARM_UP:]) for what, each in times.items()}


def _queue_one(board: Board) -> float:
    item = board.call("create_item", title="One more", repo=REPO)["id"]
    return milliseconds(partial(board.call, "dispatch_item", item_id=item, agent=AGENT, queue=True))
