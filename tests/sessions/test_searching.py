"""What the search for a lost create costs, and that other work does not wait for it."""

from collections import Counter

import pytest

from backlog import tasks
from backlog.connections.agents import _client
from backlog.core.workers import lease
from backlog.history import discovery
from backlog.models import AgentAccount, AgentSession, Origin, SeenTask
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Drop
from tests.looks import fresh


@pytest.fixture
def send(member, consent, make_item, clock):
    def dispatch():
        AgentAccount.objects.update(max_concurrent=30, max_daily=30, discovers=False)
        return dispatch_item(actor=member, item_id=make_item().pk, branch="trunk")

    return dispatch


@pytest.fixture
def lose(send):
    def dispatch(simulator, count=1, *, among=0):
        for _ in range(among):
            simulator.add_session("Someone else's").work()
        simulator.inject(Drop(), on="create", times=count)
        return [send() for _ in range(count)]

    return dispatch


def reads(copilot):
    paths = (call.path for call in copilot.calls if call.name == "get_session")
    return Counter(path.rpartition("/")[2] for path in paths)


def test_each_other_task_is_read_once_however_often_the_board_restarts(copilot, send, lose, tick):
    send()  # The board knows its own task's prompt, so it is not read.
    lost = lose(copilot, 3, among=50)
    for _ in range(20):
        _client.cache_clear()
        tick()
    assert reads(copilot) == {task.id: 1 for task in copilot.sessions[1:]}
    assert [(fresh(each).phase, fresh(each).poll.problem) for each in lost] == [("sending", "")] * 3


def test_a_task_that_one_search_passed_over_is_found_by_its_own(copilot, lose, tick):
    first, second = lose(copilot, 2)
    late = copilot.add_session(second.prompt)
    tick(2)
    assert (fresh(first).remote_id, fresh(second).remote_id) == ("", late.id)
    assert SeenTask.objects.get().markers == str(second.marker)


def test_discovery_reads_a_ruled_out_task_only_to_copy_it(copilot, lose):
    lose(copilot, among=2)
    copilot.calls.clear()
    AgentAccount.objects.update(discovers=True)
    discovery.scan("copilot")
    assert reads(copilot) == {task.id: 1 for task in copilot.sessions}
    assert AgentSession.objects.filter(origin=Origin.ELSEWHERE).count() == 2


def test_one_search_runs_at_a_time(copilot, lose, tick):
    with lease("search:copilot"):
        lose(copilot, among=1)
        tick()
        assert not reads(copilot)
    tick()
    assert reads(copilot).total() == 1


def test_a_stopped_session_is_looked_for_ever_more_rarely(copilot, lose, member, tick, clock):
    [lost] = lose(copilot, among=3)
    stop_session(actor=member, session_id=lost.pk)
    copilot.calls.clear()
    clock(10 * 3600)
    for _ in range(13):
        tick()
        clock(600)
    assert [call.name for call in copilot.calls] == ["list_sessions"] * 2


def test_what_was_seen_is_forgotten_after_a_month(copilot, lose, clock):
    lose(copilot, among=1)
    for days, kept in [(29, 1), (2, 0)]:
        clock(days * 24 * 3600)
        tasks.remove_expired()
        assert SeenTask.objects.count() == kept


@pytest.mark.parametrize(
    ("agent", "lost", "others", "round_ticks"),
    [
        *[("copilot", 3, 50, 1), ("copilot", 10, 50, 1), ("jules", 3, 50, 1)],
        pytest.param("rationed_cursor", 3, 0, 2, marks=pytest.mark.slow),
    ],
)
def test_searching_delays_an_ending_or_a_send_by_one_round_at_most(
    request, send, lose, tick, clock, agent, lost, others, round_ticks
):
    simulator = request.getfixturevalue(agent)

    def ticks_until(condition):
        return next(count for count in range(60) if condition() or tick())

    def ticks_to_end(session):
        next(each for each in simulator.sessions if each.id == session.remote_id).fail()
        return ticks_until(lambda: fresh(session).phase == "failed")

    def ticks_to_send():
        session = send()
        return ticks_until(lambda: fresh(session).attempted_at)

    first, second = send(), send()
    clock(60)
    for _ in range(lost):  # The sends themselves cost as much when they are answered.
        send()
    usual = ticks_to_end(first)
    clock(60)
    lose(simulator, lost, among=others)
    assert ticks_to_end(second) <= usual + round_ticks
    assert ticks_to_send() <= round_ticks
