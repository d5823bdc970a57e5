"""The runner's own bare copy of a repository: the only git that has the remote's credentials.

No job's program can write here, and nothing here runs git on a clone that a job has touched.
"""

import asyncio
import hashlib
import os
import re
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryFile
from typing import IO

import psutil

from backlog.runner.settings import Settings

# Tells the runner's own git from any other, so that a restart can end what a crash left.
MARK = "DISPATCHER_MIRRORS"
CONFIG = (
    "core.hooksPath=/dev/null",
    "core.quotePath=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
)
# It comes after the machine's own helpers, so it answers only if they do not.
GITHUB_HELPER = (
    "credential.https://github.com.helper="
    '!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f'
)
UNATTENDED = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "LC_ALL": "C",
}
# The machine's settings are for reaching the remote. They must not shape a clone or a diff.
PLAIN = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
LONGEST_COMPLAINT = 2_000


class GitFailed(Exception):
    """With what git said."""


def end_leftover_git(mirrors: Path) -> None:
    """After a crash, since a lock that nobody holds would block a mirror for ever."""
    for process in psutil.process_iter(["environ"]):
        if (process.info["environ"] or {}).get(MARK) == str(mirrors):
            with suppress(psutil.Error):
                process.kill()


class Mirror:
    def __init__(self, settings: Settings, repo: str, url: str) -> None:
        self.settings, self.url = settings, url
        name = re.sub(r"\W+", "-", repo, flags=re.ASCII)[:80]
        self.path = settings.mirrors / f"{name}-{hashlib.sha256(url.encode()).hexdigest()[:12]}.git"
        # Held by whatever writes to the mirror or copies it.
        self.lock = asyncio.Lock()

    async def fetch(self) -> None:
        async with self.lock:
            await self._git("init", "--quiet", "--bare", "--template=", str(self.path))
            # A git that was killed leaves these, and the lock says that none is writing now.
            for stale in [*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")]:
                stale.unlink()
            self.path.touch()
            refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            options = ("--quiet", "--prune", "--no-write-fetch-head")
            await self._git("fetch", *options, "--", self.url, *refs, remote=True)

    async def default_branch(self) -> str:
        listing = await self._git("ls-remote", "--symref", "--", self.url, "HEAD", remote=True)
        found = re.match(r"ref: refs/heads/(\S+)", listing)
        return found[1] if found else ""

    async def is_branch_name(self, name: str) -> bool:
        with suppress(GitFailed, ValueError):
            await self._git("check-ref-format", f"refs/heads/{name}")
            return not name.startswith("-") and name != "HEAD"
        return False

    async def tip(self, branch: str) -> str:
        return await self.commit(f"refs/heads/{branch}")

    async def commit(self, name: str) -> str:
        """Blank if there is none."""
        with suppress(GitFailed):
            return await self._git(
                "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"
            )
        return ""

    async def merge_base(self, one: str, other: str) -> str:
        """Blank if they have no history in common."""
        with suppress(GitFailed):
            return await self._git("merge-base", one, other)
        return ""

    async def descends(self, commit: str, *, ancestor: str) -> bool:
        return await self.merge_base(commit, ancestor) == ancestor

    async def write_diff(self, base: str, head: str, to: Path) -> None:
        with to.open("wb") as file:
            await self._git("diff-tree", "-r", "-M", "--binary", base, head, stdout=file)

    async def clone(self, to: Path, *, branch: str, commit: str) -> None:
        """A clone that shares no file with the mirror, and knows no remote."""
        async with self.lock:
            options = ("--quiet", "--no-hardlinks", "--no-checkout", "--template=")
            await self._git("clone", *options, "--", str(self.path), str(to))
        inside = ("-C", str(to))
        await self._git(*inside, "config", "--remove-section", "remote.origin")
        await self._git(*inside, "config", "user.name", self.settings.git_name)
        await self._git(*inside, "config", "user.email", self.settings.git_email)
        await self._git(*inside, "checkout", "--quiet", "-B", branch, commit, "--")
        for folder in ("info", "hooks"):
            (to / ".git" / folder).mkdir(exist_ok=True)

    async def write_pack(self, commits: Iterable[str], *, known: str, to: Path) -> None:
        """All that a clone which has `known` needs in order to have `commits`."""
        wanted = [commit for commit in commits if commit]
        if known and await self.commit(known):
            wanted.append(f"^{known}")
        with to.open("wb") as file, TemporaryFile(dir=to.parent, buffering=0) as revisions:
            revisions.write("".join(f"{line}\n" for line in wanted).encode())
            revisions.seek(0)
            await self._git(
                "pack-objects", "-q", "--revs", "--stdout", stdin=revisions, stdout=file
            )

    async def receive(self, pack: IO[bytes]) -> None:
        """Each object is checked, as a fetch from a bundle does not do before git 2.46."""
        async with self.lock:
            await self._git("index-pack", "--strict", "--stdin", stdin=pack)

    async def push(self, commit: str, branch: str, *, replacing: str = "") -> None:
        """Only forwards, unless the branch is still exactly at `replacing`."""
        target = f"refs/heads/{branch}"
        lease = [f"--force-with-lease={target}:{replacing}"] if replacing else []
        options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no", *lease)
        await self._git("push", *options, "--", self.url, f"{commit}:{target}", remote=True)

    async def _git(
        self,
        *arguments: str,
        remote: bool = False,
        stdin: IO[bytes] | int = DEVNULL,
        stdout: IO[bytes] | int = PIPE,
    ) -> str:
        self.path.mkdir(parents=True, exist_ok=True)
        config = [*CONFIG, GITHUB_HELPER] if os.environ.get("GITHUB_TOKEN") else CONFIG
        env = {name: value for name, value in os.environ.items() if name not in ELSEWHERE}
        env |= UNATTENDED | ({} if remote else PLAIN) | {MARK: str(self.settings.mirrors)}
        if arguments[0] not in ("init", "clone", "-C"):
            env["GIT_DIR"] = str(self.path)
        process = await asyncio.create_subprocess_exec(
            "git",
            *(part for setting in config for part in ("-c", setting)),
            *arguments,
            cwd=self.path,
            env=env,
            stdin=stdin,
            stdout=stdout,
            stderr=PIPE,
            start_new_session=True,  # With no terminal, ssh cannot stop to ask.
        )
        try:
            async with asyncio.timeout(self.settings.git_seconds):
                output, complaint = await process.communicate()
        except TimeoutError:
            raise GitFailed(f"git took more than {self.settings.git_seconds:g} s.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if process.returncode:
            raise GitFailed(complaint.decode(errors="replace").strip()[-LONGEST_COMPLAINT:])
        return (output or b"").decode(errors="replace").strip()
