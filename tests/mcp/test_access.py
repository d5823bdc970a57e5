"""Who gets in, and as whom."""

import httpx
import pytest

from backlog.models import BacklogItem, Event, Role, Token, User
from backlog.people.tokens import create_token, revoke_token
from tests.conftest import REPO

CREATE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "create_item", "arguments": {"title": "Got in", "repo": REPO}},
}


@pytest.fixture
def http(transactional_db, member):
    headers = {
        "Authorization": f"Bearer {create_token(actor=member, user=member.user)}",
        "Accept": "application/json, text/event-stream",
    }
    with httpx.Client(headers=headers, trust_env=False) as client:
        yield client


@pytest.fixture
def attempt(http, mcp_url):
    """Try to create an item, and give the status. Only a 200 may have created one."""

    def post(**headers):
        before = BacklogItem.objects.count()
        status = http.post(mcp_url, json=CREATE, headers=headers).status_code
        assert BacklogItem.objects.count() - before == (status == 200)
        return status

    return post


def test_only_a_bearer_token_that_we_made_gets_in(http, attempt, mcp_url):
    secret = http.headers.pop("Authorization").split()[1]

    for wrong in ("", "Bearer", "Bearer bdt_wrong", f"Basic {secret}", secret):
        assert attempt(Authorization=wrong) == 401
    missing = http.post(mcp_url, json=CREATE)
    assert (missing.status_code, missing.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert "dispatcher token create" in missing.json()["error"]
    assert Token.objects.get().used_at is None

    assert attempt(Authorization=f"bearer {secret}") == 200
    assert Token.objects.get().used_at


def test_a_revoked_token_stops_working_at_once(attempt, member):
    assert attempt() == 200
    revoke_token(actor=member, token_id=Token.objects.get().pk)
    assert attempt() == 401


def test_a_token_follows_its_owners_standing(assistant, attempt, item):
    User.objects.update(role=Role.VIEWER)
    assert "Viewers can only read" in assistant.refusal("add_note", item_id=item.pk, text="Hello")

    User.objects.update(is_active=False)
    assert attempt() == 401


def test_a_foreign_host_or_origin_is_turned_away(attempt, mcp_url, settings):
    assert attempt(Host="board.example") == 421
    for origin in ("https://board.example", "http://127.0.0.1:1", "null"):
        assert attempt(Origin=origin) == 403
    assert attempt(Origin=mcp_url.removesuffix("/mcp")) == 200

    settings.ALLOWED_HOSTS, settings.PUBLIC_URL = ["board.example"], "https://board.example"
    assert attempt(Host="board.example", Origin="https://board.example") == 200

    settings.ALLOWED_HOSTS = ["*"]
    assert attempt(Host="other.example", Origin="http://other.example") == 403


def test_there_is_no_stream_to_open_and_no_room_for_a_huge_request(http, mcp_url):
    assert http.get(mcp_url).status_code == 405
    assert http.post(mcp_url, json={"padding": "x" * 5_000_000}).status_code == 413


def test_a_read_only_token_can_use_just_the_tools_marked_read_only(
    assistant_of, admin, session, remote, jules, tick
):
    remote.work(patch="diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n")
    remote.propose_plan()
    tick(2)
    assistant = assistant_of(admin, read_only=True)
    values = {
        "item_id": session.item_id,
        "session_id": session.pk,
        "activity_id": remote.activities[0].id,
        "repo": REPO,
        "confirm": True,
        "steps": [{"key": "a", "title": "Text"}],
    }
    calls = {
        tool.name: {
            name: values.get(name, "Text") for name in tool.input_schema.get("required", ())
        }
        for tool in assistant.tools()
    }
    reading = {tool.name for tool in assistant.tools() if tool.annotations.read_only_hint}
    before = Event.objects.count(), jules.count()

    for tool in calls.keys() - reading:
        assert "This token is read-only" in assistant.refusal(tool, **calls[tool])
    assert (Event.objects.count(), jules.count()) == before
    for tool in reading:
        assistant.call(tool, **calls[tool])


def test_calls_at_the_same_time_each_act_as_their_own_caller(assistant_of, admin, member, item):
    assistants = {"admin": assistant_of(admin), "member": assistant_of(member)}

    notes = [
        assistant.start("add_note", item_id=item.pk, text=name)
        for name, assistant in [*assistants.items()] * 4
    ]

    assert not any(note.result().is_error for note in notes)
    assert set(item.events.values_list("text", "actor")) == {
        ("admin", "admin via assistant"),
        ("member", "member via assistant"),
    }
