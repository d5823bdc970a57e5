import pytest
from django.db import connection

from backlog.core.workers import lease
from backlog.models import Activity, AgentAccount, AgentSession, Lease, Patch
from backlog.sessions.poll import note_viewing
from backlog.simulator.faults import Status
from tests.looks import fresh


@pytest.fixture
def open_sessions(jules, make_item):
    def make(count):
        return [
            AgentSession.objects.create(
                account_id="jules",
                item=make_item(status="in_progress"),
                phase="running",
                remote_id=jules.add_session(prompt="Task", repo="acme/shop").id,
                remote_state="IN_PROGRESS",
            )
            for _ in range(count)
        ]

    return make


@pytest.fixture
def settle(jules, tick):
    def run():
        AgentSession.objects.update(url="https://jules.google.com/session/1")
        tick()
        jules.calls.clear()

    return run


def test_60_quiet_sessions_cost_under_30_calls_a_minute(open_sessions, settle, jules, tick):
    open_sessions(60)
    settle()
    tick(12)

    assert len(jules.calls) <= 30
    assert jules.count("get_session") == 0
    assert jules.count("list_activities") == 6


def test_a_quiet_round_does_not_grow_with_each_session(
    open_sessions, settle, jules, tick, django_assert_max_num_queries
):
    open_sessions(600)
    settle()

    with django_assert_max_num_queries(60):
        tick()

    assert len(jules.calls) <= 10


def test_a_change_is_stored_in_the_round_that_sees_it(open_sessions, jules, tick):
    sessions = open_sessions(5)
    jules.sessions[2].ask("Which currency?")
    tick()

    assert fresh(sessions[2]).phase == "needs_reply"
    assert sessions[2].activities.get().text == "Which currency?"


@pytest.mark.parametrize("trouble", ["mask refused", "list broken"])
def test_direct_reads_stand_in_for_the_list(open_sessions, jules, tick, trouble):
    sessions = open_sessions(3)
    if trouble == "mask refused":
        jules.refuse_masks = True
    else:
        jules.inject(Status(500), on="list_sessions", times=None)
    jules.sessions[0].complete()
    tick()

    assert [fresh(s).phase for s in sessions] == ["needs_review", "running", "running"]
    assert not AgentSession.objects.exclude(failing_since=None).exists()


def test_a_429_stops_every_call_until_its_wait_is_over(open_sessions, settle, jules, tick):
    open_sessions(3)
    settle()
    jules.inject(Status(429, retry_after=28))
    tick(6)
    assert len(jules.calls) == 1
    tick()
    assert len(jules.calls) > 1


def test_a_watched_session_has_its_activities_read_each_round(open_sessions, settle, jules, tick):
    *_, watched = open_sessions(10)
    settle()
    for step in ("One", "Two"):
        jules.sessions[-1].work(step, patch=f"{step}\n")
        note_viewing(session_id=watched.pk)
        tick()
        assert watched.activities.last().title == step

    assert Activity.objects.count() == 2
    assert Patch.objects.get().diff == "Two\n"


def test_a_switched_off_agent_is_still_polled(session, remote, tick):
    AgentAccount.objects.update(enabled=False)
    remote.complete()
    tick()
    assert fresh(session).phase == "needs_review"


def test_no_call_is_made_inside_a_transaction(transactional_db, dispatch, item, jules, tick):
    in_transaction = []

    def watch(execute, sql, params, many, context):
        if sql.startswith("UPDATE") and "budget_spent_until" in sql:  # Precedes every request.
            in_transaction.append(connection.in_atomic_block)
        return execute(sql, params, many, context)

    with connection.execute_wrapper(watch):
        dispatch(item)
        jules.sessions[0].complete()
        tick()

    assert set(in_transaction) == {False}


def test_a_lease_keeps_others_out_until_its_holder_has_been_dead_a_while(db, clock):
    with lease("work") as first, lease("work") as second:
        assert (first, second) == (True, False)
        clock(16)
        with lease("work") as third:
            assert third
    assert not Lease.objects.exists()
