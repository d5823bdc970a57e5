import pytest

from backlog.agents.jules.agent import JulesAgent
from backlog.core.refusals import (
    AgentRefused,
    CapReached,
    Conflict,
    ConsentRequired,
    Forbidden,
    Invalid,
)
from backlog.items.move import move_item, send_back
from backlog.models import AgentAccount, BacklogItem, EgressConsent
from backlog.sessions.archive import archive_session, delete_session, unarchive_session
from backlog.sessions.draft import draft_dispatch
from backlog.sessions.steer import approve_plan, send_message
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Drop, Status
from tests.looks import fresh, standing


@pytest.fixture
def say(member, session):
    return lambda text="Use euros": send_message(actor=member, session_id=session.pk, message=text)


@pytest.fixture
def asked(remote, tick):
    remote.ask("Which currency?")
    tick()


@pytest.fixture
def finished(remote, tick):
    remote.complete()
    tick()


def test_an_approval_is_sent_once_and_names_who_gave_it(
    session, remote, member, jules, tick, caplog
):
    remote.propose_plan()
    tick()

    assert approve_plan(actor=member, session_id=session.pk).phase == "running"
    with pytest.raises(Conflict):
        approve_plan(actor=member, session_id=session.pk)

    assert jules.count("approve_plan") == 1
    assert session.events.get(kind="approved").actor == "member"
    [line] = [r for r in caplog.records if "jules plan approved by member" in r.getMessage()]
    assert line.levelname == "WARNING"


def test_a_double_click_sends_one_message(asked, say, remote):
    say()
    say()
    assert remote.messages == ["Use euros"]


def test_a_lagging_state_does_not_bounce_the_badge(asked, say, session, jules, tick):
    jules.state_lags = True
    say()
    tick(5)
    assert fresh(session).phase == "running"


def test_a_new_question_is_noticed_though_the_state_never_changed(
    asked, say, session, remote, jules, tick, clock
):
    jules.state_lags = True
    say()
    clock(1)
    remote.ask("And the rounding?")
    tick()
    assert (fresh(session).phase, fresh(session).note) == ("needs_reply", "")


def test_a_session_that_does_not_resume_goes_back(asked, say, session, jules, tick, clock):
    jules.state_lags = True
    say()
    clock(600)
    tick()
    assert (fresh(session).phase, fresh(session).note) == ("needs_reply", "Jules did not resume.")


def test_a_message_that_crosses_an_ending_is_still_followed(say, session, remote, jules, tick):
    remote.work()
    tick()
    remote.complete()
    jules.state_lags = True
    say()
    tick(2)
    assert standing(session) == ("running", "in_progress")

    remote.complete()
    tick()
    assert standing(session) == ("needs_review", "review")


def test_an_ending_stands_if_the_message_that_crossed_it_is_ignored(
    say, session, remote, jules, tick, clock
):
    remote.fail("Out of memory.")
    jules.state_lags = True
    say()
    clock(600)
    tick(2)
    assert (fresh(session).phase, fresh(session).note) == ("failed", "Out of memory.")


def test_a_stop_that_overtakes_a_message_is_repeated(say, session, remote, member, monkeypatch):
    send = JulesAgent.send_message

    def overtaken(*arguments):
        stop_session(actor=member, session_id=session.pk)
        send(*arguments)

    monkeypatch.setattr(JulesAgent, "send_message", overtaken)
    say()
    assert (remote.state, standing(session)) == ("PAUSED", ("stopped", "ready"))


def test_a_follow_up_that_was_lost_can_be_sent_again(
    say, session, remote, member, jules, tick, clock
):
    stop_session(actor=member, session_id=session.pk)
    jules.inject(Drop(), on="unarchive")
    with pytest.raises(AgentRefused):
        say()
    clock(600)
    tick()
    assert standing(session) == ("stopped", "ready")

    say("Once more")
    assert (remote.archived, remote.messages) == (False, ["Once more"])


def test_an_approved_plan_that_stays_completed_fails(session, remote, member, jules, tick, clock):
    jules.approval_revives = False
    remote.expire_plan()
    tick()
    approve_plan(actor=member, session_id=session.pk)
    tick(2)
    assert fresh(session).phase == "running"

    clock(600)
    tick()
    assert standing(session) == ("failed", "ready")


def test_a_follow_up_reopens_and_comes_back_to_review(finished, say, session, remote, tick, clock):
    clock(2 * 86_400)
    say()
    tick()
    assert standing(session) == ("running", "in_progress")

    remote.complete()
    tick()
    assert standing(session) == ("needs_review", "review")


def test_a_follow_up_needs_a_slot(finished, say, dispatch, make_item):
    AgentAccount.objects.update(max_concurrent=1)
    dispatch(make_item())
    with pytest.raises(CapReached):
        say()


def test_a_follow_up_is_refused_beside_another_open_session(finished, say, member, item, dispatch):
    send_back(actor=member, item_id=item.pk, reason="Wrong rounding")
    assert draft_dispatch(actor=member, item_id=item.pk).feedback.endswith("Wrong rounding")
    dispatch(item)
    with pytest.raises(Conflict, match="another open session"):
        say()


def test_a_refused_follow_up_leaves_everything_as_it_was(finished, say, session, member, jules):
    move_item(actor=member, item_id=session.item_id, status="done")
    jules.inject(Status(400), on="send_message")

    with pytest.raises(AgentRefused, match="not delivered"):
        say()

    assert standing(session) == ("needs_review", "done")
    assert fresh(session).account.completed_count == 1


def test_a_refused_follow_up_does_not_undo_an_archived_item(finished, say, item, member, jules):
    for status in ("done", "archived"):
        move_item(actor=member, item_id=item.pk, status=status)
    before = list(BacklogItem.objects.values())
    jules.inject(Status(400), on="send_message")

    with pytest.raises(AgentRefused, match="not delivered"):
        say()

    assert list(BacklogItem.objects.values()) == before


def test_a_message_whose_answer_is_lost_is_found_in_the_log(asked, say, remote, jules, tick):
    jules.inject(Drop(), on="send_message", after=True)
    assert say().phase == "running"
    tick(2)
    assert remote.messages == ["Use euros"]


def test_a_follow_up_revives_a_stopped_session(say, session, remote, member, tick):
    stop_session(actor=member, session_id=session.pk)
    say()
    tick()
    assert (remote.archived, standing(session)) == (False, ("running", "in_progress"))


def test_steering_checks_consent_again(say, session, remote, member, jules, tick):
    remote.propose_plan()
    tick()
    EgressConsent.objects.all().delete()
    jules.calls.clear()

    with pytest.raises(ConsentRequired):
        say()
    for operation in (approve_plan, unarchive_session):
        with pytest.raises(ConsentRequired):
            operation(actor=member, session_id=session.pk)
    assert not jules.calls


def test_archiving_an_open_session_gives_the_item_back(session, remote, member):
    archive_session(actor=member, session_id=session.pk)
    assert (remote.archived, standing(session)) == (True, ("stopped", "ready"))

    unarchive_session(actor=member, session_id=session.pk)
    assert not remote.archived


def test_only_an_admin_who_confirms_can_delete(session, member, admin, jules):
    with pytest.raises(Forbidden):
        delete_session(actor=member, session_id=session.pk, confirm=True)
    with pytest.raises(Invalid):
        delete_session(actor=admin, session_id=session.pk, confirm=False)

    delete_session(actor=admin, session_id=session.pk, confirm=True)

    assert (jules.sessions, standing(session)) == ([], ("stopped", "ready"))
