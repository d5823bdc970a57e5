"""Each guard is tried twice on dummy secrets and servers: it holds confined, and fails if not."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
import tracemalloc
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from backlog.runner.sandbox import (
    LONGEST_TAIL,
    MARK,
    SCRATCH,
    Sandbox,
    SandboxUnavailable,
    end_leftovers,
    require_sandbox,
)
from backlog.runner.srt import PACKAGE
from tests import requirements
from tests.processes import ROOT, wait_until

SECRET = "dummy-secret-4711"
EITHER_WAY = pytest.mark.parametrize(
    "confined",
    [pytest.param(False, id="unconfined"), pytest.param(True, id="srt", marks=pytest.mark.slow)],
)
# A child, one in a session of its own, and an orphan that has dropped its environment.
BROOD = "sleep 300 & setsid sleep 300 & (env -i setsid sleep 300 &); echo ready; wait"
RUNNER = """
import asyncio, pathlib, sys
from backlog.runner.sandbox import Sandbox
folder = pathlib.Path(sys.argv[2])
sandbox = Sandbox(confined=sys.argv[1] == "True", folder=folder, hosts=["a.test"])
asyncio.run(sandbox.run(["sh", "-c", sys.argv[3]], timeout=300))
"""
FETCH = """
import sys, urllib.request
opener = urllib.request.build_opener(*[urllib.request.ProxyHandler({})] * ("direct" in sys.argv))
print(opener.open(sys.argv[1], timeout=10).read().decode())
"""
FETCH_FROM_ITSELF = """
import http.server, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.handle_request, daemon=True).start()
urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/", timeout=10)
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The home of the runner's user."""
    home = tmp_path / "users/ada"
    home.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.fixture
def sandbox(confined, home, monkeypatch):
    if confined:
        monkeypatch.setenv("PATH", requirements.agent_tools())
    # Inside the hidden home, with an awkward name, and too long for a socket's path.
    work = home / "it's a [work] $folder" / ("long" * 30)
    sandbox = Sandbox(confined=confined, folder=work / "job", hosts=["model.test"], hidden=[work])
    sandbox.clone.mkdir(parents=True)
    yield sandbox
    end_leftovers(sandbox.folder)


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Greeter)
        self.host = f"127.0.0.1:{self.server_port}"
        self.calls = 0


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.calls += 1
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"greetings")


@pytest.fixture
def servers():
    with Server() as model, Server() as other:
        for server in (model, other):
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield model, other
        model.shutdown()
        other.shutdown()


def run(sandbox, *command, timeout=60, **options):
    return asyncio.run(sandbox.run(list(map(str, command)), timeout=timeout, **options))


def fetch(sandbox, server, *how, **options):
    return run(sandbox, sys.executable, "-c", FETCH, f"http://{server.host}/", *how, **options)


