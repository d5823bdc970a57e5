"""A stop, message or approval is a row first, and ends up delivered or given up on aloud."""

import pytest

from backlog.agents.jules.agent import JulesAgent
from backlog.core.refusals import AgentRefused
from backlog.models import AgentRequest
from backlog.queries.inbox import inbox_entries
from backlog.sessions.actions import actions_for
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.steer import approve_plan, send_message
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Drop, Status
from tests.looks import fresh, standing
from tests.mcp.harness import assistant_of, mcp_url

__all__ = ["assistant_of", "mcp_url"]


class Crash(BaseException):
    pass


def crash(*_):
    raise Crash


def inbox():
    return [entry.kind for entry in inbox_entries()]


@pytest.fixture
def stop(member, session, remote, tick):
    remote.work()
    tick()
    return lambda: stop_session(actor=member, session_id=session.pk)


def test_a_stop_that_fails_once_is_sent_again(stop, session, remote, jules, tick):
    jules.inject(Status(503), on="archive")

    assert "could not be told" in stop().note
    assert (remote.archived, inbox()) == (False, ["alive"])

    tick()
    assert (remote.archived, inbox()) == (True, [])
    assert "was told to stop" in fresh(session).note


def test_a_second_stop_tries_again_at_once(stop, session, remote, jules):
    jules.inject(Status(503), on="archive")
    assert actions_for(stop()).stop
    assert not actions_for(stop()).stop
    assert (remote.archived, jules.count("archive")) == (True, 2)


def test_a_stop_is_given_up_on_aloud_after_a_day(stop, session, jules, tick, clock):
    jules.inject(Status(503), on="archive", times=None)
    stop()
    tick(5)
    assert session.events.filter(text__contains="could not be told").count() == 1

    clock(86_400)
    tick()
    calls = jules.count("archive")
    tick(20)
    assert jules.count("archive") == calls
    assert ("given up" in fresh(session).note, inbox()) == (True, ["alive"])


def test_a_task_that_ends_by_itself_needs_no_stop(stop, remote, jules, tick):
    jules.inject(Status(503), on="archive", times=None)
    stop()
    remote.fail()
    tick(14)
    assert (AgentRequest.objects.owed().count(), inbox()) == (0, [])


@pytest.mark.parametrize(("age", "calls"), [(0, 2), (60, 1)])
def test_only_a_task_too_new_to_be_found_is_stopped_again(stop, jules, tick, clock, age, calls):
    clock(age)
    jules.inject(Status(404), on="archive")
    stop()
    tick(2)
    assert (jules.count("archive"), inbox()) == (calls, [])


def test_a_follow_up_cancels_the_stop_that_was_owed(stop, session, remote, member, jules, tick):
    jules.inject(Status(503), on="archive")
    stop()
    send_message(actor=member, session_id=session.pk, message="Carry on after all")
    tick(3)
    assert (remote.archived, standing(session)) == (False, ("running", "in_progress"))


