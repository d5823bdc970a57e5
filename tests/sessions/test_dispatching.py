from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from backlog.core.refusals import (
    AgentRefused,
    CapReached,
    Conflict,
    ConsentRequired,
    Forbidden,
    Invalid,
    Refusal,
)
from backlog.models import AgentAccount, AgentSession
from backlog.queries.offers import Offers
from backlog.sessions.checks import AlreadyDispatched
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.draft import draft_dispatch
from backlog.simulator.faults import Status
from tests.looks import standing


def test_jules_gets_the_item_on_the_real_default_branch(dispatch, make_item, jules, caplog):
    item = make_item("Fix totals", description="They are off.", acceptance_criteria=["Adds up"])

    session = dispatch(item)

    [remote] = jules.sessions
    assert remote.prompt == (
        "Fix totals\n\nThey are off.\n\nAcceptance criteria:\n- Adds up\n\n"
        f"Backlog Dispatcher reference: {session.marker}"
    )
    assert (remote.branch, remote.automation_mode) == ("trunk", "AUTO_CREATE_PR")
    assert (session.prompt, session.sent_by) == (remote.prompt, "member")
    assert (session.remote_id, session.badge) == (remote.id, "Jules: Queued")
    assert standing(session) == ("queued", "in_progress")
    assert "jules session created" in caplog.text


def test_the_chosen_options_reach_jules(dispatch, item, jules):
    dispatch(item, branch="dev", prompt="Mine", require_plan_approval=True, open_pull_request=False)

    [remote] = jules.sessions
    assert (remote.branch, remote.require_plan_approval) == ("dev", True)
    assert remote.automation_mode is None
    assert remote.prompt.startswith("Mine\n\n")


def test_nothing_leaves_without_consent(member, item, jules, caplog):
    with pytest.raises(ConsentRequired):
        dispatch_item(actor=member, item_id=item.pk)

    assert not jules.calls
    assert "jules dispatch rejected" in caplog.text


def test_a_viewer_cannot_dispatch(viewer, item, jules, consent):
    with pytest.raises(Forbidden):
        dispatch_item(actor=viewer, item_id=item.pk)


def test_only_a_ready_item_goes(dispatch, make_item):
    with pytest.raises(Conflict, match="Move it to Ready"):
        dispatch(make_item(status="idea"))


def test_an_unpushed_branch_is_refused_before_anything_is_recorded(dispatch, item):
    with pytest.raises(Invalid, match="not on GitHub"):
        dispatch(item, branch="local-only")

    assert not AgentSession.objects.exists()


def test_main_is_never_assumed(dispatch, item, jules):
    jules.inject(Status(503), on="get_source", times=None)

    with pytest.raises(Invalid, match="Name a branch"):
        dispatch(item)


def test_a_repository_that_is_not_connected_is_refused(dispatch, item, jules):
    jules.inject(Status(404), on="create")

    with pytest.raises(AgentRefused, match="not connected"):
        dispatch(item)

    session = AgentSession.objects.get()
    assert standing(session) == ("failed", "ready")
    assert session.counted_at is None


def test_the_concurrent_cap_names_who_holds_the_slots(dispatch, make_item):
    first, *_ = [dispatch(make_item(f"Task {n}")) for n in range(3)]

    with pytest.raises(CapReached, match=f"cap of 3 at once, held by #{first.item_id} “Task 0”"):
        dispatch(make_item())


def test_the_daily_cap_rolls(dispatch, make_item, jules, tick, clock):
    AgentAccount.objects.update(max_daily=1)
    dispatch(make_item())
    jules.sessions[0].fail()
    tick()
    item = make_item()

    clock(23 * 3600)
    with pytest.raises(CapReached, match="daily cap of 1"):
        dispatch(item)
    clock(3600)
    assert dispatch(item).phase == "queued"


def test_a_second_click_starts_nothing(dispatch, item, jules):
    session = dispatch(item)

    with pytest.raises(AlreadyDispatched) as caught:
        dispatch(item)

    assert caught.value.session == session
    assert len(jules.sessions) == 1


def race(dispatch, items):
    barrier = Barrier(len(items))

    def run(item):
        barrier.wait()
        try:
            return dispatch(item)
        except Refusal as refusal:
            return refusal
        finally:
            connection.close()

    with ThreadPoolExecutor(len(items)) as pool:
        return [type(outcome) for outcome in pool.map(run, items)]


@pytest.mark.django_db(transaction=True)
def test_32_racing_requests_start_one_session(dispatch, item, jules):
    outcomes = race(dispatch, [item] * 32)

    assert (outcomes.count(AgentSession), outcomes.count(AlreadyDispatched)) == (1, 31)
    assert jules.count("create") == 1


@pytest.mark.django_db(transaction=True)
def test_racing_items_never_pass_the_cap_and_go_one_at_a_time(dispatch, make_item, jules):
    jules.latency = 0.05

    outcomes = race(dispatch, [make_item() for _ in range(12)])

    assert (outcomes.count(AgentSession), outcomes.count(CapReached)) == (3, 9)
    assert [call.status for call in jules.calls if call.name == "create"] == [200] * 3


def test_the_draft_offers_the_items_branch_before_the_default(member, make_item, jules):
    assert draft_dispatch(actor=member, item_id=make_item().pk).branch == "trunk"
    draft = draft_dispatch(actor=member, item_id=make_item(branch="dev").pk)
    assert (draft.branch, draft.branches) == ("dev", ["trunk", "dev"])


def test_the_button_is_absent_or_gives_one_reason(make_item, jules, settings):
    ready, homeless = make_item(), make_item(repo=None)
    assert Offers.load().for_item(ready).reason == ""
    assert Offers.load().for_item(make_item(status="idea")) is None
    assert "repository" in Offers.load().for_item(homeless).reason

    settings.API_KEYS = {}
    assert "no API key" in Offers.load().for_item(homeless).reason

    AgentAccount.objects.update(enabled=False)
    assert Offers.load().for_item(ready) is None
