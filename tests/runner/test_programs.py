import json
from dataclasses import replace

from backlog.runner.programs import KNOWN, Program


def test_only_its_usual_variables_are_passed_on_and_the_settings_win(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "from the environment")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "from the environment")
    monkeypatch.setenv("OPENAI_API_KEY", "another's")
    program = replace(KNOWN["claude"], env={"ANTHROPIC_BASE_URL": "from the settings"})

    environment = program.environment()
    assert environment["ANTHROPIC_API_KEY"] == "from the environment"
    assert environment["ANTHROPIC_BASE_URL"] == "from the settings"
    assert "OPENAI_API_KEY" not in environment


def test_a_missing_key_is_named(monkeypatch):
    codex = KNOWN["codex"]
    for key in codex.keys:
        monkeypatch.delenv(key, raising=False)

    assert "OPENAI_API_KEY" in codex.missing_key()
    assert replace(codex, env={"CODEX_API_KEY": "dummy"}).missing_key() == ""
    assert Program("plain", ("plain",)).missing_key() == ""


def test_secrets_are_found_by_name_and_inside_settings():
    env = {
        "MY_TOKEN": "a-long-token",
        "MAX_TOKENS": "8192",
        "REGION": "somewhere-far",
        "CONFIG": json.dumps({"options": {"apiKey": "a-nested-key", "url": "an-address"}}),
    }
    assert Program("plain", ("plain",), env=env).secrets() == ["a-long-token", "a-nested-key"]


def test_the_version_is_its_packages(tmp_path):
    package = tmp_path / "node_modules/@vendor/agent"
    package.mkdir(parents=True)
    (package / "package.json").write_text('{"version": "1.2.3"}')
    (package / "index.js").touch(mode=0o755)
    (tmp_path / "agent").symlink_to(package / "index.js")

    assert Program("a", (str(tmp_path / "agent"),), package="@vendor/agent").version() == "1.2.3"
    assert Program("a", (str(tmp_path / "gone"),), package="@vendor/agent").version() == ""


def test_settings_are_not_written_through_a_link_that_the_agent_left(tmp_path):
    home, outside = tmp_path / "home", tmp_path / "outside"
    home.mkdir()
    outside.mkdir()
    (home / ".codex").symlink_to(outside)
    KNOWN["codex"].settle_in(home)
    (home / ".codex/config.toml").unlink()
    (home / ".codex/config.toml").symlink_to(outside / "file")
    KNOWN["codex"].settle_in(home)

    assert list(outside.iterdir()) == []
    assert (home / ".codex/config.toml").read_text()
