"""An agent that cannot take work must not cost the queue its items."""

from datetime import timedelta

import pytest
from django.utils import timezone

from backlog.models import AgentAccount, AgentSession
from backlog.queries.queue import load_queue
from backlog.queries.usage import usage_of
from backlog.sessions.queue import set_paused
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Status
from tests.looks import fresh, standing, wait_of


@pytest.fixture
def line(queue, member, make_item, clock):
    """Five waiting sessions, which the next tick starts on."""
    set_paused(actor=member, paused=True)
    sessions = queue(*[make_item(f"Item {n}") for n in range(5)])
    set_paused(actor=member, paused=False)
    return sessions


def phases():
    return list(AgentSession.objects.order_by("item").values_list("phase", flat=True))


def test_a_capacity_refusal_backs_off_for_longer_each_time(line, jules, tick, clock):
    jules.concurrent_limit = 0
    tick(3)

    assert (standing(line[0]), jules.count("create")) == (("waiting", "ready"), 1)
    wait = wait_of(line[4].item)
    assert (wait.reason, "at once or per day" in wait.text) == ("backoff", True)
    assert [account.pk for account in load_queue().backoffs] == ["jules"]

    clock(60)
    tick()
    assert jules.count("create") == 2
    assert wait_of(line[0].item).starts_at - timezone.now() > timedelta(seconds=110)

    jules.concurrent_limit = None
    clock(120)
    tick()
    assert phases() == ["queued"] * 3 + ["waiting"] * 2
    assert jules.sessions[0].prompt.count("Backlog Dispatcher reference") == 1
    assert (usage_of(AgentAccount.load("jules")).daily_used, load_queue().backoffs) == (3, [])


def test_a_refused_task_that_started_after_all_is_not_sent_again(line, jules, tick, clock):
    jules.inject(Status(400, status="FAILED_PRECONDITION"), on="create")
    tick()
    late = jules.add_session(prompt=fresh(line[0]).prompt, repo="acme/shop")
    jules.inject(Status(503), on="list_sessions", times=None)
    clock(600)
    tick()
    assert (jules.count("create"), wait_of(line[1].item).reason) == (1, "backoff")

    jules.heal()
    clock(60)
    tick()

    assert fresh(line[0]).remote_id == late.id
    assert [remote.title for remote in jules.sessions[1:]] == ["Item 1", "Item 2"]


def test_cancelling_a_refused_task_still_stops_it_if_it_turns_up(line, member, jules, tick):
    jules.inject(Status(400, status="FAILED_PRECONDITION"), on="create")
    tick()
    stop_session(actor=member, session_id=line[0].pk)
    late = jules.add_session(prompt=fresh(line[0]).prompt, repo="acme/shop")
    tick(2)

    assert (standing(line[0]), late.archived) == (("stopped", "ready"), True)


def test_the_queue_gives_up_on_a_task_after_a_day_of_refusals(line, jules, tick, clock):
    jules.concurrent_limit = 0
    tick()
    clock(24 * 3600)
    tick()

    assert phases() == ["failed"] + ["waiting"] * 4
    assert "gave up after a day" in fresh(line[0]).note


def test_a_rejected_key_keeps_every_item_waiting(line, jules, tick, clock):
    key, jules.key = jules.key, "another-key"
    tick(3)
    assert (phases(), jules.count("create")) == (["waiting"] * 5, 0)
    assert "rejected" in wait_of(line[0].item).text

    jules.key = key
    clock(60)
    tick(2)
    assert phases()[:3] == ["queued"] * 3


def test_an_unreachable_agent_keeps_every_item_waiting(line, jules, tick, clock):
    jules.stop()
    for _ in range(3):
        clock(3600)
        tick()
    assert phases() == ["waiting"] * 5

    jules.start()
    clock(3600)
    tick()
    assert len(jules.sessions) == 3


def test_a_rate_limit_is_waited_out(line, jules, tick, clock):
    jules.inject(Status(429, retry_after=300), on="create", times=None)
    tick()
    assert (phases(), wait_of(line[0].item).reason) == (["waiting"] * 5, "backoff")

    jules.heal()
    clock(300)
    tick()
    assert len(jules.sessions) == 3


def test_one_bad_task_fails_alone(line, jules, tick):
    jules.inject(Status(400), on="create")
    tick()

    assert phases() == ["failed", "queued", "queued", "queued", "waiting"]


def test_a_run_of_refusals_rests_the_queue(line, jules, tick):
    jules.inject(Status(400), on="create", times=None)
    tick(2)

    assert phases() == ["failed"] * 3 + ["waiting"] * 2


def test_an_unanswered_create_is_not_repeated_and_rests_the_queue(line, jules, tick):
    jules.inject(Status(500), on="create", times=None)
    tick(2)

    assert (phases(), jules.count("create")) == (["sending"] + ["waiting"] * 4, 1)


def test_a_plain_capacity_refusal_uses_no_quota(queue, cursor, make_item, tick, clock):
    cursor.concurrent_limit = 0
    [session] = queue(make_item(branch="trunk"), agent="cursor")
    assert (standing(session), fresh(session).counted_at) == (("waiting", "ready"), None)

    cursor.concurrent_limit = None
    clock(60)
    tick()
    assert fresh(session).remote_id
