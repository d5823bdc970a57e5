"""Run a simulator in its own process: `python -m backlog.simulator jules --repo acme/shop`."""

import argparse
import re
import time
from contextlib import suppress

from backlog.simulator.copilot import CopilotSimulator
from backlog.simulator.cursor import CursorSimulator
from backlog.simulator.github import GitHubSimulator
from backlog.simulator.jules import JulesSimulator

SIMULATORS: dict[str, type[JulesSimulator | GitHubSimulator | CursorSimulator]] = {
    "copilot": CopilotSimulator,
    "cursor": CursorSimulator,
    "github": GitHubSimulator,
    "jules": JulesSimulator,
}


def repository(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not OWNER/REPO")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m backlog.simulator",
        description="Serve a simulated agent on loopback, and print its URL.",
    )
    parser.add_argument("agent", choices=SIMULATORS)
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--key", default="test-key", help="the API key (default: %(default)s)")
    parser.add_argument(
        "--repo",
        type=repository,
        action="append",
        default=[],
        metavar="OWNER/REPO",
        help="a connected repository; can be repeated",
    )
    parser.add_argument(
        "--step",
        type=float,
        default=3.0,
        metavar="SECONDS",
        help="how long each step of a session takes (default: %(default)s)",
    )
    options = parser.parse_args()

    simulator = SIMULATORS[options.agent](
        key=options.key, port=options.port, autopilot=options.step
    )
    for repo in options.repo:
        simulator.add_source(repo)
    try:
        simulator.start()
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {options.port}: {error}")
    with simulator, suppress(KeyboardInterrupt):
        print(simulator.url, flush=True)
        while True:
            time.sleep(3600)


if __name__ == "__main__":
    main()
