"""`dispatcher runner start` and `dispatcher runner check`, which need no Django."""

import argparse
import asyncio
import logging
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from pydantic import BaseModel

# ACP has hundreds of models, of which a runner uses few. Building them all would take 24 MB.
BaseModel.model_config["defer_build"] = True

# ruff: noqa: E402
from backlog.runner import check
from backlog.runner.board import Board
from backlog.runner.runner import Runner
from backlog.runner.settings import Mistake, Settings, read_settings

logger = logging.getLogger("runner")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Mistake(f"{self.prog}: {message}.")


def parse() -> argparse.Namespace:
    parser = Parser(prog="dispatcher runner")
    commands = parser.add_subparsers(dest="command", required=True)
    starting = commands.add_parser(
        "start", description="Work for the board at DISPATCHER_URL, with DISPATCHER_RUNNER_TOKEN."
    )
    checking = commands.add_parser("check", description="Say what is missing, and how to get it.")
    for command in (starting, checking):
        command.add_argument("--config", type=Path, metavar="PATH", help="a TOML file of settings")
        command.add_argument(
            "--no-sandbox", action="store_true", help="let agents reach all that this user can"
        )
    starting.add_argument("--slots", type=int, metavar="N", help="tasks at once; default: 2")
    # For a parent that the runner must not outlive, even if it is killed.
    starting.add_argument("--until-end-of-input", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def start(settings: Settings, options: argparse.Namespace) -> None:
    if options.slots is not None:
        if not 1 <= options.slots <= 1000:
            raise Mistake("--slots must be between 1 and 1000.")
        settings.slots = options.slots
    board = Board.from_environment()
    if not settings.programs:
        raise Mistake(check.no_agent())
    if problem := check.git_problem():
        raise Mistake(problem)
    if options.no_sandbox:
        logger.warning("The sandbox is off: an agent can reach all that this user can.")
    elif problem := check.sandbox_problem():
        raise Mistake(problem)

    for program in settings.programs.values():
        if problem := program.missing_program() or program.missing_key():
            logger.warning("%s", problem)
    logger.info("Offering %s, in %s.", ", ".join(settings.programs), settings.work_dir)
    runner = Runner(settings, board, confined=not options.no_sandbox)
    asyncio.run(run(runner, until_end_of_input=options.until_end_of_input))


async def run(runner: Runner, *, until_end_of_input: bool) -> None:
    loop, running = asyncio.get_running_loop(), asyncio.create_task(runner.run())

    def leave() -> None:
        if until_end_of_input:
            loop.remove_reader(sys.stdin)
        if not running.cancelling():
            logger.info("Leaving. Any task under way resumes at the next start.")
            running.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, leave)
    if until_end_of_input:
        loop.add_reader(sys.stdin, leave)
    async with runner.board.http:
        with suppress(asyncio.CancelledError):
            await running


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
    logger.setLevel(logging.INFO)
    try:
        options = parse()
        settings = read_settings(options.config)
        if options.command == "start":
            start(settings, options)
        elif not check.check(settings, confined=not options.no_sandbox):
            raise Mistake("This runner is not ready. See what is missing above.")
    except Mistake as mistake:
        sys.exit(str(mistake))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
