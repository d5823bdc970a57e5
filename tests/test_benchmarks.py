import subprocess
import sys

import pytest

from benchmarks import __main__ as bench
from benchmarks import report
from benchmarks.__main__ import MEASURES, PAGE
from benchmarks.report import DATABASES, POSTGRESQL, SQLITE, Figure, Result
from tests import requirements
from tests.processes import ROOT


def result(database, *figures, machine="a laptop"):
    return Result(measure="board", database=database, version="1", machine=machine, figures=figures)


def rows(text):
    """The cells of each figure in the first table, by its name."""
    table = next(part for part in text.split("\n\n") if part.startswith("| Measure"))
    lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:])
    return {name: cells for name, *cells in lines}


def test_p95_is_the_value_that_95_in_100_stay_within():
    assert report.p95(range(200, 0, -1)) == 190
    assert report.p95([7]) == 7


@pytest.mark.parametrize(
    ("unit", "on_sqlite", "on_postgresql", "cells"),
    [
        ("ms", (50, 50, 1234.5), (7, 50, 1234.5), ["50 ms", "7 ms", "50 ms", "1,234 ms", "Met"]),
        ("%", (2.04, 2), (3, 2), ["2%", "3%", "2%", "", "**Missed**"]),
        ("×", (1.504, 1.5), (1, 1.5), ["1.50×", "1.00×", "1.50×", "", "**Missed** on SQLite"]),
        ("", (23, 23), (24, 24), ["23", "24", "23 / 24", "", "Met"]),
        ("", (49.96,), (0,), ["50", "0", "", "", ""]),
    ],
)
def test_a_row_has_both_databases_and_is_judged_before_it_is_rounded(
    unit, on_sqlite, on_postgresql, cells
):
    results = [
        result(database, Figure("Board", value, unit, *others))
        for database, (value, *others) in [(SQLITE, on_sqlite), (POSTGRESQL, on_postgresql)]
    ]
    assert rows(report.markdown(results)) == {"Board": cells}


def test_figures_from_another_machine_are_named():
    text = report.markdown([result(SQLITE), result(POSTGRESQL, machine="a server")])
    assert text.split("\n\n")[:2] == [
        "Measured on a laptop, SQLite 1.",
        "Except for `board` on PostgreSQL: measured on a server, PostgreSQL 1.",
    ]


def test_a_run_replaces_only_its_own_cells_and_a_failure_loses_none(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text(f"Before\n{report.START}Old figures{report.END}\nAfter")
    monkeypatch.setattr(bench, "PAGE", page)
    monkeypatch.setattr(bench, "FIGURES", tmp_path / "figures.json")
    monkeypatch.setattr(bench, "_version", lambda database: "1")
    divisors = {}

    def measure(name):
        return lambda scale: [Figure(name, 60 / divisors[name], "")]

    def run(databases, **given):
        divisors.update(given)
        run = bench.Run(bench.SMOKE, write=True)
        run.measure(list(given), databases)
        return run.failed

    monkeypatch.setattr(bench, "MEASURES", {name: measure(name) for name in ("soak", "board")})
    assert run(DATABASES, board=1, soak=2) == []
    assert run([POSTGRESQL], board=0, soak=3) == ["board on PostgreSQL"]

    text = page.read_text(encoding="utf-8")
    assert [(name, *cells[:2]) for name, cells in rows(text).items()] == [
        ("soak", "30", "20"),
        ("board", "60", "60"),
    ]
    assert (text[:6], text[-5:], "Old figures" in text) == ("Before", "After", False)


def test_the_page_gives_each_measures_method():
    text = PAGE.read_text(encoding="utf-8")
    assert [name for name in MEASURES if f"| `{name}` |" not in text] == []


@pytest.mark.slow
def test_every_measure_still_runs():
    requirements.chromium()
    command = [sys.executable, "-m", "benchmarks", "--smoke"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, result.stderr
    assert all(f"{name} on SQLite took" in result.stderr for name in MEASURES)
    assert "| 2-minute soak: most memory" in result.stdout
