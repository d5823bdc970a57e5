"""What open tabs cost while nothing changes."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.board import Board, running_board
from benchmarks.report import Figure
from benchmarks.scale import Scale
from tests.processes import ROOT

SCRIPT = (ROOT / "static/js/live.js").read_text(encoding="utf-8")
POLL_SECONDS = int(re.findall(r"POLL_MS = (\d+);", SCRIPT)[0]) / 1000
RECOUNT_SECONDS = int(re.findall(r"RECOUNT_MS = (\d+) \* 60 \* 1000;", SCRIPT)[0]) * 60


def tabs(scale: Scale) -> Iterator[Figure]:
    with running_board(scale, items=scale.items, sessions=0) as board:
        shares = [number / scale.tabs for number in range(scale.tabs)]
        polls: list[int] = []
        with ThreadPoolExecutor(scale.tabs) as pool:
            tab = partial(_tab, board, board.get("/live/").json()["revision"], scale.minute)
            used = board.percent_of_a_core(lambda: polls.extend(pool.map(tab, shares)))
    yield Figure(f"{scale.tabs} open tabs, idle board: share of one core", used, "%", target=40)
    yield Figure(f"{scale.tabs} open tabs: polls a second", sum(polls) / scale.minute, "")


def _tab(board: Board, revision: str, seconds: float, share: float) -> int:
    """Do as live.js does, `share` of the way through each of its intervals. Count the polls."""
    started, polls = time.monotonic(), 0
    due, recount = share * POLL_SECONDS, share * RECOUNT_SECONDS
    with board.connect() as client:
        while due < seconds:
            time.sleep(max(0, started + due - time.monotonic()))
            if due >= recount:
                revision, recount = "", recount + RECOUNT_SECONDS
            answer = client.get("/live/", params={"revision": revision}).raise_for_status()
            if answer.status_code != 204:
                revision = answer.json()["revision"]
                client.get("/").raise_for_status()
            polls, due = polls + 1, time.monotonic() - started + POLL_SECONDS
    return polls
