"""A runner with the scripted agent, a real git remote, and a stand-in for the board.

with Rig(tmp_path) as rig:
    rig.start()
    job = rig.assign("@write a.txt hello")
    assert job.ending().pushed
"""

import asyncio
import json
import os
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

import httpx

from backlog.runner import messages
from backlog.runner.board import Board
from backlog.runner.messages import ENDINGS, Assignment, CheckIn, Instruction, Orders, Report
from backlog.runner.runner import Runner
from backlog.runner.settings import read_settings
from tests.git import git
from tests.processes import DISPATCHER, Process

TOKEN = "runner-token-for-tests"
AGENT = Path(__file__).with_name("scripted_agent.py")
AUTHOR = ("-c", "user.name=Test", "-c", "user.email=test@example.com")


def until(condition, describe=lambda: "", patience=60):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting. {describe()}"
        time.sleep(0.01)
    return result


class Claim:
    """The board's side of one claim."""

    def __init__(self, board, assignment):
        self.board, self.assignment = board, assignment
        self.reports, self.instructions, self.stopping = [], [], False
        self.reported = assignment.reported

    @property
    def ended(self):
        return bool(self.reports) and self.reports[-1].stage in ENDINGS

    def ending(self):
        until(lambda: self.ended, lambda: self.reports)
        return self.reports[-1]

    def reaches(self, stage):
        def reached():
            last = self.reports[-1] if self.reports else None
            assert not self.ended, last
            answered = max((i.number for i in self.instructions if i.approves), default=0)
            return last and last.stage == stage and last.obeyed >= answered

        until(reached, lambda: self.reports)

    def entries(self, kind=None):
        return [e for report in self.reports for e in report.entries if kind in (None, e.kind)]

    def shows(self, text):
        return any(text in entry.model_dump_json() for entry in self.entries())

    def latest(self, field):
        values = [getattr(report, field) for report in self.reports]
        return next((value for value in reversed(values) if value is not None), None)

    def tell(self, text="", *, approves=False):
        job, claim, number = self.assignment.job, self.assignment.claim, len(self.instructions) + 1
        self.instructions.append(
            Instruction(job=job, claim=claim, number=number, text=text, approves=approves)
        )
        self.board.ring()
        return self

    def heard(self):
        wanted = (self.assignment.job, len(self.instructions))
        until(lambda: wanted in [(h.job, h.heard) for h in self.board.check_ins[-1].holding])

    def stop(self):
        self.stopping = True
        self.board.ring()

    def again(self, follow_up="", **fields):
        """The next claim, once this one has ended."""
        self.ending()
        fields |= {"claim": self.assignment.claim + 1, "follow_up": follow_up}
        return self.board.offer(self.assignment.model_copy(update=fields))


