"""Runs a job's programs with a scrubbed environment, inside srt unless told not to."""

import asyncio
import errno
import hashlib
import os
import secrets
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from backlog.runner import srt
from backlog.runner.srt import SandboxUnavailable as SandboxUnavailable

# In bytes.
LONGEST_LINE = 16 * 2**20
LONGEST_TAIL = 20_000
CHUNK = 2**16
MOST_BLOCKED_HOSTS = 100

PASSED_ON = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LOGNAME", "TZ", "USER")
AUTHORITIES = ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")
# A variable that tells a job's processes from any other, whatever their ids.
MARK = "DISPATCHER_PROCESS"
# Not TMPDIR: srt makes sockets here, and a socket's path must fit in about 100 bytes.
SCRATCH = Path("/tmp")
KEEPER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py")))
KILLED = 128 + signal.SIGKILL


@dataclass(frozen=True)
class Result:
    # 128 + N if signal N ended it.
    exit_code: int
    output: str
    timed_out: bool


class Running:
    def __init__(
        self,
        keeper: asyncio.subprocess.Process,
        stdout: asyncio.StreamReader,
        stderr: asyncio.StreamReader,
    ) -> None:
        assert keeper.stdin
        self.stdin = keeper.stdin
        self.stdout = stdout
        self._keeper = keeper
        self._tail = b""
        self._reading = asyncio.create_task(self._keep_tail(stderr))

    @property
    def stderr_tail(self) -> str:
        return self._tail.decode(errors="replace")

    async def wait(self) -> int:
        """The exit code, once everything that the command started has ended too."""
        code = await self._keeper.wait()
        await asyncio.wait([self._reading], timeout=1)
        return code if code >= 0 else 128 - code

    async def _keep_tail(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(CHUNK):
            self._tail = (self._tail + chunk)[-LONGEST_TAIL:]


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    # Unconfined, a command has the same environment and HOME, and nothing else is enforced.
    confined: bool
    # The job's. Inside, only its clone and home can be seen.
    folder: Path
    # HOST or HOST:PORT.
    hosts: Sequence[str] = ()
    # Beside the user's home, which is always hidden.
    hidden: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    # Told once of each host that is refused. With no `hosts` there is no proxy to ask.
    on_blocked: Callable[[str], None] = lambda host: None
    _blocked: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    @property
    def clone(self) -> Path:
        return self.folder / "clone"

    @property
    def home(self) -> Path:
        return self.folder / "home"

    def start(
        self, command: Sequence[str], *, env: Mapping[str, str] = {}, open_network: bool = False
    ) -> AbstractAsyncContextManager[Running]:
        """Starts the command in the clone. Leaving the block ends it and all that it started."""
        return self._start(command, env, open_network, stdout_in_tail=False)

    async def run(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str] = {},
        open_network: bool = False,
        timeout: float,
        stdout_to: Path | None = None,
    ) -> Result:
        """Runs the command to its end. The output is the last of what did not go to `stdout_to`."""
        async with self._start(command, env, open_network, stdout_in_tail=not stdout_to) as running:
            running.stdin.close()
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    if stdout_to:
                        with stdout_to.open("wb") as file:
                            while chunk := await running.stdout.read(CHUNK):
                                file.write(chunk)
                    return Result(await running.wait(), running.stderr_tail, timed_out=False)
        return Result(KILLED, running.stderr_tail, timed_out=True)

    @asynccontextmanager
    async def _start(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        open_network: bool,
        stdout_in_tail: bool,
    ) -> AsyncIterator[Running]:
        mark = _job_mark(self.folder) + secrets.token_hex(8)
        scratch = SCRATCH / mark
        command, env = await asyncio.to_thread(self._prepare, command, env, open_network, mark)

        with ExitStack() as ours:
            with ExitStack() as theirs:
                if self.confined:
                    scratch.mkdir(mode=0o700)
                    ours.callback(shutil.rmtree, scratch, ignore_errors=True)
                stdout, stdout_end = await _pipe(LONGEST_LINE, ours, theirs)
                stderr, stderr_end = await _pipe(CHUNK, ours, theirs)
                near, far = socket.socketpair()
                theirs.enter_context(far)
                blocked, line = await asyncio.open_unix_connection(sock=near)
                ours.callback(line.close)
                keeper = await asyncio.create_subprocess_exec(
                    *(*KEEPER, str(far.fileno()), scratch if self.confined else "", *command),
                    cwd=scratch if self.confined else self.clone,
                    env={**env, MARK: mark},
                    stdin=asyncio.subprocess.PIPE,
                    stdout=stderr_end if stdout_in_tail else stdout_end,
                    stderr=stderr_end,
                    pass_fds=[far.fileno()],
                    start_new_session=True,
                )
            running = Running(keeper, stdout, stderr)
            listening = asyncio.create_task(self._name_blocked(blocked))
            try:
                yield running
            finally:
                with suppress(OSError):
                    line.write_eof()
                running.stdin.close()
                with suppress(TimeoutError):
                    await asyncio.wait_for(running.wait(), 5)
                if keeper.returncode is None or keeper.returncode < 0:
                    # The keeper was itself stopped or killed.
                    await asyncio.to_thread(_end_marked, mark)
                await asyncio.wait([listening], timeout=1)

    def _prepare(
        self, command: Sequence[str], env: Mapping[str, str], open_network: bool, mark: str
    ) -> tuple[Sequence[str], Mapping[str, str]]:
        folder = self.folder.resolve()
        clone, home = folder / self.clone.name, folder / self.home.name
        for path in (clone, home):
            path.mkdir(parents=True, exist_ok=True)
        # The job may have put anything in its place.
        with suppress(OSError):
            (home / "tmp").mkdir()

        env = {
            "PATH": srt.search_path(),
            "LANG": "C.UTF-8",
            **srt.inherited(PASSED_ON + AUTHORITIES),
            **srt.inherited(srt.PROXY_VARIABLES if open_network or not self.confined else ()),
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "CLAUDE_CODE_TMPDIR": str(home / "tmp"),
            **env,
            MARK: mark,
        }
        name = command[0]
        program = shutil.which(clone / name if os.sep in name else name, path=env["PATH"])
        if not program:
            raise FileNotFoundError(errno.ENOENT, "No such program", name)
        if not self.confined:
            return command, env
        return srt.confine(
            command,
            program=Path(program),
            env=env,
            clone=clone,
            home=home,
            scratch=SCRATCH / mark,
            hosts=None if open_network else self.hosts,
            hidden=[*self.hidden, folder],
            readable=[
                *self.readable,
                *map(Path, filter(None, srt.inherited(AUTHORITIES).values())),
            ],
        )

    async def _name_blocked(self, lines: asyncio.StreamReader) -> None:
        async for line in lines:
            host = line.decode(errors="replace").strip()
            if host not in self._blocked and len(self._blocked) < MOST_BLOCKED_HOSTS:
                self._blocked.add(host)
                self.on_blocked(host)


