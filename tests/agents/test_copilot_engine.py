"""Copilot's quirks, as they show on the board."""

import pytest

from backlog.core.refusals import AgentRefused
from backlog.models import AgentAccount, AgentSession, Origin
from backlog.queries.usage import usage_of
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.prompts import marker_in
from backlog.sessions.steer import send_message
from backlog.simulator.faults import Drop
from backlog.states import Phase, Status
from tests.conftest import REPO
from tests.looks import fresh, standing


@pytest.fixture
def dispatch(member, copilot, consent, clock):
    return lambda item: dispatch_item(actor=member, item_id=item.pk, agent="copilot")


@pytest.fixture
def remote(copilot, session):
    return copilot.sessions[-1]


def test_a_draft_shows_under_its_number_while_the_task_runs(copilot, session, remote, tick):
    copilot.add_issue(REPO, "It takes number 1")
    remote.open_draft()
    tick()
    assert fresh(session).pull_request_url == f"https://github.com/{REPO}/pull/2"
    assert fresh(session).phase == Phase.RUNNING

    remote.complete()
    tick()
    assert fresh(session).phase == Phase.NEEDS_REVIEW
    assert fresh(session).pull_request_title == remote.title


@pytest.mark.parametrize("stored", [{}, {"phase": Phase.PAUSED, "remote_state": "idle"}])
def test_an_idle_task_has_finished(session, remote, tick, stored):
    remote.open_draft()
    tick()
    session.update(**stored)
    remote.go_idle()
    tick()
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    assert usage_of(session.account).slots_used == 0


def test_a_task_from_elsewhere_counts_once_it_has_a_branch(copilot, tick, clock):
    def used():
        clock(60)
        tick()
        usage = usage_of(AgentAccount.load("copilot"))
        return AgentSession.objects.open().count(), usage.slots_used, usage.daily_used

    _chat, task = copilot.add_session(), copilot.add_session()
    assert used() == (2, 0, 0)
    task.work()
    assert used() == (2, 1, 1)


def test_a_long_prompt_is_sent_whole_and_found_though_its_end_is_cut(
    copilot, dispatch, make_item, tick
):
    copilot.inject(Drop(), on="create", after=True)
    session = dispatch(make_item(description="word " * 9000))
    [sent] = [call.body["prompt"] for call in copilot.calls if call.name == "create"]
    [remote] = copilot.sessions
    assert sent.endswith(session.prompt)
    assert len(remote.prompt) < len(session.prompt)
    assert marker_in(remote.prompt) == session.marker

    AgentAccount.objects.update(discovers=False)
    remote.work()
    tick(2)
    assert fresh(session).remote_id == remote.id


def test_a_failure_gives_githubs_reason(session, remote, tick):
    remote.fail("The runner has no disk space.")
    tick()
    assert standing(session) == (Phase.FAILED, Status.READY)
    assert fresh(session).note == "The runner has no disk space."


def test_a_round_costs_one_request_however_many_tasks_run(copilot, dispatch, make_item, tick):
    AgentAccount.objects.update(max_concurrent=10, discovers=False)
    for number in range(5):
        dispatch(make_item(f"Item {number}"))
        copilot.sessions[-1].open_draft()
    tick(3)
    assert AgentSession.objects.exclude(pull_request_url="").count() == 5

    copilot.calls.clear()
    tick(3)
    polls = [(c.name, c.status) for c in copilot.calls if c.path.startswith("/agents")]
    assert (polls, copilot.count("list_pulls")) == ([("list_sessions", 304)] * 3, 0)


@pytest.mark.parametrize("queued_for", [30, 1200])
def test_a_lost_answer_is_told_from_a_foreign_task(
    copilot, dispatch, item, tick, clock, queued_for
):
    copilot.session_delay = queued_for
    foreign = copilot.add_session()
    copilot.inject(Drop(), on="create", after=True)
    session = dispatch(item)
    clock(queued_for - 20)
    tick(2)
    assert fresh(session).phase == Phase.SENDING

    clock(400)
    tick(2)
    rows = AgentSession.objects.values_list("remote_id", "origin")
    assert dict(rows) == {foreign.id: Origin.ELSEWHERE, copilot.sessions[-1].id: Origin.HERE}
    assert (fresh(session).phase, copilot.count("create")) == (Phase.QUEUED, 1)


def test_no_paid_plan_fails_the_task_and_keeps_the_token(copilot, dispatch, item):
    copilot.paid_plan = False
    with pytest.raises(AgentRefused, match="paid plan"):
        dispatch(item)
    assert AgentAccount.load("copilot").rejected_at is None


def test_a_rate_limit_is_waited_out(copilot, session, remote, tick, clock):
    remote.work()
    copilot.quota.exhaust(120)
    tick(3)
    assert AgentAccount.load("copilot").rejected_at is None
    assert fresh(session).phase == Phase.QUEUED
    clock(120)
    tick()
    assert fresh(session).phase == Phase.RUNNING


def test_a_follow_up_is_a_new_task_on_the_same_pull_request(copilot, session, remote, member, tick):
    remote.complete()
    tick()
    successor = send_message(actor=member, session_id=session.pk, message="Fix the lint")
    copilot.sessions[-1].complete()
    tick()
    assert (len(copilot.sessions), copilot.pulls) == (2, [remote.pull])
    assert fresh(successor).phase == Phase.NEEDS_REVIEW
    assert fresh(successor).pull_request_url == remote.pull.url
