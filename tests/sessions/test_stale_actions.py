"""An action carries what its sender saw. If that has changed, nothing is sent."""

import pytest

from backlog.core.refusals import AgentRefused, Conflict
from backlog.items.edit import update_item
from backlog.items.move import move_item
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.steer import approve_plan, send_message
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Status
from tests.looks import fresh, standing
from tests.mcp.harness import assistant_of, mcp_url
from tests.pages import form_on

__all__ = ["assistant_of", "mcp_url"]

SENT, REFUSED = 204, 409


def composer(actor, session):
    return form_on(actor, f"/sessions/{session.pk}/", f"/sessions/{session.pk}/message/")


def approval(actor, session):
    return form_on(actor, "/inbox/", f"/sessions/{session.pk}/approve/")


@pytest.mark.parametrize("changes", [{}, {"prompt": "My own words"}, {"branch": "dev"}])
def test_the_second_of_two_dialogs_is_told_who_was_first(
    member, admin, jules, consent, item, changes
):
    first, second = (form_on(each, f"/items/{item.pk}/dispatch/") for each in (member, admin))
    assert first.send().status_code == SENT

    answer = second.send(**changes)

    assert "already dispatched by member" in answer.text
    assert second.redrawn(answer).fields.items() >= changes.items()
    assert len(jules.sessions) == 1


def test_only_the_very_same_dispatch_is_a_double_click(member, jules, cursor, consent, item):
    dialog = form_on(member, f"/items/{item.pk}/dispatch/?agent=jules")
    assert [dialog.send().status_code for _ in range(2)] == [SENT, SENT]
    for other in ({"prompt": "Else"}, {"agent": "cursor", "pick": "cursor"}, {"branch": "dev"}):
        assert "already dispatched" in dialog.send(**other).text
    assert (len(jules.sessions), cursor.sessions) == (1, [])


def test_a_dialog_from_before_a_stopped_attempt_asks_once_more(
    member, admin, dispatch, item, jules
):
    dialog = form_on(admin, f"/items/{item.pk}/dispatch/")
    stop_session(actor=member, session_id=dispatch(item).pk)

    answer = dialog.send()
    assert ("already dispatched by member" in answer.text, len(jules.sessions)) == (True, 1)
    assert dialog.redrawn(answer).send().status_code == SENT


@pytest.mark.parametrize("board_knows", [True, False])
def test_a_replaced_plan_is_not_approved(session, remote, member, jules, tick, board_knows):
    remote.propose_plan(["Fix the total"])
    tick()
    stale = approval(member, session)
    remote.propose_plan(["Drop the orders table"])
    tick(3 * board_knows)

    answer = stale.send()

    assert (answer.status_code, "newer plan" in answer.text) == (REFUSED, True)
    assert (jules.count("approve_plan"), fresh(session).phase) == (0, "needs_approval")
    current = approval(member, session)
    assert [current.send().status_code for _ in range(2)] == [SENT, SENT]
    assert jules.count("approve_plan") == 1


def test_an_assistant_approves_only_the_plan_that_it_read(
    assistant_of, session, remote, member, jules, tick
):
    assistant = assistant_of(member)
    remote.propose_plan(["Fix the total"])
    tick()
    [stuck] = assistant.call("list_stuck_sessions")["sessions"]
    remote.propose_plan(["Drop the orders table"])

    assert "newer plan" in assistant.refusal("approve_plan", session_id=session.pk)
    old = {"session_id": session.pk, "plan_id": stuck["plan_id"]}
    assert "newer plan" in assistant.refusal("approve_plan", **old)
    new = old | {"plan_id": assistant.call("get_session", session_id=session.pk)["plan_id"]}
    assert assistant.call("approve_plan", **new)["phase"] == "running"


def test_a_plan_that_cannot_be_checked_is_not_approved(session, remote, member, jules, tick):
    remote.propose_plan()
    tick()
    jules.inject(Status(400), on="list_activities", times=None)
    with pytest.raises(AgentRefused, match="could not check"):
        approve_plan(actor=member, session_id=session.pk)
    assert not jules.count("approve_plan")


@pytest.mark.parametrize("asks", [True, False])
def test_a_reply_typed_before_a_stop_restarts_nothing(session, remote, member, admin, tick, asks):
    remote.ask("Which currency?") if asks else remote.work()
    tick()
    typed = composer(member, session)
    stop_session(actor=admin, session_id=session.pk)

    answer = typed.send(message="Euros")

    assert (answer.status_code, "admin stopped" in answer.text) == (REFUSED, True)
    assert (standing(session), remote.messages) == (("stopped", "ready"), [])
    assert composer(member, session).send(message="Euros").status_code == SENT


def test_an_assistant_can_say_what_it_saw(assistant_of, session, remote, member, admin, tick):
    remote.ask("Which currency?")
    tick()
    stop_session(actor=admin, session_id=session.pk)
    reply = {"session_id": session.pk, "message": "Euros", "phase": "needs_reply"}
    assert "admin stopped" in assistant_of(member).refusal("send_message", **reply)