def test_a_crash_before_the_call_leaves_the_stop_owed(stop, remote, tick, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(JulesAgent, "stop", crash)
        with pytest.raises(Crash):
            stop()
    tick()
    assert remote.archived


def test_an_assistant_is_warned_of_a_task_that_is_still_alive(
    assistant_of, stop, item, member, jules
):
    jules.inject(Status(503), on="archive", times=None)
    stop()
    [warning] = assistant_of(member).call("dispatch_item", item_id=item.pk)["warnings"]
    assert "is still working" in warning


def test_a_task_that_cannot_be_stopped_is_in_the_inbox_until_it_ends(
    copilot, consent, member, item, tick
):
    session = dispatch_item(actor=member, item_id=item.pk)
    stopped = stop_session(actor=member, session_id=session.pk)
    assert (inbox(), actions_for(stopped).stop) == (["alive"], False)

    copilot.sessions[0].fail()
    tick(14)
    assert inbox() == []


def test_an_approval_that_fails_goes_on_waiting(session, remote, member, jules, tick):
    remote.propose_plan()
    tick()
    jules.inject(Status(503), on="approve_plan")

    with pytest.raises(AgentRefused, match="may or may not"):
        approve_plan(actor=member, session_id=session.pk)

    assert (fresh(session).phase, inbox()) == ("needs_approval", ["plan"])
    assert approve_plan(actor=member, session_id=session.pk).phase == "running"
    assert remote.state == "IN_PROGRESS"


def test_an_approval_whose_answer_is_lost_is_found(session, remote, member, jules, tick):
    remote.propose_plan()
    tick()
    jules.state_lags = True
    jules.inject(Drop(), on="approve_plan", after=True)
    assert approve_plan(actor=member, session_id=session.pk).phase == "running"


def test_a_reply_that_fails_goes_on_waiting(session, remote, member, jules, tick):
    remote.ask("Which currency?")
    tick()
    jules.inject(Status(503), on="send_message")
    with pytest.raises(AgentRefused):
        send_message(actor=member, session_id=session.pk, message="Euros")
    assert fresh(session).phase == "needs_reply"

    send_message(actor=member, session_id=session.pk, message="Euros")
    assert remote.messages == ["Euros"]


def test_a_follow_up_in_doubt_says_so_and_soon_goes_back(session, remote, member, jules, tick):
    remote.complete()
    tick()
    jules.inject(Status(503), on="send_message")
    with pytest.raises(AgentRefused):
        send_message(actor=member, session_id=session.pk, message="Add a test")
    assert "finding out" in fresh(session).note

    tick(4)
    assert (standing(session), remote.messages) == (("needs_review", "review"), [])
    assert "send it again" in session.events.last().text


@pytest.mark.parametrize(("arrives", "phase"), [(True, "running"), (False, "needs_reply")])
def test_a_crash_during_a_reply_is_resolved_from_the_log(
    session, remote, member, tick, monkeypatch, arrives, phase
):
    remote.ask("Which currency?")
    tick()
    send = JulesAgent.send_message
    monkeypatch.setattr(JulesAgent, "send_message", lambda *a: crash(arrives and send(*a)))
    with pytest.raises(Crash):
        send_message(actor=member, session_id=session.pk, message="Euros")

    tick()
    assert (fresh(session).phase, remote.messages) == (phase, ["Euros"] * arrives)
    assert not AgentRequest.objects.owed()


def test_nobody_is_told_to_repeat_a_message_that_could_not_be_looked_for(session, member, jules):
    jules.inject(Drop(), on="send_message", after=True)
    jules.inject(Status(503), on="list_activities", times=None)
    with pytest.raises(AgentRefused, match="cannot tell"):
        send_message(actor=member, session_id=session.pk, message="Euros")


def test_a_stop_is_owed_for_as_long_as_its_runner_is_silent(
    runner, live_runners, member, item, tick
):
    session = dispatch_item(actor=member, item_id=item.pk, agent="claude")
    tick()
    live_runners.clear()
    tick(12)
    stop_session(actor=member, session_id=session.pk)
    tick(14)
    assert inbox() == ["alive"]

    live_runners.append(runner)
    tick(14)
    assert (inbox(), runner.sessions[0].state) == ([], "stopped")


@pytest.mark.parametrize("fault", [Status(400), Status(503)], ids=["refused", "in doubt"])
def test_a_stopped_task_is_stopped_again_if_its_follow_up_does_not_arrive(
    stop, session, remote, member, jules, tick, fault
):
    stop()
    jules.inject(fault, on="send_message")
    with pytest.raises(AgentRefused):
        send_message(actor=member, session_id=session.pk, message="Carry on.")
    tick(5)

    assert jules.count("unarchive") == 1
    assert (standing(session), remote.archived, inbox()) == (("stopped", "ready"), True, [])


def test_a_stopped_task_is_stopped_again_if_it_does_not_resume(
    stop, session, remote, member, jules, tick, clock, settings
):
    stop()
    jules.state_lags = True
    send_message(actor=member, session_id=session.pk, message="Carry on.")
    clock(settings.UNCONFIRMED_SECONDS)
    tick(2)

    assert (standing(session), remote.archived) == (("stopped", "ready"), True)
    assert "did not resume" in fresh(session).note
