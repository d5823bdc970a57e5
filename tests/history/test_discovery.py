from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from backlog.history import discovery, sync
from backlog.history.discovery import adopt_as_item, set_discovery
from backlog.history.sync import start_sync
from backlog.models import AgentAccount, AgentSession, Notice
from backlog.queries.usage import usage_of
from backlog.sessions.prompts import marker_line


@pytest.fixture
def sweep(jules, settings, clock, tick, monkeypatch):
    settings.WEBHOOK_URL = jules.url
    monkeypatch.setattr("backlog.notifications.outbox.wake", lambda *args: None)

    def run():
        clock(settings.IDLE_POLL_SECONDS)
        tick()

    return run


def row(remote):
    return AgentSession.objects.get(remote_id=remote.id)


def used():
    usage = usage_of(AgentAccount.load("jules"))
    return usage.slots_used, usage.daily_used


def told():
    return [notice.payload["title"] for notice in Notice.objects.order_by("pk")]


@pytest.mark.parametrize("synced_first", [False, True])
def test_the_first_scan_follows_recent_sessions_with_one_summary(jules, sweep, admin, synced_first):
    old = jules.add_session(created_at=timezone.now() - timedelta(days=2))
    for remote in (old, jules.add_session(), jules.add_session()):
        remote.ask("Which one?")
    jules.add_session().archived = True
    if synced_first:
        start_sync(actor=admin, agent="jules")
        sync.run_slice("jules")
    sweep()
    sweep()

    assert row(old).history
    assert used() == (2, 3)
    assert told() == ["2 Jules sessions are waiting on a person"]


def test_a_later_session_is_announced_once_and_holds_no_slot_when_dismissed(jules, sweep):
    sweep()
    jules.add_session(title="New").ask("Which one?")
    sweep()
    sweep()
    assert (told(), used()) == (["New"], (1, 1))
    AgentSession.objects.update(dismissed=True)
    assert used() == (0, 1)


def test_nothing_new_costs_one_call(jules, sweep):
    jules.max_page_size = 2
    for hours in range(1, 6):
        jules.add_session(created_at=timezone.now() - timedelta(hours=hours)).complete()
    sweep()
    jules.calls.clear()
    sweep()
    assert [call.name for call in jules.calls] == ["list_sessions"]
    assert used() == (0, 5)


def test_a_create_in_flight_is_recognised_by_its_marker(jules, item):
    ours = AgentSession.objects.create(
        account_id="jules", item=item, phase="sending", attempted_at=timezone.now()
    )
    remote = jules.add_session(f"Task\n\n{marker_line(ours.marker)}")
    discovery.scan("jules")
    assert list(AgentSession.objects.values_list("pk", "remote_id")) == [(ours.pk, remote.id)]


@pytest.mark.parametrize("age", [0, 3])
def test_a_finished_session_that_is_followed_up_there_reopens(jules, sweep, age):
    remote = jules.add_session(title="Again", created_at=timezone.now() - timedelta(days=age))
    remote.complete(pull_request=False)
    sweep()
    remote.ask("And now?")
    sweep()
    assert row(remote).waits_on_person
    assert told() == ["Again"]


def test_a_session_that_vanishes_becomes_history(jules, sweep):
    remote = jules.add_session()
    sweep()
    remote.vanish()
    for _ in range(4):
        sweep()
    assert (row(remote).phase, row(remote).history, used()[0]) == ("stopped", True, 0)


def test_with_discovery_off_nothing_is_polled_or_counted(jules, sweep, admin):
    jules.add_session()
    sweep()
    set_discovery(actor=admin, agent="jules", enabled=False)
    jules.calls.clear()
    sweep()
    assert (jules.count(), used()) == (0, (0, 0))

    set_discovery(actor=admin, agent="jules", enabled=True)
    sweep()
    assert used() == (1, 1)


def test_a_session_made_into_an_item_moves_it(jules, sweep, member, client):
    remote = jules.add_session("Fix <b>it</b>", "acme/shop")
    sweep()
    client.force_login(member.user)
    assert "Fix &lt;b&gt;it" in client.get("/sessions/?active=True&repo=ACME/shop").text
    assert "No session matches" in client.get("/sessions/?origin=here").text

    client.post(f"/sessions/{row(remote).pk}/adopt/")
    item = row(remote).item
    assert (item.status, str(item.repository)) == ("in_progress", "acme/shop")
    assert adopt_as_item(actor=member, session_id=row(remote).pk) == item
    remote.complete()
    sweep()
    assert row(remote).item.status == "review"


def test_a_scan_costs_no_query_for_each_session_of_ours(dispatch, make_item):
    def queries_after_another_dispatch():
        dispatch(make_item())
        with CaptureQueriesContext(connection) as queries:
            discovery.scan("jules")
        return len(queries)

    _, with_two, with_three = (queries_after_another_dispatch() for _ in range(3))

    assert with_two == with_three