def test_an_answer_goes_only_to_its_own_question(runner, member, admin, item, tick):
    session = dispatch_item(actor=member, item_id=item.pk, agent="claude")
    tick()
    [job] = runner.sessions
    job.ask("Add tests?", ["Yes", "No"])
    first, second = composer(member, session), composer(admin, session)

    assert first.send(message="Yes").status_code == SENT
    assert "member sent a message" in second.send(message="Yes").text
    tick()
    job.ask("Drop the orders table?", ["Yes", "No"])

    assert "asked something else" in second.send(message="Yes").text
    # Its sender pressed again, since the first answer was lost on the way back.
    assert first.send(message="Yes").status_code == SENT
    assert fresh(session).phase == "needs_reply"

    assert composer(admin, session).send(message="Yes").status_code == SENT
    tick()
    window = first.client.get(f"/sessions/{session.pk}/").context["window"]
    assert [entry.sender for entry in window.entries if entry.sender] == ["member", "admin"]


@pytest.mark.parametrize("agent", ["jules", "cursor", "copilot"])
def test_a_fix_sent_just_after_the_merge_starts_nothing(
    request, jules, github, consent, member, item, tick, agent
):
    vendor = request.getfixturevalue(agent)
    session = dispatch_item(actor=member, item_id=item.pk, agent=agent)
    vendor.sessions[0].complete()
    tick(2)
    github.pulls[0].merge()

    with pytest.raises(Conflict, match="is merged"):
        send_message(actor=member, session_id=session.pk, message="Fix the tests")

    assert standing(session) == ("merged", "done")
    assert [getattr(task, "messages", []) for task in vendor.sessions] == [[]]


def test_a_fix_sent_just_after_the_closing_asks_once_more(
    jules, github, session, remote, member, tick
):
    remote.complete()
    tick(2)
    typed = composer(member, session)
    github.pulls[0].close()
    assert "just been closed" in typed.send(message="Fix the tests").text
    assert composer(member, session).send(message="Fix the tests").status_code == SENT


@pytest.mark.parametrize("agent", ["jules", "copilot"])
@pytest.mark.parametrize("deed", ["done", "archived", "follows up"])
def test_a_follow_up_undoes_nothing_that_a_colleague_did_since(
    request, jules, github, consent, member, admin, item, tick, agent, deed
):
    vendor = request.getfixturevalue(agent)
    session = dispatch_item(actor=member, item_id=item.pk, agent=agent)
    vendor.sessions[0].complete()
    tick(2)
    typed = composer(member, session)
    if deed == "follows up":
        send_message(actor=admin, session_id=session.pk, message="Fix the tests")
        tick()
        vendor.sessions[-1].complete()
        tick(2)
    else:
        move_item(actor=admin, item_id=item.pk, status=deed)

    answer = typed.send(message="Fix the tests")

    assert (answer.status_code, "admin" in answer.text) == (REFUSED, True)
    assert standing(session) == ("needs_review", "review" if deed == "follows up" else deed)


def test_an_old_session_cannot_take_the_item_from_a_later_pull_request(
    session, remote, member, item, dispatch, jules, tick
):
    remote.fail()
    tick()
    dispatch(item)
    jules.sessions[1].complete()
    tick()
    with pytest.raises(Conflict, match="pull request of its own"):
        send_message(actor=member, session_id=session.pk, message="Try again")


def test_archiving_what_had_ended_stops_no_follow_up(session, remote, member, client, tick):
    remote.complete()
    tick()
    client.force_login(member.user)
    assert "if_ended" in client.get(f"/sessions/{session.pk}/").text
    send_message(actor=member, session_id=session.pk, message="Add a test")
    assert client.post(f"/sessions/{session.pk}/archive/", {"if_ended": "yes"}).status_code == 409
    assert fresh(session).phase == "running"


@pytest.mark.parametrize(("typed", "sent"), [({}, "Keep it"), ({"prompt": "My own"}, "My own")])
def test_a_dialog_asks_again_when_its_item_has_been_edited(
    member, admin, jules, consent, item, typed, sent
):
    dialog = form_on(member, f"/items/{item.pk}/dispatch/")
    update_item(actor=admin, item_id=item.pk, description="Keep it", branch="dev")

    answer = dialog.send(**typed)
    assert ("has been edited" in answer.text, jules.sessions) == (True, [])
    dialog.redrawn(answer).send()
    assert (sent in jules.sessions[0].prompt, jules.sessions[0].branch) == (True, "dev")


def test_a_dialog_asks_again_when_there_is_a_new_warning(member, admin, dispatch, item, jules):
    dialog = form_on(admin, f"/items/{item.pk}/dispatch/")
    session = dispatch(item)
    dialog = dialog.redrawn(dialog.send())
    jules.inject(Status(503), on="archive", times=None)
    stop_session(actor=member, session_id=session.pk)

    answer = dialog.send()
    assert ("is still working" in answer.text, len(jules.sessions)) == (True, 1)
    assert dialog.redrawn(answer).send().status_code == SENT


def test_an_assistant_that_does_not_say_what_it_saw_is_warned(assistant_of, session, member):
    stop_session(actor=member, session_id=session.pk)
    sent = assistant_of(member).call("send_message", session_id=session.pk, message="Euros")
    assert "had been stopped" in sent["warnings"][0]
