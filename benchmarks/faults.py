"""The long fault test: `python -m benchmarks.faults`. docs/reliability.md describes it."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from dispatcher.environment import isolate
from tests.faults import checks, scenario
from tests.faults.board import DATABASES
from tests.faults.evidence import Evidence

BREACHES_SHOWN = 10


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--database", choices=DATABASES, help="default: each in turn")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="run the short test that CI does")
    parser.add_argument("--dispatches", type=int, help="in place of 1,000")
    parser.add_argument("--rounds", type=int, help="how often each part is crashed, in place of 5")
    options = parser.parse_args()

    chosen = scenario.QUICK if options.quick else scenario.LONG
    sizes = {name: vars(options)[name] for name in ("dispatches", "rounds")}
    chosen = replace(chosen, **{name: size for name, size in sizes.items() if size})
    databases = [options.database] if options.database else DATABASES
    held = [run_on(database, chosen, options.seed) for database in databases]
    sys.exit(0 if all(held) else 1)


def run_on(database: str, chosen: scenario.Scenario, seed: int) -> bool:
    """Print a fault test's counts, and tell whether every promise held."""
    folder, began = Path(tempfile.mkdtemp(prefix=f"faults-{database}-")), time.monotonic()
    isolate(str(folder))

    def say(line: str) -> None:
        print(f"{time.monotonic() - began:5.0f} s  {line}", file=sys.stderr, flush=True)

    say(f"The logs are in {folder}")
    evidence = scenario.run(folder, database, chosen, seed=seed, say=say)
    breaches = checks.breaches(evidence)

    print(f"\n{database}, seed {seed}, {time.monotonic() - began:.0f} s")
    for name, count in counts(evidence).items():
        print(f"{count:7,}  {name}")
    for check in checks.CHECKS:
        found = breaches.get(check.__name__, [])
        print(f"{len(found):7,}  BREACHES: {check.__name__.replace('_', ' ')}")
        for breach in found[:BREACHES_SHOWN]:
            print(f"         {breach}")
    return not breaches


def counts(evidence: Evidence) -> dict[str, int]:
    endings = Counter(
        f"ended {session['phase']}{'' if session['remote_id'] else ', never started'}"
        for session in evidence.sessions
    )
    return {
        "dispatches acknowledged": len(evidence.acknowledged_sessions),
        "notes acknowledged": len(evidence.acknowledged_notes),
        "creates received": sum(map(len, evidence.creates.values())),
        **Counter(sorted(f"tasks started at {task.agent}" for task in evidence.tasks)),
        f"most at once, of {evidence.slots}": max(task.concurrent for task in evidence.tasks),
        **dict(sorted(evidence.tally.items())),
        **{
            f"{what} spoiled at {agent}": count
            for agent, spoiled in sorted(evidence.spoiled.items())
            for what, count in sorted(spoiled.items())
        },
        **dict(sorted(endings.items())),
    }


if __name__ == "__main__":
    main()
