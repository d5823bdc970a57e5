import pytest

from backlog.agents.jules.agent import JulesAgent
from backlog.core.refusals import AgentRefused
from backlog.models import AgentAccount, AgentSession, EgressConsent
from backlog.queries.usage import usage_of
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Drop, Status
from tests.looks import fresh, standing

PRECONDITION = Status(400, status="FAILED_PRECONDITION")


class Crash(BaseException):
    """Ends the worker's turn as a kill would: nothing catches it."""


@pytest.fixture
def recorded(dispatch, item, monkeypatch):
    """A dispatch whose wake-up message was lost."""
    with monkeypatch.context() as patch:
        patch.setattr("backlog.sessions.dispatch.wake", lambda *_: False)
        return dispatch(item)


def test_a_lost_message_costs_one_tick(recorded, jules, tick):
    assert (standing(recorded), jules.sessions) == (("sending", "in_progress"), [])
    tick()
    assert fresh(recorded).remote_id == jules.sessions[0].id


def test_a_session_made_despite_a_refusal_is_adopted(dispatch, item, jules, tick):
    jules.inject(PRECONDITION, on="create", after=True)

    session = dispatch(item)
    tick(2)

    assert jules.count("create") == 1
    assert fresh(session).remote_id == jules.sessions[0].id
    assert standing(session) == ("queued", "in_progress")


def test_a_crash_after_the_call_is_recovered_by_the_marker(recorded, jules, tick, monkeypatch):
    create = JulesAgent.create

    def create_then_die(self, task):
        create(self, task)
        raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(JulesAgent, "create", create_then_die)
        with pytest.raises(Crash):
            tick()
    tick(2)

    assert jules.count("create") == 1
    assert fresh(recorded).remote_id == jules.sessions[0].id


def test_the_unconfirmed_limit_needs_a_fresh_search(dispatch, item, jules, tick, clock):
    jules.inject(Drop(), on="create", after=True)
    jules.inject(Status(503), on="list_sessions", times=None)
    session = dispatch(item)
    clock(900)
    tick()
    assert fresh(session).phase == "sending"

    jules.heal()
    clock(60)
    tick()
    assert fresh(session).remote_id == jules.sessions[0].id


def test_a_create_that_could_not_connect_is_sent_again(recorded, jules, tick):
    jules.stop()
    tick()
    assert "HTTPS_PROXY" in fresh(recorded).problem

    jules.start()
    tick()
    assert (len(jules.sessions), fresh(recorded).problem) == (1, "")


def test_a_precondition_refusal_shows_at_once_and_is_still_watched(dispatch, item, jules, tick):
    jules.inject(PRECONDITION, on="create")
    with pytest.raises(AgentRefused, match="shutting Jules down"):
        dispatch(item)
    session = AgentSession.objects.get()
    assert standing(session) == ("failed", "ready")

    late = jules.add_session(prompt=session.prompt, repo="acme/shop")
    tick(2)

    assert fresh(session).remote_id == late.id
    assert standing(session) == ("running", "in_progress")


def test_consent_is_checked_again_at_the_moment_of_sending(recorded, jules, tick):
    EgressConsent.objects.all().delete()
    tick()

    assert jules.count("create") == 0
    assert standing(recorded) == ("failed", "ready")
    assert "revoked" in fresh(recorded).note


def test_switching_the_agent_off_stops_sends(recorded, jules, tick):
    AgentAccount.objects.update(enabled=False)
    tick()

    assert jules.count("create") == 0
    assert "switched off" in fresh(recorded).note


def test_a_session_stopped_before_it_is_sent_never_goes(recorded, member, jules, tick):
    stop_session(actor=member, session_id=recorded.pk)
    tick()

    assert jules.count("create") == 0
    assert usage_of(fresh(recorded).account).daily_used == 0


def test_an_id_that_turns_up_after_a_stop_is_kept_and_stopped(dispatch, item, member, jules, tick):
    jules.inject(Drop(), on="create", after=True)
    jules.inject(Status(503), on="list_sessions")
    session = dispatch(item)

    stop_session(actor=member, session_id=session.pk)
    tick(2)

    assert fresh(session).remote_id == jules.sessions[0].id
    assert jules.sessions[0].archived
    assert standing(session) == ("stopped", "ready")
