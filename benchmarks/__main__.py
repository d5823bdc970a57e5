"""Measure the board's speed against its targets. See docs/performance.md."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from tempfile import TemporaryDirectory

from benchmarks import footprint, importing, polling, reads, report, runners, tabs
from benchmarks.report import Figure
from benchmarks.scale import SMOKE, Scale
from dispatcher.environment import isolate
from tests.processes import ROOT

PAGE = ROOT / "docs/performance.md"
MEASURES: dict[str, Callable[[Scale], Iterator[Figure]]] = {
    "polling": polling.polling,
    "crowd": polling.crowd,
    "board": reads.board,
    "search": reads.search,
    "mcp": reads.mcp,
    "tabs": tabs.tabs,
    "import": importing.importing,
    "runners": runners.runners,
    "start": footprint.start,
    "idle": footprint.idle,
    "soak": footprint.soak,
}
# These mostly wait, so they run beside the soak, one after another. The rest run alone.
BESIDE_THE_SOAK = ("polling", "crowd", "idle")


def main() -> None:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so no server is left.
    scale = replace(SMOKE if options.smoke else Scale(), postgresql=options.postgresql)
    names = [name for name in MEASURES if name in (options.measures or MEASURES)]
    with TemporaryDirectory() as folder:
        isolate(folder)
        # An installed board does not compile its dependencies at each start.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        figures = _measure(names, scale)
    text = f"{report.hardware(postgresql=scale.postgresql)}\n\n{report.table(figures)}"
    print(text)
    if options.write:
        report.publish(text, PAGE)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"default: all of {', '.join(MEASURES)}")
    parser.add_argument("--postgresql", action="store_true", help="use TEST_DATABASE_URL's server")
    parser.add_argument("--smoke", action="store_true", help="only show that the measures run")
    parser.add_argument("--write", action="store_true", help=f"put the figures in {PAGE.name}")
    options = parser.parse_args()
    if unknown := sorted(set(options.measures) - set(MEASURES)):
        parser.error(f"there is no measure {unknown[0]!r}: choose from {', '.join(MEASURES)}")
    if options.write and (options.measures or options.smoke or options.postgresql):
        parser.error("--write takes the figures of a whole run with no other option")
    if options.postgresql and not os.environ.get("TEST_DATABASE_URL"):
        parser.error("--postgresql needs TEST_DATABASE_URL, a server where it may make databases")
    return options


def _measure(names: list[str], scale: Scale) -> list[Figure]:
    figures: dict[str, list[Figure]] = {}

    def run(*chosen: str) -> None:
        for name in chosen:
            print(f"Measuring {name}", file=sys.stderr)
            figures[name] = list(MEASURES[name](scale))
            # At once, so that a run that is cut short still has something to show.
            for figure in figures[name]:
                print("  {}: {}".format(*figure.cells()), file=sys.stderr)

    run(*(name for name in names if name not in ("soak", *BESIDE_THE_SOAK)))
    with ThreadPoolExecutor(1) as pool:
        soaking = pool.submit(run, *(name for name in names if name == "soak"))
        run(*(name for name in names if name in BESIDE_THE_SOAK))
        soaking.result()
    return [figure for name in names for figure in figures[name]]


if __name__ == "__main__":
    main()
