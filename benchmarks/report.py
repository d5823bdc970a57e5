"""Figures, and the Markdown that shows them."""

import math
import platform
import re
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

START, END = "<!-- make bench: start -->", "<!-- make bench: end -->"


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    # The most that meets the target. Without it, the figure is only context.
    target: float | None = None
    baseline: float | None = None

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        return "Met" if self.value <= self.target else "**Missed**"

    def cells(self) -> list[str]:
        numbers = (self.value, self.target, self.baseline)
        return [self.name, *(_amount(number, self.unit) for number in numbers), self.verdict]


def p95(samples: Iterable[float]) -> float:
    """By nearest rank, so it is a value that was seen."""
    ordered = sorted(samples)
    return ordered[math.ceil(0.95 * len(ordered)) - 1]


def table(figures: Sequence[Figure]) -> str:
    rows = [["Measure", "Measured", "Target, at most", "Baseline", "Result"]]
    rows += [figure.cells() for figure in figures]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def hardware(*, postgresql: bool) -> str:
    details = Path("/proc/cpuinfo")
    model = details.exists() and re.search(r"model name\s*: (.+)", details.read_text())
    database = "PostgreSQL" if postgresql else f"SQLite {sqlite3.sqlite_version}"
    return (
        f"Measured on {psutil.cpu_count()} cores ({model[1] if model else platform.machine()}) "
        f"with {psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()} and {database}."
    )


def publish(report: str, page: Path) -> None:
    """Replace what the page has between the two markers."""
    before, rest = page.read_text(encoding="utf-8").split(START)
    _, after = rest.split(END)
    page.write_text(f"{before}{START}\n\n{report}\n\n{END}{after}", encoding="utf-8")


def _amount(number: float | None, unit: str) -> str:
    if number is None:
        return ""
    digits = f"{number:,.0f}" if abs(number) >= 100 else f"{round(number, 1) + 0:g}"
    return f"{digits}{unit}" if unit == "%" else f"{digits} {unit}".strip()
