"""`python -m tests.faults.without_budget MODULE ...` runs MODULE without agents' request budgets.

The real ones allow a dispatch a second at best, so a fault test would mostly wait.
"""

import runpy
import sys
from dataclasses import replace

from backlog.agents.registry import PROFILES

if __name__ == "__main__":
    for name, profile in PROFILES.items():
        PROFILES[name] = replace(profile, requests_per_minute=60_000, poll_gap_seconds=0)
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
