"""`python -m tests.faults.unrationed MODULE ...` runs MODULE with Jules's request budget lifted.

The real budget allows about one dispatch a second, so a storm would spend its time waiting.
"""

import runpy
import sys
from dataclasses import replace

from backlog.agents.registry import PROFILES

if __name__ == "__main__":
    PROFILES["jules"] = replace(PROFILES["jules"], requests_per_minute=60_000)
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
