import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest

from dispatcher.data_folder import DataFolder
from dispatcher.environment import BadConfiguration
from tests.processes import ROOT


@pytest.fixture
def load(monkeypatch, tmp_path):
    def load(**env):
        with monkeypatch.context() as patch:
            for name, value in {"DISPATCHER_DATA_DIR": str(tmp_path / "data"), **env}.items():
                patch.setenv(name, value)
            return runpy.run_path(str(ROOT / "dispatcher" / "settings.py"))

    return load


def test_an_empty_variable_is_unset(load):
    settings = load(DISPATCHER_POLL_SECONDS="", JULES_API_URL="", DATABASE_URL="", REDIS_URL="")

    assert settings["POLL_SECONDS"] == 5
    assert settings["API_URLS"]["jules"] == "https://jules.googleapis.com/v1alpha"
    assert settings["DATABASES"]["default"]["ENGINE"].endswith("sqlite3")
    assert settings["CELERY_BROKER_URL"].startswith("memory:")
    assert settings["DEBUG"] is False


@pytest.mark.parametrize(
    ("env", "setting", "expected"),
    [
        ({"JULES_WATCH_INTERVAL_SECONDS": "7"}, "IDLE_POLL_SECONDS", 7),
        (
            {"JULES_WATCH_INTERVAL_SECONDS": "7", "DISPATCHER_IDLE_POLL_SECONDS": "9"},
            "IDLE_POLL_SECONDS",
            9,
        ),
        ({"DISPATCHER_MAX_RUNTIME_SECONDS": "1"}, "MAX_RUNTIME_SECONDS", 1),
        ({"JULES_DISABLE_RETRY": "true"}, "RETRY_CALLS", False),
        ({"JULES_DISABLE_RETRY": "0"}, "RETRY_CALLS", True),
        ({"DISPATCHER_ENCRYPTION_KEY": "phrase"}, "ENCRYPTION_KEY_GIVEN", True),
        (
            {"JULES_API_KEY": " key\n"},
            "API_KEYS",
            {"jules": "key", "github": "", "cursor": "", "gitea": ""},
        ),
    ],
)
def test_variables_become_settings(load, env, setting, expected):
    assert load(**env)[setting] == expected


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("DISPATCHER_POLL_SECONDS", "0"),
        ("DISPATCHER_POLL_SECONDS", "nan"),
        ("DISPATCHER_UNREACHABLE_SECONDS", "hunter2"),
        ("JULES_WATCH_INTERVAL_SECONDS", "-1"),
        ("JULES_DISABLE_RETRY", "hunter2"),
        ("JULES_API_URL", "hunter2"),
        ("DISPATCHER_LOG_LEVEL", "hunter2"),
        ("DISPATCHER_URL", "https://example.com/hunter2"),
        ("DATABASE_URL", "mysql://me:hunter2@localhost/board"),
        ("DATABASE_URL", "postgresql://me:hunter2@localhost"),
        ("DATABASE_URL", "postgresql://me:hunter2/x@localhost/board"),
        ("REDIS_URL", "redis://:hunter2@localhost/board"),
    ],
)
def test_a_bad_value_is_one_line_that_names_the_variable_but_not_the_value(load, variable, value):
    with pytest.raises(BadConfiguration, match=rf"\A{variable} is not valid: .+\Z") as error:
        load(**{variable: value})

    assert "hunter2" not in str(error.value)


def test_a_data_folder_that_cannot_be_made_is_explained(load, tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(BadConfiguration, match="Set DISPATCHER_DATA_DIR"):
        load(DISPATCHER_DATA_DIR=str(tmp_path / "file"))


def test_an_https_url_sets_the_host_the_origin_and_secure_cookies(load):
    settings = load(DISPATCHER_URL="https://Board.example.com/")

    assert settings["PUBLIC_URL"] == "https://board.example.com"
    assert "board.example.com" in settings["ALLOWED_HOSTS"]
    assert settings["CSRF_TRUSTED_ORIGINS"] == ["https://board.example.com"]
    assert settings["SESSION_COOKIE_SECURE"]
    assert settings["CSRF_COOKIE_SECURE"]
    assert "SESSION_COOKIE_SECURE" not in load(DISPATCHER_URL="http://board.example.com")


@pytest.mark.parametrize("name", ["SECRET_KEY", "ENCRYPTION_KEY", "SESSION_COOKIE_NAME"])
def test_a_board_keeps_its_own_secrets_and_cookie_name(load, tmp_path, name):
    assert load()[name] == load()[name]
    assert load()[name] != load(DISPATCHER_DATA_DIR=str(tmp_path / "other"))[name]


def test_racing_first_starts_agree_on_a_secret(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        secrets = set(pool.map(lambda _: DataFolder(tmp_path / "new").secret("key"), range(8)))

    assert secrets == {(tmp_path / "new" / "key").read_text()}


def test_an_https_url_is_all_that_the_deployment_checks_need(deployment):
    result = deployment.run("check", "--deploy", DISPATCHER_URL="https://board.example.com")

    assert result.stdout == "System check identified no issues (0 silenced).\n"
