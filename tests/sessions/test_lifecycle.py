import pytest

from backlog.models import Event, Installation, Patch
from backlog.simulator.faults import Status
from tests.looks import fresh, standing


@pytest.mark.parametrize(
    ("state", "badge"),
    [
        ("QUEUED", "Jules: Queued"),
        ("PLANNING", "Jules: Running"),
        ("IN_PROGRESS", "Jules: Running"),
        ("AWAITING_PLAN_APPROVAL", "Jules: Plan approval needed"),
        ("AWAITING_USER_FEEDBACK", "Jules: Reply needed"),
        ("PAUSED", "Jules: Paused"),
    ],
)
def test_open_states_keep_the_item_in_progress(session, remote, tick, state, badge):
    remote.state = state
    tick()
    assert (fresh(session).badge, fresh(session).item.status) == (badge, "in_progress")


def test_a_pull_request_goes_to_review(session, remote, tick, caplog):
    remote.complete()
    tick()

    assert standing(session) == ("needs_review", "review")
    assert fresh(session).pull_request_url == remote.pull_request_url
    assert fresh(session).account.completed_count == 1
    assert caplog.text.count("jules session state changed") == 1


def test_completion_without_a_pull_request_keeps_the_patch(session, remote, tick):
    remote.complete(pull_request=False, patch="the diff\n")
    tick()

    assert standing(session) == ("done", "review")
    assert "patch can be downloaded" in fresh(session).note
    assert Patch.objects.get().diff == "the diff\n"


@pytest.mark.parametrize(
    "url",
    [
        "javascript:alert(1)",
        "https://github.com.example/acme/shop/pull/1",
        "http://github.com/a/b/pull/1",
    ],
)
def test_only_a_github_pull_request_url_counts(session, remote, tick, url):
    remote.complete(pull_request=url)
    tick()
    assert (fresh(session).phase, fresh(session).pull_request_url) == ("done", "")


def test_an_ending_waits_a_little_for_its_reason(session, remote, jules, tick):
    remote.fail("No disk")
    jules.inject(Status(503), on="list_activities", times=2)
    tick()
    assert fresh(session).phase == "queued"
    tick(2)
    assert fresh(session).note == "No disk"


def test_an_ending_is_not_held_up_for_ever_by_its_log(session, remote, jules, tick):
    remote.fail()
    jules.inject(Status(404), on="list_activities", times=None)
    tick(4)
    assert (fresh(session).phase, fresh(session).note) == ("failed", "Jules gave no reason.")


def test_a_plan_that_expired_unapproved_still_needs_approval(session, remote, tick):
    remote.expire_plan()
    tick(3)
    assert standing(session) == ("needs_approval", "in_progress")


def test_an_approved_plan_that_changed_nothing_is_done(session, remote, tick):
    remote.propose_plan()
    remote.approve_plan()
    remote.complete(pull_request=False, patch="")
    tick()
    assert standing(session) == ("done", "review")


def test_an_unknown_state_changes_nothing_and_is_logged_once(session, remote, tick, caplog):
    remote.state = "DREAMING"
    tick(3)

    assert (fresh(session).phase, fresh(session).remote_state) == ("queued", "DREAMING")
    assert caplog.text.count("DREAMING") == 1


def test_quiet_polls_leave_no_trace(session, remote, tick):
    remote.work()
    tick()
    before = Event.objects.count(), Installation.load().revision

    tick(20)

    assert (Event.objects.count(), Installation.load().revision) == before


def test_a_finished_session_is_not_moved_by_the_agent(session, remote, tick, clock):
    remote.complete()
    tick()
    remote.state = "IN_PROGRESS"
    clock(60)
    tick()
    assert standing(session) == ("needs_review", "review")
