import subprocess
import sys

import pytest

from benchmarks import report
from benchmarks.__main__ import MEASURES, PAGE
from benchmarks.report import Figure
from tests import requirements
from tests.processes import ROOT


def test_p95_is_the_value_that_95_in_100_stay_within():
    assert report.p95(range(200, 0, -1)) == 190
    assert report.p95([7]) == 7


def test_a_figure_is_judged_before_it_is_rounded():
    assert Figure("Board", 50, "ms", 50, 1234.5).cells()[1:] == [
        "50 ms",
        "50 ms",
        "1,234 ms",
        "Met",
    ]
    assert Figure("Idle", 2.04, "%", 2).cells()[1:] == ["2%", "2%", "", "**Missed**"]
    assert Figure("Polls", 49.96, "").cells()[1:] == ["50", "", "", ""]


def test_new_figures_replace_the_old_and_leave_the_rest_of_the_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_bytes(PAGE.read_bytes())
    report.publish("Old figures", page)
    report.publish("New figures", page)
    text = page.read_text(encoding="utf-8")
    assert ("Old figures" in text, text.count("New figures")) == (False, 1)
    assert [name for name in MEASURES if f"| `{name}` |" not in text] == []


@pytest.mark.slow
def test_every_measure_still_runs():
    requirements.chromium()
    command = [sys.executable, "-m", "benchmarks", "--smoke"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, result.stderr
    assert all(f"Measuring {name}\n" in result.stderr for name in MEASURES)
    assert "| 2-minute soak: most memory" in result.stdout
