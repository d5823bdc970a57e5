"""What some tests need from the machine. Without it they are skipped; in CI they fail."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

TOOLS = Path(__file__).parent.parent / ".tools/node_modules/.bin"


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must not skip this test, which {reason}", pytrace=False)
    pytest.skip(reason)


def chromium():
    """The path of the Chromium on PATH, else of Playwright's own."""
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path

    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = playwright.chromium.executable_path
    if not Path(path).exists():
        missing("needs Chromium: put it on PATH, or run `playwright install chromium`")
    return path


def postgresql():
    """The URL of a server on which tests may create databases."""
    url = os.environ.get("TEST_DATABASE_URL") or os.environ.get("DATABASE_URL")
    return url or missing("needs PostgreSQL: set TEST_DATABASE_URL or DATABASE_URL")


def redis():
    """The URL of a Redis database that no board is using."""
    url = os.environ.get("TEST_REDIS_URL") or os.environ.get("REDIS_URL")
    return url or missing("needs Redis: set TEST_REDIS_URL or REDIS_URL")


def redis_server():
    """The program, for a test that crashes a Redis of its own."""
    return shutil.which("redis-server") or missing("needs redis-server on PATH")


def postgresql_programs():
    """The folder of the server's programs, which Debian keeps off PATH."""
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(initdb).resolve().parent if initdb else missing("needs PostgreSQL's initdb")


def program(name):
    return shutil.which(name) or missing(f"needs {name} on PATH")


def gitea():
    return os.environ.get("TEST_GITEA") or program("gitea")


def compose():
    """The command for Compose 2 or later. Only `config` is run, which needs no engine."""
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version"], capture_output=True, text=True).stdout
            if version.startswith("Docker Compose version"):
                return command
    return missing("needs Docker Compose 2 or later")


def secret_service():
    if not (shutil.which("dbus-run-session") and shutil.which("gnome-keyring-daemon")):
        missing("needs a Secret Service: install dbus and gnome-keyring")


def agent_tools():
    """A PATH with Node, and with the real adapters and srt that `make tools` installed."""
    node = shutil.which("node") or missing("needs Node 22.12 or later on PATH")
    version = subprocess.check_output([node, "-p", "process.versions.node"], text=True).strip()
    if tuple(map(int, version.split(".")[:2])) < (22, 12):
        missing(f"needs Node 22.12 or later on PATH, not {version}")
    if not all((TOOLS / name).exists() for name in ("claude-agent-acp", "codex-acp", "srt")):
        missing("needs the agents' adapters and srt: run `make tools`")
    path = os.pathsep.join([str(TOOLS), str(Path(node).parent), "/usr/bin", "/bin"])
    if not all(shutil.which(name, path=path) for name in ("bwrap", "socat", "rg")):
        missing("needs the sandbox's packages: install bubblewrap, socat and ripgrep")
    return path


def oidc_provider():
    """Node, and the file of the provider's library."""
    library = TOOLS.parent.parent / "testing/node_modules/oidc-provider/lib/index.js"
    if not library.exists():
        missing("needs an OpenID Connect provider: run `make test-tools`")
    return program("node"), library
