"""The engine and Cursor together, at Cursor's real rate limit."""

from datetime import timedelta

import pytest
from django.utils import timezone

from backlog.connections.sources import refresh_sources
from backlog.core.refusals import AgentRefused
from backlog.history import sync
from backlog.history.sync import start_sync
from backlog.models import AgentAccount, AgentSession
from backlog.queries.usage import usage_of
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.queue import queue_items
from backlog.sessions.steer import send_message
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Drop, Status
from backlog.states import Phase
from tests.conftest import REPO
from tests.looks import fresh, standing


@pytest.fixture
def sim(rationed_cursor, clock):
    AgentAccount.objects.filter(pk="cursor").update(max_concurrent=50, max_daily=50)
    return rationed_cursor


@pytest.fixture
def send(sim, member, consent, make_item, monkeypatch):
    # A send that has to wait for budget goes out on a later tick, not while we wait.
    monkeypatch.setattr("backlog.sessions.dispatch.REFUSAL_WAIT_SECONDS", 0)

    def send():
        return dispatch_item(actor=member, item_id=make_item().pk, agent="cursor", branch="trunk")

    return send


@pytest.fixture
def wait_for(tick):
    def wait(session, phase, *, ticks=6):
        for _ in range(ticks):
            tick()
            session.refresh_from_db()
            if session.phase == phase:
                break
        assert session.phase == phase

    return wait


def was_never_throttled(sim):
    return 429 not in {call.status for call in sim.calls}


def test_a_follow_up_that_ends_between_polls_is_a_new_ending(sim, send, wait_for, member):
    session, remote = send(), sim.sessions[0]
    remote.work("Fixed")
    wait_for(session, Phase.RUNNING)
    remote.complete()
    wait_for(session, Phase.NEEDS_REVIEW)
    assert session.pull_request_url == remote.pull_request_url

    send_message(actor=member, session_id=session.pk, message="Add a test")
    remote.work("Added a test")
    remote.complete()
    wait_for(session, Phase.NEEDS_REVIEW, ticks=8)
    titles = session.activities.exclude(title="").values_list("title", flat=True)
    assert list(titles) == ["Fixed", "Added a test"]
    assert session.note == ""
    assert was_never_throttled(sim)


def test_a_pull_request_that_cursor_does_not_name_is_found(github, sim, send, wait_for):
    session = send()
    sim.sessions[0].complete(reported=False)
    wait_for(session, Phase.NEEDS_REVIEW)
    assert session.pull_request_url == github.pulls[0].url


def test_a_question_is_in_the_inbox_until_a_reply_starts_a_run(
    sim, send, wait_for, tick, clock, member, client
):
    session, remote = send(), sim.sessions[0]
    remote.ask("Euros or pounds?")
    wait_for(session, Phase.NEEDS_REPLY)
    client.force_login(member.user)
    assert "Euros or pounds?" in client.get("/inbox/").text
    clock(3 * 86_400)
    tick(3)
    assert standing(session) == ("needs_reply", "in_progress")

    client.post(f"/sessions/{session.pk}/message/", {"message": "Euros"})
    assert (remote.messages, fresh(session).phase) == (["Euros"], Phase.RUNNING)
    remote.ask("Half up?")
    wait_for(session, Phase.NEEDS_REPLY)
    stop_session(actor=member, session_id=session.pk)
    tick(6)
    assert standing(session) == ("stopped", "ready")
    assert "may go on" not in fresh(session).note
    assert was_never_throttled(sim)


def test_an_offer_beside_an_unnamed_pull_request_needs_no_reply(github, sim, send, wait_for):
    session = send()
    sim.sessions[0].complete(reported=False, summary="Shall I add more tests?")
    wait_for(session, Phase.NEEDS_REVIEW)
    assert not session.events.filter(phase=Phase.NEEDS_REPLY).exists()


def test_a_question_after_a_push_waits_a_while_for_a_pull_request(sim, send, wait_for, tick, clock):
    session, remote = send(), sim.sessions[0]
    remote.complete(pull_request=False, summary="Shall I go on?")
    tick(3)
    assert fresh(session).phase == Phase.RUNNING
    clock(120)
    wait_for(session, Phase.NEEDS_REPLY)
    remote.pull_request_url = f"https://github.com/{REPO}/pull/1"
    clock(120)
    wait_for(session, Phase.NEEDS_REVIEW, ticks=10)


