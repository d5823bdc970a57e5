import pytest

from backlog.admin.agents import set_enabled
from backlog.sessions.dispatch import dispatch_item
from backlog.states import Status

LINK = 'href="/welcome/"'


@pytest.fixture
def client(client, admin):
    client.force_login(admin.user)
    return client


def progress(client):
    return client.get("/welcome/").context["progress"]


def test_claude_code_is_offered_first_and_jules_last_with_its_notice(client):
    names = [agent.profile.name for agent in progress(client).agents]
    assert (names[0], names[-1]) == ("claude", "jules")
    assert "Google is ending Jules" in client.get("/welcome/").text


def test_the_board_leads_an_admin_there_until_the_first_dispatch(
    client, admin, member, runner, item
):
    assert LINK in client.get("/").text
    client.force_login(member.user)
    assert LINK not in client.get("/").text
    assert client.get("/welcome/").status_code == 403
    client.force_login(admin.user)
    dispatch_item(actor=admin, item_id=item.pk, agent="claude")
    assert LINK not in client.get("/").text


def test_only_a_runner_that_would_take_the_work_counts(client, admin, member, make_runner):
    set_enabled(actor=admin, agent="claude", enabled=True)
    make_runner("theirs", owner="member")
    make_runner("other-agent", agents=["codex"])
    assert progress(client).next_step == "connect"
    runner = make_runner()
    assert progress(client).next_step == "item"
    runner.problem = "The disk is full."
    runner.check_in()
    assert progress(client).next_step == "connect"
    assert runner.problem in client.get("/welcome/").text


def test_a_rejected_key_is_asked_for_again(client, admin, jules_server):
    set_enabled(actor=admin, agent="jules", enabled=True)
    for key, step in (("wrong", "connect"), (jules_server.key, "item")):
        assert 'id="key-jules"' in client.get("/welcome/").text
        client.post("/settings/agents/jules/key/", {"key": key})
        assert progress(client).next_step == step


def test_only_an_item_that_can_be_dispatched_counts(client, runner, make_item):
    make_item(repo=None)
    make_item(status=Status.IDEA)
    assert progress(client).next_step == "item"
    item = make_item()
    assert f'href="/items/{item.pk}/dispatch/?agent=claude"' in client.get("/welcome/").text
