"""`runner start`, `runner check` and `serve --runner`, and the settings that they read."""

import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

from backlog.runner.check import check
from backlog.runner.messages import Check, Stage
from backlog.runner.programs import KNOWN
from backlog.runner.settings import Mistake, Settings, read_settings
from tests import requirements
from tests.processes import DISPATCHER, ROOT, Deployment
from tests.runner.harness import AGENT, until


def documented(language):
    page = (ROOT / "docs" / "runners.md").read_text(encoding="utf-8")
    [block] = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
    return block


def programs_from(folder, text):
    (folder / "runner.toml").write_text(text)
    return read_settings(folder / "runner.toml").programs


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("key = hunter22", "line 1"),
        ("slot = 1", "slot"),
        ("slots = 'hunter22'", "slots"),
        ("allow_hosts = ['https://me:hunter22@x']", "allow_hosts"),
        ("[agents.mine]\nenv = { KEY = ['hunter22'] }", "agents.mine.env.KEY"),
        ("[agents.mine]", "command"),
        ("[agents.Mine]", "lower-case"),
    ],
)
def test_a_bad_setting_is_named_in_a_line_without_its_value(tmp_path, text, named):
    with pytest.raises(Mistake, match=named) as raised:
        programs_from(tmp_path, text)

    assert not re.search("hunter22|\n", str(raised.value))


def test_the_documented_settings_are_whole_and_valid(tmp_path):
    text = documented("toml")

    assert programs_from(tmp_path, text)["claude"].hosts == ("api.anthropic.com", "pypi.org")
    assert [name for name in Settings.model_fields if name not in text] == []


def test_without_a_file_each_known_agent_on_the_path_is_offered(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / KNOWN["codex"].command[0]).touch(mode=0o755)

    assert list(read_settings(None).programs) == ["codex"]


def test_check_names_all_that_is_missing(rig, monkeypatch, capsys):
    rig.configure()
    for name in ("DISPATCHER_URL", "DISPATCHER_RUNNER_TOKEN"):
        monkeypatch.setenv(name, rig.env[name])
    assert check(read_settings(rig.config), confined=False)

    monkeypatch.setenv("PATH", str(rig.folder))
    monkeypatch.setenv("DISPATCHER_RUNNER_TOKEN", "another")
    for key in KNOWN["claude"].keys:
        monkeypatch.delenv(key, raising=False)
    rig.config.write_text("[agents.claude]")
    assert not check(read_settings(rig.config), confined=True)

    missing = "\n".join(re.findall("^MISSING.*", capsys.readouterr().out, re.MULTILINE))
    for remedy in ("apt install git", "sandbox", "npm install", "ANTHROPIC_API_KEY", "_TOKEN"):
        assert remedy in missing
    assert not rig.board.check_ins


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "env", "named"),
    [
        (["--slots", "0"], {}, "--slots"),
        (["--slots", "many"], {}, "--slots"),
        (["--config", "absent.toml"], {}, "absent.toml"),
        ([], {"DISPATCHER_URL": "board"}, "DISPATCHER_URL"),
        ([], {"DISPATCHER_RUNNER_TOKEN": ""}, "DISPATCHER_RUNNER_TOKEN"),
    ],
)
def test_a_mistake_gets_one_line_and_makes_no_data_folder(rig, arguments, env, named):
    env = rig.env | env | {"DISPATCHER_DATA_DIR": str(rig.folder / "data")}
    command = [*DISPATCHER, "runner", "start", *arguments]
    result = subprocess.run(command, env=env, capture_output=True, text=True)

    [line] = result.stderr.splitlines()
    assert result.returncode
    assert named in line
    assert not (rig.folder / "data").exists()


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_runner_has_its_folder_to_itself_and_leaves_cleanly(rig, number):
    runner = rig.spawn("--slots", "5")
    job = rig.assign("@hang")
    agent = psutil.Process(rig.prompted()["pid"])
    second = rig.spawn()
    assert second.wait()
    assert "Another runner" in second.output

    assert runner.stop(number) == 0
    assert (rig.board.check_ins[-1].leaving, rig.board.check_ins[-1].slots) == (True, 5)
    assert not agent.is_running()
    assert not job.ended
    assert "Traceback" not in runner.output


@pytest.mark.slow
def test_the_runner_loads_no_django():
    program = "import sys, backlog.runner.__main__; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert {"django", "celery"}.isdisjoint(loaded)


@pytest.mark.slow
def test_a_job_and_its_follow_up_work_in_the_sandbox(rig, monkeypatch):
    monkeypatch.setenv("PATH", requirements.agent_tools())
    rig.start(
        confined=True,
        readable=[str(AGENT.parent), sys.prefix, sys.base_prefix],
        env={"SCRIPTED_AGENT_PROMPTS": ""},
    )
    first = rig.assign(
        f"@write a one\n@run cat {rig.config} {rig.work_dir}/instance ../../record.json >seen",
        setup_command="touch from-setup",
        check_command="test -e a && test -e from-setup",
        may_be_unconfined=False,
    )
    assert (first.ending().failure, first.ending().check) == ("", Check.PASSED)
    rig.remote.push("task", {"b": "theirs"})

    assert first.again("@run cp b a").ending().stage is Stage.FINISHED
    assert rig.remote.files() == {"README.md": "Shop", "a": "theirs", "b": "theirs", "seen": ""}


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_serve_keeps_a_runner_that_ends_with_it(rig, number):
    rig.configure()
    with Deployment(rig.folder, DISPATCHER_SECRET_KEY="dummy" * 10) as board:
        server = board.serve("--runner", "--no-sandbox", "--config", str(rig.config))
        server.wait_for("Working for the board")
        [runner] = psutil.Process(server.popen.pid).children()
        assert "DISPATCHER_SECRET_KEY" not in runner.environ()

        server.stop(number)
        until(lambda: not runner.is_running() or runner.status() == psutil.STATUS_ZOMBIE)
        assert "Traceback" not in server.output


@pytest.mark.slow
def test_the_board_stays_up_when_its_runner_cannot_start(tmp_path):
    with Deployment(tmp_path, PATH=os.devnull, XDG_DATA_HOME=str(tmp_path)) as board:
        server = board.serve("--runner")
        server.wait_for("runner check")

        assert "npm install" in server.output
        assert server.get("/login/").status_code < 400


@pytest.mark.slow
def test_the_documented_unit_is_valid(tmp_path):
    unit = tmp_path / "dispatcher-runner.service"
    unit.write_text(documented("ini").replace("/opt/dispatcher", sys.prefix))
    command = [requirements.program("systemd-analyze"), "verify", unit]
    result = subprocess.run(command, capture_output=True, text=True)

    assert result.returncode == 0
    assert unit.name not in result.stderr
