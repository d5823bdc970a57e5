"""Figures, and the Markdown that shows them."""

import json
import math
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

START, END = "<!-- make bench: start -->", "<!-- make bench: end -->"
DATABASES = SQLITE, POSTGRESQL = "SQLite", "PostgreSQL"


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    # "×" for a ratio.
    unit: str
    # The most that meets the target. Without it, the figure is only context.
    target: float | None = None
    baseline: float | None = None

    def __str__(self) -> str:
        return f"{self.name}: {_amount(self.value, self.unit)}{' (missed)' * self.is_missed}"

    @property
    def is_missed(self) -> bool:
        return self.target is not None and self.value > self.target


@dataclass(frozen=True, kw_only=True)
class Result:
    """What one measure gave on one database."""

    measure: str
    database: str
    version: str
    machine: str
    figures: Sequence[Figure]


def p95(samples: Iterable[float]) -> float:
    """By nearest rank, so it is a value that was seen."""
    ordered = sorted(samples)
    return ordered[math.ceil(0.95 * len(ordered)) - 1]


def machine() -> str:
    details = Path("/proc/cpuinfo")
    model = details.exists() and re.search(r"model name\s*: (.+)", details.read_text())
    return (
        f"{psutil.cpu_count()} cores ({model[1] if model else platform.machine()}) "
        f"with {psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )


def latest(results: Iterable[Result], measures: Iterable[str]) -> list[Result]:
    """The last result of each of these measures on each database, in the table's order."""
    found = {(result.measure, result.database): result for result in results}
    cells = ((measure, database) for measure in measures for database in DATABASES)
    return [found[cell] for cell in cells if cell in found]


def load(file: Path) -> list[Result]:
    stored = json.loads(file.read_text(encoding="utf-8")) if file.exists() else []
    return [Result(**each | {"figures": [Figure(**f) for f in each["figures"]]}) for each in stored]


def save(results: Sequence[Result], file: Path) -> None:
    """One to a line, so that a diff shows what was measured again."""
    lines = ",\n".join(json.dumps(asdict(result), ensure_ascii=False) for result in results)
    file.write_text(f"[\n{lines}\n]\n", encoding="utf-8")


def markdown(results: Sequence[Result]) -> str:
    return "\n\n".join([*_where_measured(results), _table(results)])


def publish(report: str, page: Path) -> None:
    """Replace what the page has between the two markers."""
    before, rest = page.read_text(encoding="utf-8").split(START)
    _, after = rest.split(END)
    page.write_text(f"{before}{START}\n\n{report}\n\n{END}{after}", encoding="utf-8")


def _where_measured(results: Sequence[Result]) -> list[str]:
    """The machine that gave the most figures, then what any other gave."""
    by_machine: dict[str, list[Result]] = {}
    for result in results:
        by_machine.setdefault(result.machine, []).append(result)
    sentences: list[str] = []
    for there in sorted(by_machine.values(), key=len, reverse=True):
        versions = " and ".join(dict.fromkeys(f"{r.database} {r.version}" for r in there))
        which = ", ".join(f"`{r.measure}` on {r.database}" for r in there)
        opening = f"Except for {which}: measured" if sentences else "Measured"
        sentences.append(f"{opening} on {there[0].machine}, {versions}.")
    return sentences


def _table(results: Sequence[Result]) -> str:
    figures: dict[tuple[str, str], dict[str, Figure]] = {}
    for result in results:
        for figure in result.figures:
            figures.setdefault((result.measure, figure.name), {})[result.database] = figure
    rows = [["Measure", *DATABASES, "Target, at most", "Baseline", "Result"]]
    rows += [[name, *_cells(measured)] for (_, name), measured in figures.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _cells(measured: Mapping[str, Figure]) -> list[str]:
    values = {database: _amount(f.value, f.unit) for database, f in measured.items()}
    targets = (_amount(f.target, f.unit) for f in measured.values())
    baselines = (_amount(f.baseline, f.unit) for f in measured.values())
    return [
        *(values.get(database, "") for database in DATABASES),
        # Where they differ, one for each database.
        *(" / ".join(dict.fromkeys(amounts)) for amounts in (targets, baselines)),
        _verdict(measured),
    ]


def _verdict(measured: Mapping[str, Figure]) -> str:
    missed = [database for database, figure in measured.items() if figure.is_missed]
    if missed:
        return "**Missed**" if len(missed) == len(measured) else f"**Missed** on {missed[0]}"
    return "" if all(figure.target is None for figure in measured.values()) else "Met"


def _amount(number: float | None, unit: str) -> str:
    if number is None:
        return ""
    if unit == "×":
        return f"{number:.2f}×"
    digits = f"{number:,.0f}" if abs(number) >= 100 else f"{round(number, 1) + 0:g}"
    return f"{digits}{unit}" if unit == "%" else f"{digits} {unit}".strip()
