import pytest

from tests.processes import DISPATCHER, free_port, postgresql_database

pytestmark = pytest.mark.slow


def test_with_no_arguments_it_lists_only_the_products_commands(deployment):
    listing = deployment.run().stdout

    assert "  serve " in listing
    assert "  doctor " in listing
    assert "makemigrations" not in listing


@pytest.mark.parametrize(
    ("arguments", "env", "expected"),
    [
        (["srve"], {}, "no command 'srve'"),
        (["serve", "--port", "http"], {}, "--port"),
        (["user", "add"], {}, "required"),
        (["serve"], {"DISPATCHER_POLL_SECONDS": "often"}, "DISPATCHER_POLL_SECONDS"),
    ],
)
def test_a_mistake_is_one_line_on_standard_error(deployment, arguments, env, expected):
    result = deployment.run(*arguments, check=False, **env)

    assert result.returncode != 0
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert expected in line


def test_an_unreachable_database_is_one_line_without_its_password(deployment):
    url = f"postgresql://me:hunter2@127.0.0.1:{free_port()}/board"
    result = deployment.run("agent", "enable", "jules", check=False, DATABASE_URL=url)

    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "Check DATABASE_URL" in line
    assert "hunter2" not in line


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_commands_can_start_together_on_a_new_database(deployment, database):
    if database == "postgresql":
        deployment.env["DATABASE_URL"] = deployment.enter_context(postgresql_database())

    commands = [deployment.start([*DISPATCHER, "agent", "enable", "jules"]) for _ in range(3)]

    for command in commands:
        assert command.wait() == 0, command.output


def test_a_separate_worker_refuses_to_start_without_redis(deployment):
    worker = deployment.celery("worker")

    assert worker.wait() != 0
    assert "needs REDIS_URL" in worker.output
