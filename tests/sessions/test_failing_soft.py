import pytest

from backlog.core.refusals import Refusal
from backlog.models import AgentAccount
from backlog.queries.health import poller_silent_since
from backlog.queries.usage import usage_of
from backlog.sessions.draft import draft_dispatch
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Html, Status
from tests.looks import fresh, standing


@pytest.fixture(autouse=True)
def short_limit(settings):
    settings.UNREACHABLE_SECONDS = 90


@pytest.fixture
def given_up(session, remote, jules, tick):
    jules.inject(Status(503), times=None)
    tick(25)
    jules.heal()
    assert standing(session) == ("failed", "ready")
    return fresh(session)


def test_a_failed_poll_is_not_a_failed_task(session, remote, jules, tick, caplog):
    jules.inject(Status(503), times=None)
    tick(5)
    assert fresh(session).failing_since
    assert standing(session) == ("queued", "in_progress")
    assert caplog.text.count("jules poll failed") == 1

    jules.heal()
    tick(2)
    assert (fresh(session).failing_since, fresh(session).problem) == (None, "")


def test_polls_that_keep_failing_end_the_session_and_free_its_slot(given_up):
    assert "unreachable" in given_up.note
    assert usage_of(given_up.account).slots_used == 0


def test_time_while_we_were_off_does_not_count(session, jules, tick, clock):
    jules.inject(Status(503), times=None)
    tick(2)
    clock(7200)
    assert poller_silent_since()

    tick()

    assert fresh(session).phase == "queued"
    assert poller_silent_since() is None


def test_a_wrong_shape_names_the_field_and_costs_one_session(dispatch, make_item, jules, tick):
    odd, sound = dispatch(make_item()), dispatch(make_item())
    jules.sessions[0].overrides = {"state": 7}
    jules.sessions[1].complete()
    tick()

    assert "state" in fresh(odd).problem
    assert "state" in AgentAccount.load("jules").problem
    assert (fresh(odd).phase, fresh(sound).phase) == ("queued", "needs_review")


def test_vanished_takes_three_404s_after_the_first_minute(session, remote, tick):
    remote.vanish()
    tick(11)
    assert (fresh(session).phase, fresh(session).problem) == ("queued", "")
    tick(2)
    assert fresh(session).phase == "queued"
    tick()
    assert standing(session) == ("failed", "ready")
    assert "vanished" in fresh(session).note


def test_missing_from_the_list_is_not_vanished(dispatch, make_item, jules, tick):
    session, _ = dispatch(make_item()), dispatch(make_item())
    jules.sessions[0].listed = False
    jules.sessions[0].work()
    tick(20)
    assert fresh(session).phase == "running"


def test_max_runtime_ends_a_session_and_stops_it_at_the_agent(session, remote, tick, clock):
    remote.work()
    clock(86_400)
    tick()
    clock(60)
    tick()

    assert standing(session) == ("failed", "ready")
    assert "max runtime of 1 day" in fresh(session).note
    assert remote.archived


def test_max_runtime_leaves_out_waiting_on_a_person(session, remote, tick, clock):
    remote.ask("Which currency?")
    tick()
    clock(3 * 86_400)
    remote.work()
    tick(2)
    assert fresh(session).phase == "running"


def test_a_session_that_finished_while_we_were_off_has_finished(session, remote, tick, clock):
    remote.complete()
    clock(3 * 86_400)
    tick()
    assert fresh(session).phase == "needs_review"


def test_a_403_on_one_session_is_not_a_rejected_key(session, jules, tick):
    jules.inject(Status(403), on="get_session", times=None)
    tick()
    assert fresh(session).badge == "Jules: Queued"
    assert fresh(session).failing_since


def test_a_session_found_alive_reopens(given_up, remote, tick):
    remote.work()
    tick(13)
    assert standing(given_up) == ("running", "in_progress")


def test_a_late_pull_request_reaches_the_item(given_up, remote, tick):
    remote.complete()
    tick(13)
    assert standing(given_up) == ("needs_review", "review")


def test_a_newer_session_keeps_the_item(given_up, remote, dispatch, member, tick):
    assert draft_dispatch(actor=member, item_id=given_up.item_id).warnings
    newer = dispatch(given_up.item)
    tick(13)
    assert (fresh(given_up).phase, fresh(given_up).still_alive) == ("failed", True)

    remote.complete()
    tick(13)

    assert fresh(given_up).pull_request_url == remote.pull_request_url
    assert standing(newer) == ("queued", "in_progress")


def test_watching_ends_after_a_day(given_up, jules, tick, clock):
    clock(86_400)
    jules.calls.clear()
    tick(13)
    assert jules.count("get_session") == 0


def test_a_stopped_session_never_reopens_but_its_work_is_kept(session, remote, member, tick):
    stop_session(actor=member, session_id=session.pk)
    assert remote.archived
    remote.archived = False
    remote.work()
    tick(13)
    remote.complete()
    tick(13)

    assert standing(session) == ("stopped", "ready")
    assert fresh(session).pull_request_url == remote.pull_request_url


@pytest.fixture(params=[403, 404, 410, "html", "no connection"])
def shut_down(request, jules, session):
    if request.param == "no connection":
        jules.stop()
    else:
        jules.inject(Html() if request.param == "html" else Status(request.param), times=None)


def test_the_day_after_a_stop_gives_the_item_back(shut_down, session, member, tick):
    tick(2)
    stop_session(actor=member, session_id=session.pk)

    assert standing(session) == ("stopped", "ready")
    assert "shutting Jules down" in fresh(session).note
    assert f"may go on at Google: {session.url}" in fresh(session).note


def test_the_day_after_every_session_ends_or_asks_to_reconnect(shut_down, session, tick):
    tick(25)

    session = fresh(session)
    if session.needs_reconnect:
        assert "shutting Jules down" in session.account.problem
    else:
        assert standing(session) == ("failed", "ready")
        assert "shutting Jules down" in session.note


def test_the_day_after_a_new_item_is_not_trapped(shut_down, dispatch, make_item, tick):
    item = make_item()
    try:
        session = dispatch(item)
    except Refusal as refusal:
        message = str(refusal)
    else:
        tick(25)
        message = fresh(session).note

    item.refresh_from_db()
    assert item.status == "ready"
    assert "shutting Jules down" in message