class StandInBoard(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.claims, self.check_ins = {}, []
        self.bell, self.ringing = 0, threading.Condition()
        # Given the path and the body, the status to refuse with, or None.
        self.refuse = lambda path, body: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def close(self):
        self.ring()
        self.shutdown()
        self.server_close()

    def ring(self):
        with self.ringing:
            self.bell += 1
            self.ringing.notify_all()

    def offer(self, assignment):
        claim = self.claims[assignment.job] = Claim(self, assignment)
        self.ring()
        return claim

    def check_in(self, state):
        bell, start, instructions, stop = self.bell, [], [], []
        holding = {(held.job, held.claim): held for held in state.holding}
        for job, claim in list(self.claims.items()):
            if held := holding.get((job, claim.assignment.claim)):
                instructions += claim.instructions[held.heard :]
                stop += [job] * claim.stopping
            elif not (claim.ended or state.leaving):
                start.append(claim.assignment.model_copy(update={"reported": claim.reported}))
        self.check_ins.append(state)
        return Orders(bell=bell, start=start, instructions=instructions, stop=stop)

    def take(self, report):
        claim = self.claims[report.job]
        if report.claim == claim.assignment.claim and report.number > claim.reported:
            claim.reported = report.number
            claim.reports.append(report)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        board = self.server
        if not self.refused(messages.WAIT, b""):
            with board.ringing:
                bell = int(self.path.partition("=")[2])
                board.ringing.wait_for(lambda: board.bell != bell, messages.WAIT_SECONDS)
            self.answer(204)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.refused(self.path, body):
            return
        if self.path == messages.CHECK_IN:
            orders = self.server.check_in(CheckIn.model_validate_json(body))
            self.answer(200, orders.model_dump_json())
        else:
            assert len(body) <= messages.LARGEST_REPORT
            self.server.take(Report.model_validate_json(body))
            self.answer(204)

    def refused(self, path, body):
        known = self.headers["Authorization"] == f"Bearer {TOKEN}"
        if status := self.server.refuse(path, body) if known else 401:
            self.answer(status, messages.Problem(problem="Not now.").model_dump_json())
        return status

    def answer(self, status, body=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Remote:
    """A bare repository whose default branch is `trunk`, and someone who pushes to it."""

    def __init__(self, folder):
        self.path, self.checkout = folder / "remote.git", folder / "colleague"
        git(folder, "init", "-q", "--bare", "--template=", "-b", "trunk", self.path)
        git(folder, "init", "-q", "--template=", self.checkout)
        self._commit("trunk", {"README.md": "Shop\n"})

    def push(self, branch, files):
        git(self.checkout, "fetch", "-q", self.path, branch if self.tip(branch) else "trunk")
        git(self.checkout, "reset", "-q", "--hard", "FETCH_HEAD")
        self._commit(branch, files)
        return self.tip(branch)

    def tip(self, branch):
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def files(self, branch="task"):
        names = self.git("ls-tree", "-rz", "--name-only", branch).split("\0")[:-1]
        return {name: self.git("show", f"{branch}:{name}") for name in names}

    def hook(self, name, script):
        file = self.path / "hooks" / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)
        return file

    def git(self, *arguments):
        return git(self.path, *arguments).decode().strip()

    def _commit(self, branch, files):
        for name, text in files.items():
            (self.checkout / name).write_text(text)
        git(self.checkout, "add", ".")
        git(self.checkout, *AUTHOR, "commit", "-qm", "By a colleague")
        git(self.checkout, "push", "-q", self.path, f"HEAD:refs/heads/{branch}")


class Rig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.work_dir = folder, folder / "runner"
        self.config = folder / "runner.toml"
        self.remote, self.board = Remote(folder), StandInBoard()
        self.callback(self.board.close)
        self.env = {**os.environ, "DISPATCHER_URL": self.board.url}
        self.env["DISPATCHER_RUNNER_TOKEN"] = TOKEN
        self.error = None

    def configure(self, *, command=None, env=None, **settings):
        settings = {"work_dir": str(self.work_dir), "min_free_gb": 0, **settings}
        env = {"SCRIPTED_AGENT_PROMPTS": str(self.folder / "prompts"), **(env or {})}
        lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
        lines += ["[agents.scripted]", 'hosts = ["model.invalid"]']
        lines += [f"command = {json.dumps(command or [sys.executable, '-IS', str(AGENT)])}"]
        lines += [f"env.{name} = {json.dumps(value)}" for name, value in env.items()]
        self.config.write_text("\n".join(lines))

    def start(self, *, confined=False, **settings):
        """In a thread of this process."""
        self.configure(**settings)
        board = Board(httpx.URL(self.board.url), TOKEN)
        self.runner = Runner(read_settings(self.config), board, confined=confined)
        started = threading.Event()

        async def run():
            self.loop, self.task = asyncio.get_running_loop(), asyncio.current_task()
            started.set()
            try:
                async with board.http:
                    await self.runner.run()
            except (Exception, asyncio.CancelledError) as error:
                self.error = error

        self.thread = threading.Thread(target=asyncio.run, args=[run()])
        self.thread.start()
        started.wait()
        self.callback(self.leave)
        return self

    def leave(self):
        """As on SIGTERM."""
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self.task.cancel)
        self.thread.join()

    def spawn(self, *arguments, **settings):
        """As a process of its own."""
        self.configure(**settings)
        command = [*DISPATCHER, "runner", "start", "--config", self.config, "--no-sandbox"]
        process = Process([*command, *arguments], env=self.env, log=self.folder / f"{uuid4()}.log")
        self.callback(process.kill)
        return process

    def assign(self, prompt, **fields):
        usual = {
            "job": uuid4(),
            "claim": 1,
            "agent": "scripted",
            "hosts": ["model.invalid"],
            "may_be_unconfined": True,
            "repo": "acme/shop",
            "git_url": str(self.remote.path),
            "branch": "task",
            "title": "Fix the cart total",
        }
        return self.board.offer(Assignment(prompt=prompt, **usual | fields))

    def prompts(self):
        file = self.folder / "prompts"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def prompted(self, count=1):
        until(lambda: len(self.prompts()) >= count)
        return self.prompts()[count - 1]

    def job_folder(self, claim):
        return self.work_dir / "jobs" / str(claim.assignment.job)

    def clone(self, claim):
        return self.job_folder(claim) / "work" / "clone"

    def idle(self):
        until(lambda: self.board.check_ins and not self.board.check_ins[-1].holding)
