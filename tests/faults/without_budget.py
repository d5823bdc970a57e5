"""`python -m tests.faults.without_budget MODULE ...` runs MODULE without Jules's request budget.

The real budget allows about one dispatch a second, so a fault test would mostly wait.
"""

import runpy
import sys
from dataclasses import replace

from backlog.agents.registry import PROFILES

if __name__ == "__main__":
    PROFILES["jules"] = replace(PROFILES["jules"], requests_per_minute=60_000)
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