def test_a_question_from_elsewhere_holds_no_slot_and_lapses(sim, tick, clock, wait_for):
    sim.add_session(repo=REPO).ask("Which one?")
    tick(3)
    session = AgentSession.objects.get()
    assert (session.phase, usage_of(session.account).slots_used) == (Phase.NEEDS_REPLY, 0)
    clock(86_400)
    wait_for(session, Phase.DONE, ticks=20)


def test_a_message_that_cannot_steer_changes_nothing(sim, send, wait_for, member):
    sim.steering, session = False, send()
    wait_for(session, Phase.RUNNING)
    with pytest.raises(AgentRefused, match="cannot steer"):
        send_message(actor=member, session_id=session.pk, message="Mind the tax")
    assert standing(session) == ("running", "in_progress")
    assert (sim.sessions[0].messages, fresh(session).account.rejected_at) == ([], None)


def test_queued_items_wait_out_the_limit_on_agents(sim, member, consent, make_item, tick, clock):
    sim.concurrent_limit = 1
    items = [make_item(branch="trunk").pk for _ in range(3)]
    sessions = queue_items(actor=member, item_ids=items, agent="cursor").sessions
    tick(6)
    assert [fresh(each).phase for each in sessions] == ["running", "waiting", "waiting"]
    sim.sessions[0].complete()
    clock(600)
    tick(3)
    assert len(sim.sessions) == 2


def test_an_ending_is_seen_though_the_list_stays_active(sim, send, wait_for):
    session, remote = send(), sim.sessions[0]
    remote.overrides = {"status": "ACTIVE"}
    remote.fail()
    wait_for(session, Phase.FAILED, ticks=30)
    assert "gave no cause" in session.note


def test_a_create_with_no_answer_starts_one_task(sim, send, wait_for):
    sim.inject(Drop(), on="create", after=True)
    session = send()
    wait_for(session, Phase.RUNNING)
    assert [remote.id for remote in sim.sessions] == [session.remote_id]


def test_a_throttled_repository_list_holds_nothing_else_back(sim, send, admin):
    sim.inject(Status(429, retry_after=1800), on="list_sources", times=None)
    with pytest.raises(AgentRefused, match="once a minute"):
        refresh_sources(actor=admin, agent="cursor")
    send()
    assert AgentAccount.load("cursor").backoff_until is None
    assert len(sim.sessions) == 1


def test_a_busy_board_keeps_within_the_limit_and_starves_nothing(sim, send, tick, member):
    def watch(*, ticks):
        for _ in range(ticks):
            AgentSession.objects.update(viewed_at=timezone.now())
            tick()

    sessions = [send() for _ in range(8)]
    watch(ticks=3)
    assert len(sim.sessions) == 8

    for remote in sim.sessions:
        remote.work()
    for remote in sim.sessions[:2]:
        remote.complete()
    watch(ticks=6)
    send()
    stop_session(actor=member, session_id=sessions[2].pk)
    assert sim.sessions[2].state == "CANCELLED"
    watch(ticks=3)
    assert len(sim.sessions) == 9

    watch(ticks=40)
    assert AgentSession.objects.filter(phase=Phase.NEEDS_REVIEW).count() == 2
    assert all(session.activities.exists() for session in sessions)
    assert was_never_throttled(sim)


def test_fast_ticks_and_more_sessions_make_polling_no_dearer(sim, send, tick, settings):
    for _ in range(5):
        send()
    tick(6)
    sim.calls.clear()
    settings.POLL_SECONDS = 2
    tick(15)
    assert 2 <= sim.count("list_sessions") <= 4
    assert sim.count("get_session") == 0
    assert AgentSession.objects.filter(phase=Phase.RUNNING).count() == 5


def test_sessions_from_elsewhere_are_found_and_history_is_copied(sim, send, tick, admin):
    old = sim.add_session(repo=REPO, created_at=timezone.now() - timedelta(days=9))
    old.fail("Out of disk")
    working = sim.add_session(repo=REPO)
    send()
    start_sync(actor=admin, agent="cursor")
    tick(40)
    found = {s.remote_id: (s.phase, s.history, s.note) for s in AgentSession.objects.all()}
    assert found[old.id] == (Phase.FAILED, True, "Out of disk")
    assert found[working.id] == (Phase.RUNNING, False, "")
    assert not sync.is_copying("cursor")
    assert was_never_throttled(sim)
