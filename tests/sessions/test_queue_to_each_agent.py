"""The queue's own cases, for the agents that refuse, deduplicate and pace unlike Jules."""

import pytest

from backlog.admin.agents import set_caps
from backlog.items.edit import update_item
from backlog.models import AgentSession
from backlog.sessions.queue import queue_items
from backlog.simulator.faults import Drop, Status
from tests.looks import standing, wait_of

pytestmark = pytest.mark.parametrize("agent", ["copilot", "cursor"])


@pytest.fixture
def server(agent, copilot, rationed_cursor):
    return {"copilot": copilot, "cursor": rationed_cursor}[agent]


@pytest.fixture
def line(server, agent, admin, consent, make_item, clock):
    """Queue so many items, with room for one at a time unless told otherwise."""

    def queue(count, *, slots=1):
        set_caps(actor=admin, agent=agent, concurrent=slots)
        ids = [make_item(f"Item {n}").pk for n in range(count)]
        return queue_items(actor=admin, item_ids=ids, agent=agent).sessions

    return queue


@pytest.fixture
def minutes(clock, tick):
    def let_pass(count):
        for _ in range(count):
            clock(60)
            tick()

    return let_pass


def started(server):
    return [task.prompt.partition("\n")[0] for task in server.sessions]


def test_a_blocked_item_starts_once_its_blocker_is_merged(line, server, github, admin, minutes):
    first, blocked, third = line(3)
    update_item(actor=admin, item_id=blocked.item_id, blocked_by=[first.item_id])
    server.sessions[0].complete()
    minutes(2)
    assert started(server) == ["Item 0", "Item 2"]

    server.sessions[1].fail()
    github.pulls[0].merge()
    minutes(2)

    assert started(server) == ["Item 0", "Item 2", "Item 1"]
    assert [standing(first), standing(third)] == [("merged", "done"), ("failed", "ready")]


def test_a_lost_answer_starts_nothing_twice(line, server, minutes):
    server.inject(Drop(), on="create", times=None, after=True)
    line(3, slots=3)
    minutes(4)

    assert started(server) == ["Item 0", "Item 1", "Item 2"]
    ids = AgentSession.objects.order_by("item").values_list("remote_id", flat=True)
    assert list(ids) == [task.id for task in server.sessions]


def test_an_outage_costs_the_queue_no_item(line, server, minutes):
    first, second = line(2)
    server.sessions[0].complete()
    server.inject(Status(429, retry_after=90), on="create")
    minutes(2)
    assert (standing(second), wait_of(second.item).reason) == (("waiting", "ready"), "backoff")

    server.stop()
    minutes(2)
    assert standing(second) == ("waiting", "ready")

    server.start()
    minutes(3)
    assert started(server) == ["Item 0", "Item 1"]
    assert standing(first) == ("needs_review", "review")


def test_a_lapsed_plan_rests_the_queue_before_it_fails_every_item(line, server, minutes):
    server.paid_plan = False
    sessions = line(6)
    assert [standing(each)[0] for each in sessions] == ["failed"] * 3 + ["waiting"] * 3

    server.paid_plan = True
    minutes(1)
    assert started(server) == ["Item 3"]


def test_a_long_queue_stays_within_the_rate_limit(line, server, tick):
    line(15, slots=15)
    tick(16)

    assert started(server) == [f"Item {n}" for n in range(15)]
    assert 429 not in [call.status for call in server.calls]
