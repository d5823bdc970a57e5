import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from backlog.admin import roles
from backlog.admin.keys import store_key
from backlog.agents.registry import PROFILES
from backlog.items import edit
from backlog.models import Event, EventKind
from backlog.people import tokens
from backlog.sessions.consent import revoke_consent
from backlog.sessions.queue import queue_items, set_paused
from backlog.sessions.steer import send_message
from backlog.simulator.faults import Status
from tests.conftest import REPO
from tests.samples import give_session

PROMPT = "<script>alert(1)</script> " + "Fix the total. " * 50 + "The very end."


@pytest.fixture
def log(client, admin):
    client.force_login(admin.user)
    return lambda **filters: list(client.get("/settings/audit/", filters).context["page"])


def test_it_lists_who_did_what_and_filters(client, log, admin, member, dispatch, item, jules, tick):
    session = dispatch(item, prompt=PROMPT)
    jules.sessions[0].ask("Which currency?")
    tick()
    assistant = tokens.authenticate(tokens.create_token(actor=member, user=member.user))
    send_message(actor=assistant, session_id=session.pk, message="Use euros")
    edit.add_note(actor=member, item_id=item.pk, text="Not for the log")
    revoke_consent(actor=admin, repo=REPO, agent="jules")
    store_key(actor=admin, service=PROFILES["cursor"].service, key="a-secret-key")
    roles.set_role(actor=admin, name="member", role="viewer")

    def kinds(**filters):
        return [event.kind for event in log(**filters)]

    changes = [kind for kind in kinds() if kind != "settings"]
    assert changes == ["people", "key", "consent", "message", "token", "dispatched"]
    assert kinds(topic="sent") == ["message", "dispatched"]
    assert kinds(person="member", query="EUROS") == ["message"]
    assert kinds(query="the very end") == ["dispatched"]
    assert kinds(query="100%") == []

    page = client.get("/settings/audit/").text
    assert "&lt;script&gt;" in page
    assert not any(text in page for text in ("The very end", "a-secret-key", "Not confirmed"))
    whole = client.get(f"/settings/audit/{log(topic='sent')[-1].pk}/")
    assert whole.context["event"].words == jules.sessions[0].prompt
    assert "&lt;script&gt;" in whole.text


def test_queued_work_is_listed_once_it_goes_out(log, admin, member, jules, consent, item, tick):
    set_paused(actor=admin, paused=True)
    queue_items(actor=member, item_ids=[item.pk])
    assert log(topic="sent") == []
    set_paused(actor=admin, paused=False)
    tick()
    assert [event.by for event in log(topic="sent", person="member")] == ["member"]


def test_a_refused_prompt_is_kept_when_the_next_try_has_another(
    log, member, jules, consent, item, tick, clock
):
    jules.inject(Status(429), on="create")
    queue_items(actor=member, item_ids=[item.pk])
    edit.update_item(actor=member, item_id=item.pk, title="Second wording")
    clock(600)
    tick(2)
    assert [event.excerpt.split("\n")[0] for event in log(topic="sent")] == [
        "Second wording",
        "Fix the cart total",
    ]


def test_an_unconfirmed_prompt_says_so_even_once_it_is_history(client, log, item):
    session = give_session(item, history=True, prompt="Fix it")
    Event.objects.create(kind=EventKind.DISPATCHED, session=session, text="Dispatched")
    assert [event.session for event in log()] == [session]
    assert "Not confirmed" in client.get("/settings/audit/").text


def test_it_is_paged_at_a_constant_cost(client, log, session, django_assert_num_queries):
    with CaptureQueriesContext(connection) as few:
        log()
    count = len(few)
    Event.objects.bulk_create(
        Event(kind=EventKind.MESSAGE, session=session, text=f"Message {n}") for n in range(60)
    )
    with django_assert_num_queries(count):
        assert log()[0].excerpt == "Message 59"
    assert len(log(topic="sent", page=2)) == 11
    assert client.get("/settings/audit/?topic=nothing").status_code == 400
