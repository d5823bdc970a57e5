"""What srt, the sandbox runtime, needs from the machine, and how a command is put inside it."""

import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from backlog.runner.visibility import read_rules

PACKAGE = "@anthropic-ai/sandbox-runtime@0.0.84"
OLDEST_NODE = (22, 12)
# Each program, and the Debian package that holds it.
LINUX_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep"}
# Elsewhere srt has no filter for Unix sockets, which would be a way out.
PROCESSORS = ("x86_64", "aarch64", "arm64")
LOOPBACK = ("localhost", "127.0.0.1", "::1")
PROXY_VARIABLES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "no_proxy"),
)
# srt would let every job write here.
SHARED_TEMP = Path("/tmp/claude")


class SandboxUnavailable(Exception):
    """The message says what is missing and how to install it."""


def search_path() -> str:
    """The runner's PATH, less any relative folder, which would be looked for in a clone."""
    return os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder).is_absolute())


def inherited(names: Sequence[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def require_programs() -> None:
    if sys.platform not in ("linux", "darwin") or platform.machine() not in PROCESSORS:
        raise SandboxUnavailable(
            f"The sandbox cannot run on {platform.system()} {platform.machine()}. "
            "Use a Linux machine with an x86-64 or ARM64 processor."
        )
    needs = []
    if _node_version() < OLDEST_NODE:
        needs.append("Node 22.12 or later: see https://nodejs.org/en/download")
    if not _library():
        needs.append(f"srt: run `npm install --global --ignore-scripts {PACKAGE}`")
    packages = [package for name, package in LINUX_PACKAGES.items() if not _find(name)]
    if packages and sys.platform == "linux":
        needs.append(f"{', '.join(packages)}: run `sudo apt install {' '.join(packages)}`")
    if needs:
        raise SandboxUnavailable("\n- ".join(["The sandbox needs:", *needs]))


def confine(
    command: Sequence[str],
    *,
    program: Path,
    env: Mapping[str, str],
    clone: Path,
    home: Path,
    scratch: Path,
    hosts: Sequence[str] | None,
    hidden: Sequence[Path],
    readable: Sequence[Path],
) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run `command` inside srt. No `hosts` opens the network.

    Start it in `scratch`. In the clone, srt would strew placeholder files for an agent to commit,
    and forbid changes to files such as .gitmodules.
    """
    node, library = _find("node"), _library()
    if not (node and library):
        require_programs()
    assert node
    assert library
    denied, allowed = read_rules(
        hidden=hidden,
        # The library's package holds a helper that runs inside.
        readable=[*readable, scratch, library.parent.parent],
        programs=[program],
        path=os.pathsep.join([search_path(), env["PATH"]]),
    )

    # srt's own shells run before the sandbox is sealed, so they get nothing that a job can write.
    outside = {"PATH": search_path(), "HOME": str(scratch)}
    inside = {name: env[name] for name in ("PATH", "HOME", "TMPDIR")}
    if hosts is not None:
        # The sandbox has a loopback of its own. The machine's is reached only through the proxy.
        outer = {host.partition(":")[0] for host in hosts}
        inside["NO_PROXY"] = inside["no_proxy"] = ",".join(n for n in LOOPBACK if n not in outer)
    steps = (
        ["cd", str(clone)],
        ["export", *(f"{name}={value}" for name, value in inside.items())],
        ["exec", "--", *command],
    )
    order = {
        "library": library.as_uri(),
        "filesystem": {
            "denyRead": _literal(*denied),
            "allowRead": _literal(*allowed),
            "allowWrite": _literal(clone, home),
            "denyWrite": _literal(SHARED_TEMP),
        },
        "hosts": None if hosts is None else list(hosts),
        "script": " && ".join(map(shlex.join, steps)),
        "env": {**env, **outside},
    }
    return [node, str(Path(__file__).with_name("confine.mjs"))], {
        **inherited(PROXY_VARIABLES),
        **outside,
        "TMPDIR": str(scratch),
        "DISPATCHER_SANDBOX": json.dumps(order),
    }


def _literal(*paths: Path) -> list[dict[str, object]]:
    """Otherwise srt reads a name with brackets or stars as a pattern."""
    return [{"path": str(path), "literal": True} for path in sorted(paths)]


def _find(name: str) -> str | None:
    return shutil.which(name, path=search_path())


def _library() -> Path | None:
    if srt := _find("srt"):
        library = Path(srt).resolve().with_name("index.js")
        if library.exists():
            return library
    return None


def _node_version() -> tuple[int, ...]:
    if not (node := _find("node")):
        return ()
    asked = subprocess.run([node, "--version"], capture_output=True, text=True, check=False)
    return tuple(int(part) for part in asked.stdout.lstrip("v").split(".")[:2] if part.isdigit())
