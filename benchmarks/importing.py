"""What the largest import costs, and what it does to a board that is in use meanwhile."""

import csv
import io
import random
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil

from backlog.formats.records import MAX_ROWS
from benchmarks.account import REPOSITORIES
from benchmarks.board import Board, milliseconds, running_board
from benchmarks.report import Figure
from benchmarks.scale import Scale
from benchmarks.words import WORDS, sentence

HEADER = (
    *("Issue key", "Summary", "Description", "Status", "Priority"),
    *("Labels", "Labels", "Comment", "Inward issue link (Blocks)"),
)
MB = 2**20
PATIENCE_SECONDS = 900


def importing(scale: Scale) -> Iterator[Figure]:
    rows = min(10 * scale.items, MAX_ROWS)
    export, done = _jira_export(rows), f"Imported {rows:,} items"

    with _warm_board(scale) as board:
        deployment = board.deployment
        (deployment.folder / "jira.csv").write_bytes(export)
        arguments = ("import", "jira.csv", "--repo", REPOSITORIES[0])
        command = deployment.start([*deployment.program, *arguments])

        def finish() -> None:
            command.popen.wait(PATIENCE_SECONDS)
            assert done in command.output, command.output

        name = f"Import of {rows:,} rows by command"
        yield from _beside_a_colleague(name, board, psutil.Process(command.popen.pid), finish)

    with _warm_board(scale) as board, board.connect() as browser:
        browser.timeout = PATIENCE_SECONDS
        browser.get("/import/").raise_for_status()
        token = next(value for key, value in browser.cookies.items() if "csrf" in key)
        form = {"csrfmiddlewaretoken": token, "repo": REPOSITORIES[0]}
        too_many = b"[" + b"{}," * (48 * MB // 3) + b"{}]"

        def be_refused() -> None:
            page = browser.post("/import/", data=form, files={"file": ("list.json", too_many)})
            assert f"more than {MAX_ROWS:,} rows" in page.text

        def upload() -> None:
            files = {"file": ("jira.csv", export)}
            preview = browser.post("/import/", data=form, files=files, follow_redirects=True)
            assert done in browser.post(preview.url, data=form, follow_redirects=True).text

        seconds, peak = _cost(board.process, be_refused)
        yield Figure("Refusing an upload of 48 MB of `{}`", seconds, "s")
        yield Figure("Refusing that upload: peak memory", peak, "MB", target=300)
        name = f"Upload, preview and import of {rows:,} rows"
        yield from _beside_a_colleague(name, board, board.process, upload)


@contextmanager
def _warm_board(scale: Scale) -> Iterator[Board]:
    with running_board(scale, items=0, sessions=0) as board:
        _write(board)  # The first call loads the tools, which is no wait for the import.
        yield board


def _write(board: Board) -> None:
    board.call("create_item", title=uuid.uuid4().hex, repo=REPOSITORIES[0])


def _beside_a_colleague(
    name: str, board: Board, process: psutil.Process, work: Callable[[], None]
) -> Iterator[Figure]:
    waits, unhealthy = [], 0
    with ThreadPoolExecutor(1) as pool, board.connect() as monitor:
        working = pool.submit(_cost, process, work)
        while not waits or not working.done():
            waits.append(milliseconds(lambda: _write(board)))
            unhealthy += monitor.get("/healthz").status_code != 200
            time.sleep(0.25)
    seconds, peak = working.result()
    yield Figure(name, seconds, "s")
    yield Figure(f"{name}: slowest other write", max(waits), "ms", target=2000)
    yield Figure(f"{name}: failed health checks", unhealthy, "", target=0)
    yield Figure(f"{name}: peak memory", peak, "MB", target=300)


def _cost(process: psutil.Process, work: Callable[[], None]) -> tuple[float, float]:
    """Its seconds, and the most megabytes that the process was seen to hold."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(milliseconds, work)
        while not working.done():
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    return working.result() / 1000, peak / MB


def _jira_export(rows: int) -> bytes:
    """Close to the limit on size, at the limit on rows."""
    chance, text = random.Random(0), io.StringIO()
    writer = csv.writer(text)
    writer.writerow(HEADER)
    for number in range(1, rows + 1):
        texts = (f"SHOP-{number}", sentence(chance, 7), sentence(chance, 45), "To Do", "Medium")
        comment = f"01/Jan/26 9:00 AM;member;{sentence(chance, 20)}" if number % 3 == 0 else ""
        blocker = f"SHOP-{number - 1}" if number % 10 == 0 else ""
        writer.writerow((*texts, *chance.sample(WORDS[:30], 2), comment, blocker))
    return text.getvalue().encode()
