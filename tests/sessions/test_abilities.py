"""An agent is offered, and asked for, only what it can do."""

import pytest

from backlog.core.lookups import find_item, find_session
from backlog.core.refusals import AgentRefused
from backlog.models import AgentSession
from backlog.queries.inbox import inbox_count
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.steer import send_message
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Drop
from tests.mcp.harness import assistant_of, mcp_url  # noqa: F401


@pytest.fixture
def session(member, copilot, consent, item):
    return dispatch_item(actor=member, item_id=item.pk)


@pytest.fixture
def client(client, admin):
    client.force_login(admin.user)
    return client


def test_each_tool_that_cannot_work_links_to_the_agents_page(assistant_of, admin, session):  # noqa: F811
    assistant = assistant_of(admin)
    for tool, arguments in {
        "approve_plan": {},
        "send_message": {"message": "Hello"},
        "archive_session": {},
        "unarchive_session": {},
        "delete_session": {"confirm": True},
        "list_activities": {},
        "get_activity": {"activity_id": "1"},
        "get_patch": {},
    }.items():
        refusal = assistant.refusal(tool, session_id=session.pk, **arguments)
        assert "Copilot gives us no way to" in refusal
        assert f"own page: {session.url}" in refusal
    assert find_session(session.pk).is_open


def test_a_question_is_answered_at_the_agent(client, session, copilot, item, tick):
    copilot.sessions[0].ask()
    tick(2)
    for url in ("/inbox/", item.get_absolute_url()):
        page = client.get(url).text
        assert "no way to reply" in page
        assert f'href="{session.url}"' in page
        assert '<textarea id="message-' not in page
        assert "delete-session" not in page


def test_an_agent_without_a_log_is_neither_asked_for_one_nor_called_quiet(
    client, session, copilot, item, tick, clock
):
    copilot.sessions[0].work()
    tick(2)
    clock(3600)
    tick()
    assert "Quiet for" not in client.get(item.get_absolute_url()).text
    assert inbox_count() == 0
    assert find_session(session.pk).activities_read_at is None


def test_stopping_says_before_and_after_that_the_task_goes_on(client, session, item):
    stop = f"/sessions/{session.pk}/stop/"
    assert "The task goes on at GitHub" in client.get(stop).text
    page = client.post(stop, follow=True).text
    assert f"The task goes on at GitHub, unless you cancel it there: {session.url}" in page
    assert find_item(item.pk).status == "ready"


def test_stopping_an_unconfirmed_task_promises_nothing(member, copilot, consent, item, tick):
    copilot.inject(Drop(), on="create", after=True)
    session = dispatch_item(actor=member, item_id=item.pk)
    assert "We will stop it" not in stop_session(actor=member, session_id=session.pk).note
    tick(4)
    assert copilot.sessions[0].url in AgentSession.objects.get().note


def test_an_agent_that_follows_up_but_cannot_be_steered(
    member, cursor, github, consent, item, tick
):
    cursor.steering = False
    session = dispatch_item(actor=member, item_id=item.pk)
    with pytest.raises(AgentRefused, match="cannot steer"):
        send_message(actor=member, session_id=session.pk, message="Hurry")
    assert "was told to stop" in stop_session(actor=member, session_id=session.pk).note
    tick(2)

    assert send_message(actor=member, session_id=session.pk, message="Go on") == session
    tick(2)
    assert find_item(item.pk).status == "in_progress"
    cursor.sessions[0].complete()
    tick(3)
    assert find_session(session.pk).badge == "Cursor: Needs Review"
