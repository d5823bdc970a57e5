"""`runner check`: what is missing, and how to get it."""

import asyncio
import os
import re
import shutil
import subprocess
from collections.abc import Iterator

from backlog.runner.board import Board, BoardTrouble
from backlog.runner.disk import Disk
from backlog.runner.programs import KNOWN, Program
from backlog.runner.sandbox import SandboxUnavailable, require_sandbox
from backlog.runner.settings import Mistake, Settings

OLDEST_GIT = (2, 30)


def check(settings: Settings, *, confined: bool) -> bool:
    """Prints a line for each thing that a runner needs. True if it has them all."""
    missing = 0
    for name, problem in findings(settings, confined):
        print(f"MISSING  {name}: {problem}" if problem else f"ok       {name}", flush=True)
        missing += bool(problem)
    return not missing


def findings(settings: Settings, confined: bool) -> Iterator[tuple[str, str]]:
    yield "git", git_problem()
    if confined:
        yield "the sandbox", sandbox_problem()
    if not settings.programs:
        yield "an agent", no_agent()
    for name, program in settings.programs.items():
        yield f"{name} {program.version()}".strip(), program.missing_program()
        yield f"{name}'s key", program.missing_key()
        if confined:
            yield " ".join([f"{name}'s hosts", *program.hosts]), hosts_problem(program)
    yield f"the work folder {settings.work_dir}", folder_problem(settings)
    yield "the board", asyncio.run(board_problem())


def git_problem() -> str:
    advice = "Install git {}.{} or later, as with `sudo apt install git`.".format(*OLDEST_GIT)
    if not shutil.which("git"):
        return advice
    said = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout
    return advice if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT else ""


def sandbox_problem() -> str:
    try:
        require_sandbox()
    except SandboxUnavailable as error:
        return " ".join(str(error).splitlines())
    return ""


def no_agent() -> str:
    packages = ", ".join(f"{program.package} for {name}" for name, program in KNOWN.items())
    return (
        f"No known agent is on PATH. Install one with `npm install -g` ({packages}), "
        "or name its `command` in the runner's settings."
    )


def hosts_problem(program: Program) -> str:
    if program.hosts:
        return ""
    return f"It could reach no model. List its `hosts` under [agents.{program.name}]."


def folder_problem(settings: Settings) -> str:
    folder = settings.work_dir
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return f"Cannot write to {nearest}. Set work_dir to a folder that this user can write to."
    return Disk(settings, in_use=set).problem() if nearest == folder else ""


async def board_problem() -> str:
    try:
        board = Board.from_environment()
        async with board.http:
            await board.wait(bell=-1)  # It answers at once, and registers nothing.
    except (Mistake, BoardTrouble) as problem:
        return str(problem)
    return ""