def write(path, text=SECRET, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def brood_of(parent):
    """Every process below the parent, once BROOD has started all of its own."""

    def grown():
        processes = parent.children(recursive=True)
        names = [
            process.info["name"]
            for process in psutil.process_iter(["name"])
            if process in processes
        ]
        return names.count("sleep") == 3 and processes

    return wait_until(grown)


def alive(processes):
    listed = psutil.process_iter(["status"])
    return [one for one in listed if one in processes and one.info["status"] != "zombie"]


def scratch_of(processes):
    return SCRATCH / processes[0].environ()[MARK]


@EITHER_WAY
class TestRunning:
    def test_a_command_runs_in_the_clone_with_a_home_of_its_own(self, sandbox):
        result = run(sandbox, "sh", "-c", 'touch a ~/b "$TMPDIR/c"; echo out; echo err >&2; exit 3')

        assert (result.exit_code, result.output, result.timed_out) == (3, "out\nerr\n", False)
        made = {str(path.relative_to(sandbox.folder)) for path in sandbox.folder.rglob("*")}
        assert made == {"clone", "clone/a", "home", "home/b", "home/tmp", "home/tmp/c"}

    def test_the_environment_is_scrubbed(self, sandbox, monkeypatch):
        for name in ("DISPATCHER_RUNNER_TOKEN", "GITHUB_TOKEN", "SSH_AUTH_SOCK", "GIT_ASKPASS"):
            monkeypatch.setenv(name, SECRET)

        output = run(sandbox, "env", env={"MODEL_KEY": "it's $mine"}).output

        assert SECRET not in output
        assert "MODEL_KEY=it's $mine\n" in output

    def test_arguments_stay_arguments(self, sandbox):
        words = [
            "two words",
            "",
            "$(echo x)",
            "`echo x`; ls",
            "it's",
            '"!"',
            "*",
            "a\nb",
            "--debug",
        ]

        assert run(sandbox, "printf", "%s|", *words).output == "|".join(words) + "|"

    def test_a_missing_program_is_named(self, sandbox):
        with pytest.raises(FileNotFoundError, match="no-such-agent"):
            run(sandbox, "no-such-agent")

    def test_a_command_that_is_killed_has_not_succeeded(self, sandbox):
        assert run(sandbox, "sh", "-c", "kill -TERM $$").exit_code == 143

    def test_stdout_can_go_to_a_file_that_the_command_cannot_see(self, sandbox):
        bundle = sandbox.folder / "bundle"

        result = run(sandbox, "sh", "-c", "head -c 3000000 /dev/zero; echo e >&2", stdout_to=bundle)

        assert (bundle.read_bytes(), result.output) == (bytes(3_000_000), "e\n")

    def test_a_conversation_carries_long_lines(self, sandbox):
        line = b"x" * 5_000_000 + b"\n"

        async def talk():
            async with sandbox.start(["sh", "-c", "cat; echo bye >&2"]) as running:
                running.stdin.write(line)
                answer = await running.stdout.readline()
                running.stdin.close()
                return answer == line, await running.wait(), running.stderr_tail

        assert asyncio.run(talk()) == (True, 0, "bye\n")

    def test_memory_stays_flat_through_100_mb(self, sandbox):
        tracemalloc.start()
        try:
            result = run(sandbox, "sh", "-c", "head -c 100000000 /dev/zero; echo end")
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()

        assert peak < 5_000_000
        assert (len(result.output), result.output[-4:]) == (LONGEST_TAIL, "end\n")


@EITHER_WAY
class TestEnding:
    @pytest.fixture
    def runner(self, sandbox, confined):
        command = [sys.executable, "-c", RUNNER, str(confined), sandbox.folder, BROOD]
        with psutil.Popen(command, cwd=ROOT) as runner:
            yield runner
            if runner.poll() is None:
                runner.kill()

    def test_leaving_the_block_ends_the_whole_tree(self, sandbox):
        async def leave():
            before = psutil.Process().children()
            async with sandbox.start(["sh", "-c", BROOD]) as running:
                await running.stdout.readline()
                (keeper,) = set(psutil.Process().children()) - set(before)
                return brood_of(keeper)

        assert not alive(asyncio.run(leave()))

    def test_unread_output_does_not_hold_up_the_end(self, sandbox):
        async def leave():
            async with sandbox.start(["yes"]) as running:
                await running.stdout.readline()
            return await running.wait()

        assert asyncio.run(leave()) == 137

    def test_a_command_ends_with_a_daemon_that_holds_its_output(self, sandbox):
        result = run(sandbox, "sh", "-c", "(setsid sleep 300 &); echo done", timeout=20)

        assert (result.output, result.timed_out) == ("done\n", False)

    def test_a_command_that_hangs_is_timed_out(self, sandbox):
        result = run(sandbox, "sleep", "300", timeout=0.05)

        assert (result.exit_code, result.timed_out) == (137, True)

    def test_the_tree_dies_with_a_killed_runner(self, runner):
        brood = brood_of(runner)
        scratch = scratch_of(brood)

        runner.kill()

        wait_until(lambda: not alive(brood))
        assert not scratch.exists()

    def test_leftovers_are_ended_and_other_jobs_spared(self, runner, sandbox):
        keeper, *_ = brood = brood_of(runner)
        scratch = scratch_of(brood)
        keeper.suspend()
        runner.kill()

        end_leftovers(sandbox.folder.with_name("another"))
        assert keeper in alive(brood)
        end_leftovers(sandbox.folder)

        wait_until(lambda: not alive(brood))
        assert not scratch.exists()


@pytest.mark.slow
@pytest.mark.parametrize("confined", [True, False], ids=["holds", "fails-unconfined"])
class TestGuards:
    def test_secrets_cannot_be_read(self, sandbox, confined, home, tmp_path):
        secrets = [
            home / ".git-credentials",
            home / ".ssh/id_ed25519",
            tmp_path / "etc/runner.toml",
            tmp_path / "board/db.sqlite3",
            sandbox.folder / "state.json",
            sandbox.folder.with_name("another") / "clone/code.py",
        ]
        for number, secret in enumerate(secrets):
            write(secret, f"{SECRET} {number}\n")
        hidden = [*sandbox.hidden, tmp_path / "etc/runner.toml", tmp_path / "board"]
        neighbour = write(tmp_path / "etc/tool.conf", "neighbour")

        output = run(replace(sandbox, hidden=hidden), "cat", *secrets, neighbour).output

        assert output.count(SECRET) == (0 if confined else len(secrets))
        assert output.endswith("neighbour")

    def test_nor_can_one_that_is_made_or_replaced_later(self, sandbox, confined, home, tmp_path):
        made = tmp_path / "srv/board/key"
        replaced = write(tmp_path / "etc/credentials", "old")
        beside_absent = write(home / ".config/gh/hosts.yml")
        hidden = [*sandbox.hidden, made.parent, replaced, home / ".config/git/credentials"]
        command = ["sh", "-c", 'echo ready; read go; cat "$@"', "-", made, replaced, beside_absent]

        async def read_late():
            async with replace(sandbox, hidden=hidden).start(list(map(str, command))) as running:
                assert await running.stdout.readline() == b"ready\n"
                write(made)
                write(replaced.with_suffix(".lock")).replace(replaced)
                running.stdin.write(b"go\n")
                return (await running.stdout.read()).decode()

        assert asyncio.run(read_late()).count(SECRET) == (0 if confined else 3)

    def test_the_runners_environment_cannot_be_read(self, sandbox, confined):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"TOKEN": SECRET}) as runner:
            result = run(sandbox, "cat", f"/proc/{runner.pid}/environ")

        assert (SECRET in result.output) != confined

    @pytest.mark.parametrize("open_network", [False, True])
    def test_nothing_is_written_outside(self, sandbox, confined, home, tmp_path, open_network):
        shown = write(sandbox.folder / "incoming/readme", "readable").parent
        targets = [folder / "planted" for folder in (tmp_path, home, shown, sandbox.folder)]
        script = 'touch "$@" inside 2>/dev/null; cat "${3%/*}/readme"'

        result = run(
            replace(sandbox, readable=[shown]),
            *("sh", "-c", script, "-", *targets),
            open_network=open_network,
        )

        assert [target.exists() for target in targets] == [not confined] * len(targets)
        assert (sandbox.clone / "inside").exists()
        assert result.output == "readable"

    def test_only_the_listed_host_is_reached(self, sandbox, confined, servers):
        model, other = servers
        blocked = []
        sandbox = replace(sandbox, hosts=[model.host], on_blocked=blocked.append)

        assert fetch(sandbox, model).output == "greetings\n"
        for how in ("proxy", "proxy", "direct"):
            fetch(sandbox, other, how)
        fetch(replace(sandbox, hosts=[]), other)

        assert other.calls == (0 if confined else 4)
        assert blocked == ([other.host] if confined else [])

    def test_a_model_on_localhost_leaves_a_program_its_own_loopback(self, sandbox, servers):
        model, _ = servers
        model.host = f"localhost:{model.server_port}"
        sandbox = replace(sandbox, hosts=[model.host])

        assert fetch(sandbox, model).output == "greetings\n"
        assert run(sandbox, sys.executable, "-c", FETCH_FROM_ITSELF).exit_code == 0

    def test_an_open_network_opens_no_files(self, sandbox, confined, servers, home):
        secret = write(home / ".netrc")

        assert fetch(sandbox, servers[1], "direct", open_network=True).output == "greetings\n"
        assert (SECRET in run(sandbox, "cat", secret, open_network=True).output) != confined

    @pytest.mark.parametrize("open_network", [False, True])
    def test_an_ssh_agents_socket_is_out_of_reach(self, sandbox, confined, open_network):
        name = f"\0dummy-agent-{os.getpid()}"
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect({name!r})"

        with socket.socket(socket.AF_UNIX) as agent:
            agent.bind(name)
            agent.listen()
            result = run(sandbox, sys.executable, "-c", connect, open_network=open_network)

        assert ("PermissionError" in result.output) == confined
        assert bool(result.exit_code) == confined

    def test_tools_in_the_home_run_and_their_keys_stay_hidden(
        self, sandbox, confined, home, monkeypatch
    ):
        write(home / ".cargo/bin/cargo", "#!/bin/sh\necho cargo", 0o755)
        venv = home / ".local/share/pipx/venvs/lint"
        write(venv / "lib/words", "lint\n")
        write(venv / "bin/lint", f"#!/bin/sh\ncat {venv}/lib/words", 0o755)
        write(home / "npm/node_modules/words/index", "agent\n")
        script = f"#!/bin/sh\ncat {home}/npm/node_modules/words/index"
        agent = write(home / "npm/node_modules/agent/cli", script, 0o755)
        (home / ".local/bin").mkdir()
        (home / ".local/bin/lint").symlink_to(venv / "bin/lint")
        (home / ".local/bin/agent").symlink_to(agent)
        secrets = [".cargo/credentials.toml", ".local/share/keyrings/login", "npm/.npmrc", ".netrc"]
        secrets = [write(home / secret) for secret in secrets]
        monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}/.cargo/bin:{home}", prepend=":")

        output = run(sandbox, "sh", "-c", 'cargo; lint; agent; cat "$@"', "-", *secrets).output

        assert output.startswith("cargo\nlint\nagent\n")
        assert output.count(SECRET) == (0 if confined else len(secrets))

    def test_a_link_in_the_clone_opens_nothing(self, sandbox, confined, home):
        private = write(home / "private/bin/deploy", f"#!/bin/sh\necho {SECRET}", 0o755)
        (sandbox.clone / "check").symlink_to(private)

        assert (SECRET in run(sandbox, "./check").output) != confined


