"""How quickly work and news cross between the board and a runner, and what runners cost."""

import asyncio
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil
from anyio.from_thread import start_blocking_portal

from backlog.runner.board import Board as BoardClient
from backlog.runner.runner import Runner
from backlog.runner.settings import read_settings
from benchmarks.account import REPOSITORIES
from benchmarks.board import Board, milliseconds, running_board
from benchmarks.report import Figure, p95
from benchmarks.scale import Scale
from tests import requirements
from tests.journeys.commands import run_together
from tests.journeys.machine import ADD_SCRIPTED, SCRIPTED, Machine, scripted_agent
from tests.processes import wait_until
from tests.runner.harness import AGENT, Remote

REPO = REPOSITORIES[0]
# From the clone. In the sandbox, an agent can write to little else.
HOME = Path("../home")
FLOODS = ("output", "words", "commands", "line")
ONLINE = "SELECT id FROM backlog_runner WHERE online"


def runners(scale: Scale) -> Iterator[Figure]:
    with _with_runners(scale, 1) as (board, [token]):
        machine = _machine(board, token).start()
        board.deployment.run("consent", "grant", REPO, "--agent", SCRIPTED)
        yield from _working(scale, board, machine)


def idle(scale: Scale) -> Iterator[Figure]:
    with _with_runners(scale, scale.runners) as (board, tokens):
        used = _idling(scale, board, _machine(board, tokens[0]), tokens)
    yield Figure(f"{scale.runners} idle runners: board's share of one core", used, "%", target=5)


@contextmanager
def _with_runners(scale: Scale, count: int) -> Iterator[tuple[Board, list[str]]]:
    """A board, and the tokens of so many runners."""
    with running_board(scale, items=scale.items, sessions=0) as board:
        board.account.latency = 0
        board.account.add_source(REPO, default_branch="trunk")
        enable = ["agent", "enable", SCRIPTED, "--daily", "1000"]
        adding = (["runner", "add", f"box-{number}"] for number in range(count))
        _, _, *tokens = run_together(board.deployment, ADD_SCRIPTED, enable, *adding)
        yield board, tokens


def _machine(board: Board, token: str) -> Machine:
    """In the sandbox if `make tools` has installed it."""
    sandbox = (requirements.TOOLS / "srt").exists()
    return Machine(
        board.deployment,
        "machine",
        url=board.url,
        token=token,
        remote=Remote(board.deployment.folder),
        agents=scripted_agent(HOME / "prompts"),
        sandbox=sandbox,
        PATH=requirements.agent_tools() if sandbox else os.environ["PATH"],
    )


def _working(scale: Scale, board: Board, machine: Machine) -> Iterator[Figure]:
    name = "Runner" if machine.sandbox else "Runner, no sandbox"
    runner = psutil.Process(machine.process.popen.pid)
    # The first task warms the mirror.
    _, *tasks = (_time_a_task(board, machine, runner, number) for number in range(scale.tasks + 1))
    prompted, logged, stopped = map(p95, zip(*tasks, strict=True))
    yield Figure(f"{name}: Dispatch to the agent's prompt (p95)", prompted, "ms", target=2000)
    yield Figure(f"{name}: a log line on the board (p95)", logged, "ms", target=1000)
    yield Figure(f"{name}: Stop to the agent's exit (p95)", stopped, "ms", target=1000)

    most = max(_flood(board, runner, f"@flood {scale.log_mb} {kind}") for kind in FLOODS)
    yield Figure(f"{name}: most memory in a {scale.log_mb} MB log", most, "MB", target=80)


def _time_a_task(
    board: Board, machine: Machine, runner: psutil.Process, number: int
) -> tuple[float, float, float]:
    """Milliseconds until the agent has its prompt, the board has its line, and a Stop ends it."""

    def prompts() -> set[Path]:
        return {f for f in machine.work_dir.glob("jobs/*/work/home/prompts") if f.stat().st_size}

    line, earlier = f"Line {number}.", prompts()
    dispatched = time.time()
    session = _dispatch(board, f"@wait {HOME}/speak", f"@say {line}", f"@wait {HOME}/never")
    [file] = wait_until(lambda: prompts() - earlier, lambda: machine.process.output)
    prompted = (json.loads(file.read_text())["time"] - dispatched) * 1000

    stored = f"SELECT 1 FROM backlog_activity WHERE session_id = {session} AND text = '{line}'"
    logged = _milliseconds(file.with_name("speak").touch, until=lambda: board.rows(stored))

    agent = _agent_of(runner)
    stopped = _milliseconds(
        lambda: board.call("stop_session", session_id=session), until=lambda: not agent.is_running()
    )
    wait_until(lambda: not board.rows(f"{ONLINE} AND slots_used > 0"))
    return prompted, logged, stopped


def _agent_of(runner: psutil.Process) -> psutil.Process:
    for process in runner.children(recursive=True):
        with suppress(psutil.Error):
            if process.cmdline()[1:] == ["-IS", str(AGENT)]:
                return process
    raise LookupError("The agent is not running.")


def _flood(board: Board, runner: psutil.Process, prompt: str) -> float:
    """The runner's most memory, in megabytes, until the task has ended well."""
    session, megabytes = _dispatch(board, prompt), []

    def finished() -> list[Any]:
        megabytes.append(runner.memory_info().rss / 1e6)
        where = f"id = {session} AND phase = 'done'"
        return board.rows(f"SELECT 1 FROM backlog_agentsession WHERE {where}")

    wait_until(finished, lambda: board.call("get_session", session_id=session)["note"])
    return max(megabytes)


def _idling(scale: Scale, board: Board, machine: Machine, tokens: Sequence[str]) -> float:
    """The real runner's loop, once for each token, all in this process."""

    async def run(number: int, token: str) -> None:
        settings = read_settings(machine.config)
        settings.work_dir = machine.folder / f"idle-{number}"
        client = BoardClient(httpx.URL(board.url), token)
        async with client.http:
            await Runner(settings, client, confined=machine.sandbox).run()

    async def run_all() -> None:
        await asyncio.gather(*(run(number, token) for number, token in enumerate(tokens)))

    with start_blocking_portal() as portal:
        running = portal.start_task_soon(run_all)
        try:
            wait_until(lambda: len(board.rows(ONLINE)) == len(tokens))
            # They check in together, so a minute that began now could miss a whole round.
            time.sleep(scale.minute / 4)
            used = board.percent_of_a_core(lambda: time.sleep(scale.minute))
            assert len(board.rows(ONLINE)) == len(tokens)
        finally:
            running.cancel()
    return used


def _dispatch(board: Board, *lines: str) -> int:
    return board.call("create_session", prompt="\n".join(lines), repo=REPO, agent=SCRIPTED)["id"]


def _milliseconds(action: Callable[[], object], *, until: Callable[[], object]) -> float:
    return milliseconds(lambda: (action(), wait_until(until)))
