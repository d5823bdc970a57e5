"""Measure the board's speed against its targets. See docs/performance.md."""

import argparse
import os
import signal
import sqlite3
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from tempfile import TemporaryDirectory

import psycopg

from benchmarks import (
    footprint,
    importing,
    long_queue,
    lost_creates,
    polling,
    pulls,
    reads,
    report,
    runners,
    search,
    tabs,
)
from benchmarks.report import DATABASES, POSTGRESQL, SQLITE, Figure, Result
from benchmarks.scale import SMOKE, Scale
from dispatcher.environment import isolate
from tests.processes import ROOT

PAGE = ROOT / "docs/performance.md"
# What the page's table is drawn from.
FIGURES = ROOT / "benchmarks/figures.json"
MEASURES: dict[str, Callable[[Scale], Iterator[Figure]]] = {
    "polling": polling.polling,
    "crowd": polling.crowd,
    "cursor": polling.cursor,
    "lost-creates": lost_creates.lost_creates,
    "board": reads.board,
    "mcp": reads.mcp,
    "search": search.measure,
    "tabs": tabs.tabs,
    "queue": long_queue.measure,
    "pulls": pulls.measure,
    "import": importing.importing,
    "runners": runners.runners,
    "idle-runners": runners.idle,
    "start": footprint.start,
    "idle": footprint.idle,
    "soak": footprint.soak,
}
# These mostly wait, so after the rest have run alone, the lanes run side by side for each database.
LANES = (("soak",), ("polling",), ("cursor",), ("crowd", "idle"), ("lost-creates", "idle-runners"))


class Run:
    def __init__(self, scale: Scale, *, write: bool) -> None:
        self.results: list[Result] = []
        self.failed: list[str] = []
        self._scale, self._write, self._lock = scale, write, threading.Lock()

    def measure(self, names: Sequence[str], databases: Sequence[str]) -> None:
        alone = [name for name in names if not any(name in lane for lane in LANES)]
        for name, database in product(alone, databases):
            self._take(name, database)

        def run_lane(lane: Sequence[str], database: str) -> None:
            for name in lane:
                if name in names:
                    self._take(name, database)

        with ThreadPoolExecutor(len(LANES) * len(databases)) as pool:
            for running in [pool.submit(run_lane, *each) for each in product(LANES, databases)]:
                running.result()

    def _take(self, name: str, database: str) -> None:
        """Shown and written at once, so that a failure or an interruption loses no other."""
        _say(f"Measuring {name} on {database}")
        began, scale = time.monotonic(), replace(self._scale, postgresql=database == POSTGRESQL)
        try:
            figures = list(MEASURES[name](scale))
        except Exception:
            self.failed.append(f"{name} on {database}")
            _say(f"{name} on {database} failed:", traceback.format_exc())
            return
        _say(f"{name} on {database} took {time.monotonic() - began:.0f} s", *figures)
        result = Result(
            measure=name,
            database=database,
            version=_version(database),
            machine=report.machine(),
            figures=figures,
        )
        with self._lock:
            self.results.append(result)
            if self._write:
                published = report.latest([*report.load(FIGURES), result], MEASURES)
                report.save(published, FIGURES)
                report.publish(report.markdown(published), PAGE)


def main() -> None:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so no server is left.
    run = Run(SMOKE if options.smoke else Scale(), write=options.write)
    with TemporaryDirectory() as folder:
        isolate(folder)
        # An installed board does not compile its dependencies at each start.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        run.measure([n for n in MEASURES if n in (options.measures or MEASURES)], options.databases)
    print(report.markdown(report.latest(run.results, MEASURES)))
    if run.failed:
        sys.exit(f"There are no new figures for {', '.join(run.failed)}. The errors are above.")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.set_defaults(databases=[SQLITE])
    parser.add_argument("measures", nargs="*", help=f"default: all of {', '.join(MEASURES)}")
    which = parser.add_mutually_exclusive_group()
    for flag, databases, meaning in (
        ("--postgresql", [POSTGRESQL], "use TEST_DATABASE_URL's server in place of SQLite"),
        ("--both", DATABASES, "use SQLite and PostgreSQL"),
    ):
        which.add_argument(
            flag, dest="databases", action="store_const", const=databases, help=meaning
        )
    parser.add_argument("--smoke", action="store_true", help="only show that the measures run")
    parser.add_argument("--write", action="store_true", help=f"replace these cells of {PAGE.name}")
    options = parser.parse_args()
    if unknown := sorted(set(options.measures) - set(MEASURES)):
        parser.error(f"there is no measure {unknown[0]!r}: choose from {', '.join(MEASURES)}")
    if options.write and options.smoke:
        parser.error("--write does not take the figures of --smoke, which mean nothing")
    if POSTGRESQL in options.databases and not os.environ.get("TEST_DATABASE_URL"):
        parser.error("PostgreSQL needs TEST_DATABASE_URL, a server where databases may be made")
    return options


def _version(database: str) -> str:
    if database == SQLITE:
        return sqlite3.sqlite_version
    with psycopg.connect(os.environ["TEST_DATABASE_URL"]) as server:
        return "{}.{}".format(*divmod(server.info.server_version, 10_000))


def _say(*lines: object) -> None:
    sys.stderr.write("\n  ".join(map(str, lines)) + "\n")


if __name__ == "__main__":
    main()