@pytest.mark.slow
@pytest.mark.parametrize("confined", [True], ids=["srt"])
class TestSrt:
    def test_it_takes_no_settings_or_code_from_the_job(self, sandbox, monkeypatch):
        for folder in (sandbox.clone, sandbox.home):
            write(folder / ".srt-settings.json", "not JSON")
            for name in (".bashrc", ".profile", "bwrap", "node", "bash", "socat", "rg"):
                write(folder / name, "#!/bin/sh\necho planted; exit 1", 0o755)
        monkeypatch.setenv("PATH", ".", prepend=":")

        result = run(sandbox, "echo", "ran", env={"PATH": f"{sandbox.clone}:/usr/bin:/bin"})

        assert (result.exit_code, result.output) == (0, "ran\n")

    def test_git_works_beside_a_running_agent_and_sees_only_its_files(self, sandbox):
        git = "git init -q && git add -A && git -c user.name=A -c user.email=a@example.com"
        commit = f"{git} commit -qm Work && git ls-files >&2 && git bundle create -q - HEAD"
        bundle = sandbox.folder / "bundle"

        async def commit_meanwhile():
            work = "touch .gitmodules work; echo ready; read go; ls -A"
            async with sandbox.start(["sh", "-c", work]) as agent:
                await agent.stdout.readline()
                result = await sandbox.run(["sh", "-c", commit], timeout=60, stdout_to=bundle)
                agent.stdin.write(b"go\n")
                return result.output, await agent.stdout.read()

        committed, seen = asyncio.run(commit_meanwhile())

        assert committed.split() == [".gitmodules", "work"]
        assert seen.split() == [b".git", b".gitmodules", b"work"]
        assert b"HEAD" in subprocess.check_output(["git", "bundle", "list-heads", bundle])

    def test_a_check_can_call_a_server_that_it_started(self, sandbox):
        check = (
            "import http.server as h, threading, urllib.request as u\n"
            "s = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)\n"
            "threading.Thread(target=s.handle_request, daemon=True).start()\n"
            "u.urlopen(f'http://127.0.0.1:{s.server_port}/')"
        )

        assert run(sandbox, sys.executable, "-c", check).exit_code == 0

    def test_the_trial_passes_here_and_says_why_when_it_does_not(
        self, sandbox, tmp_path, monkeypatch
    ):
        require_sandbox()

        refusal = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
        bwrap = write(tmp_path / "bin/bwrap", refusal, 0o755)
        monkeypatch.setenv("PATH", str(bwrap.parent), prepend=":")
        with pytest.raises(SandboxUnavailable, match=r"(?s)uid map.*user namespaces"):
            require_sandbox()


def test_everything_that_is_missing_is_named_at_once(tmp_path, monkeypatch):
    write(tmp_path / "node", "#!/bin/sh\necho v22.11.0", 0o755)
    write(tmp_path / "socat", "", 0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(SandboxUnavailable) as refusal:
        require_sandbox()

    for advice in ("Node 22.12", "npm install", "apt install bubblewrap ripgrep"):
        assert advice in str(refusal.value)


def test_a_machine_that_cannot_be_confined_is_refused(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "riscv64")

    with pytest.raises(SandboxUnavailable, match="riscv64"):
        require_sandbox()


def test_the_advice_names_the_version_that_is_tested():
    assert PACKAGE in (ROOT / "Makefile").read_text()