def require_sandbox() -> None:
    """Raises SandboxUnavailable unless a command really runs confined."""
    srt.require_programs()
    # In a thread, so that it works whether or not the caller has an event loop.
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as thread:
        sandbox = Sandbox(confined=True, folder=Path(folder), hosts=["model.invalid"])
        trial = thread.submit(asyncio.run, sandbox.run(["true"], timeout=60)).result()
    if trial.exit_code:
        raise SandboxUnavailable(
            f"The sandbox did not start: {trial.output.strip()[-1000:] or 'it gave no answer'}\n"
            f"It needs {srt.PACKAGE} and, on Linux, user namespaces. Ubuntu 24.04 allows those "
            "with an AppArmor profile for bwrap, or with "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. "
            "Most containers forbid them."
        )


def end_leftovers(folder: Path) -> None:
    """Ends whatever a job left running, which happens only if its keeper was killed too."""
    mark = _job_mark(folder)
    _end_marked(mark)
    for scratch in SCRATCH.glob(f"{mark}*"):
        shutil.rmtree(scratch, ignore_errors=True)


def _job_mark(folder: Path) -> str:
    return f"dispatcher-{hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]}-"


def _end_marked(mark: str) -> None:
    ended: set[psutil.Process] = set()
    # Again, for any that was started meanwhile.
    while found := _marked(mark) - ended:
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        ended |= found


def _marked(mark: str) -> set[psutil.Process]:
    found = set()
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.environ().get(MARK, "").startswith(mark):
                found |= {process, *process.children(recursive=True)}
    return found


async def _pipe(limit: int, ours: ExitStack, theirs: ExitStack) -> tuple[asyncio.StreamReader, int]:
    """With asyncio's own pipes, a process cannot be waited for until its output has been read."""
    near, far = os.pipe()
    theirs.callback(os.close, far)
    reader = asyncio.StreamReader(limit)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(near, "rb", buffering=0)
    )
    ours.callback(transport.close)
    return reader, far
