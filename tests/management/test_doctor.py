from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from backlog.core import keys
from backlog.models import AgentAccount, Installation
from tests.conftest import REPO
from tests.processes import free_port


@pytest.fixture
def failure(run, capsys):
    """Run a doctor that must fail, and give its FAIL lines."""

    def examine():
        with pytest.raises(CommandError, match="Needs attention"):
            run("doctor")
        return "\n".join(line for line in capsys.readouterr().out.splitlines() if "FAIL" in line)

    return examine


def last_polled(**ago):
    Installation.load()
    Installation.objects.update(polled_at=timezone.now() - timedelta(**ago))


def test_a_new_board_whose_server_is_not_running_is_healthy(run):
    output = run("doctor")
    assert "the server is not running" in output
    assert "Jules: Off" in output


def test_a_working_agent_is_only_read_and_its_key_is_not_shown(run, jules):
    jules.add_session(repo=REPO).work()
    output = run("doctor")
    assert "default branch is trunk" in output
    assert "Read its first activities (1)" in output
    assert jules.key not in output
    assert {call.method for call in jules.calls} == {"GET"}


def test_a_rejected_key_fails(failure, jules):
    jules.key = "another"
    assert "rejected the key" in failure()


def test_an_agent_that_is_on_needs_a_key(db, failure, jules_server):
    AgentAccount.objects.create(agent="jules", enabled=True)
    assert "has no API key" in failure()


def test_a_key_that_cannot_be_decrypted_fails(db, failure, jules_server, settings):
    keys.save("jules", jules_server.key)
    settings.ENCRYPTION_KEY = "another"
    assert "different encryption key" in failure()


def test_unknown_states_and_wrong_shapes_are_named(failure, jules):
    jules.add_session(state="DREAMING")
    jules.add_session().overrides = {"outputs": "none"}
    report = failure()
    assert "DREAMING" in report
    assert "outputs" in report


def test_a_redis_that_does_not_answer_fails(failure, settings):
    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}/0"
    settings.PUBLIC_URL = f"http://127.0.0.1:{free_port()}"
    assert "Check REDIS_URL" in failure()


def test_a_silent_poller_is_a_failure_only_while_the_server_is_up(
    run, failure, settings, live_server
):
    last_polled(seconds=1)
    assert "Poller: Running" in run("doctor")
    last_polled(hours=1)
    settings.PUBLIC_URL = f"http://127.0.0.1:{free_port()}"
    assert "the server is not running" in run("doctor")
    settings.PUBLIC_URL = live_server.url
    assert "though the server is up" in failure()


@pytest.mark.parametrize("agent", ["copilot", "cursor"])
def test_each_agent_is_only_read(run, request, agent):
    simulator = request.getfixturevalue(agent)
    remote = simulator.add_session(repo=REPO)
    assert f"{agent.title()}: Read session {remote.id}" in run("doctor")
    assert {call.method for call in simulator.calls} == {"GET"}


def test_a_github_token_need_not_suit_an_agent_that_is_off(run, failure, github):
    github.paid_plan = False
    assert "GitHub: Accepts the token" in run("doctor")
    github.key = "another"
    report = failure()
    assert "GitHub:" in report
    assert "Copilot:" not in report
