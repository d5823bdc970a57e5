"""What the queue starts, in what order, and what it says of the rest."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from backlog.admin.repositories import configure_repository
from backlog.items.blockers import release
from backlog.items.edit import update_item
from backlog.items.move import move_item
from backlog.models import AgentAccount, EgressConsent, Installation, Role, User
from backlog.queries.blockers import stranded_items
from backlog.queries.queue import load_queue
from backlog.sessions.consent import revoke_consent
from backlog.sessions.queue import set_paused
from backlog.sessions.send import send_all
from backlog.sessions.stop import stop_session
from backlog.simulator import faults
from backlog.states import Priority, Status
from tests.conftest import REPO
from tests.looks import fresh, standing, wait_of


def titles(jules):
    return [remote.title for remote in jules.sessions]


@pytest.fixture
def held(queue, member, item):
    """A session that is waiting in a paused queue."""
    set_paused(actor=member, paused=True)
    return queue(item)[0]


@pytest.fixture
def resume(admin, tick):
    def run():
        set_paused(actor=admin, paused=False)
        tick()

    return run


def test_work_starts_by_priority_then_board_order(queue, make_item, jules, tick):
    AgentAccount.objects.update(max_concurrent=2)
    lower, _, _ = items = [
        make_item("Lower", position=2),
        make_item("Upper", position=1),
        make_item("Urgent", position=3, priority=Priority.URGENT),
    ]

    queue(*items)

    assert titles(jules) == ["Urgent", "Upper"]
    assert wait_of(lower).text == "Waiting for a Jules slot (2 at once)."
    jules.sessions[0].complete()
    tick(2)
    assert titles(jules) == ["Urgent", "Upper", "Lower"]


def test_the_daily_cap_says_when_each_can_start(queue, make_item, jules, clock, tick):
    AgentAccount.objects.update(max_daily=2, max_concurrent=10)
    [first] = queue(make_item())
    clock(3600)
    [second] = queue(make_item())

    queue(make_item(), make_item(), make_item())

    day = timedelta(days=1)
    assert [(wait.reason, wait.starts_at) for wait in load_queue().waits] == [
        ("daily", fresh(first).counted_at + day),
        ("daily", fresh(second).counted_at + day),
        ("daily", None),
    ]
    clock(23 * 3600)
    tick()
    assert len(jules.sessions) == 3


def test_a_blocked_item_holds_up_nobody_and_starts_after_its_blocker(
    queue, make_item, member, jules, tick
):
    blocker, blocked = make_item("Blocker"), make_item("Blocked", priority=Priority.URGENT)
    blocked.blocked_by.add(blocker)

    queue(blocked, make_item("Free"))
    assert titles(jules) == ["Free"]
    assert wait_of(blocked).text == f"Blocked by #{blocker.pk}, which is not queued."

    # Tidying finished work away does not undo it.
    move_item(actor=member, item_id=blocker.pk, status=Status.DONE)
    move_item(actor=member, item_id=blocker.pk, status=Status.ARCHIVED)
    tick()
    assert titles(jules) == ["Free", "Blocked"]


def test_an_archived_blocker_needs_a_person(queue, make_item, item, member, jules, tick):
    blocker = make_item()
    item.blocked_by.add(blocker)
    queue(item)

    move_item(actor=member, item_id=blocker.pk, status=Status.ARCHIVED)
    tick()
    assert (wait_of(item).reason, list(stranded_items()), jules.sessions) == (
        "stranded",
        [item],
        [],
    )

    release(actor=member, item_id=item.pk)
    tick()
    assert (len(jules.sessions), list(stranded_items())) == (1, [])


def test_the_review_limit_counts_work_under_way(queue, make_item, admin, jules, tick):
    configure_repository(actor=admin, repo=REPO, instructions="", review_limit=1)
    first, second = make_item(), make_item()

    queue(first, second)
    assert wait_of(second).reason == "review"
    jules.sessions[0].complete()
    tick(2)
    assert (wait_of(second).reason, len(jules.sessions)) == ("review", 1)

    move_item(actor=admin, item_id=first.pk, status=Status.DONE)
    tick()
    assert len(jules.sessions) == 2


def test_the_review_limit_counts_a_pull_request_that_is_being_found(
    queue, make_item, admin, github, cursor, tick
):
    configure_repository(actor=admin, repo=REPO, instructions="", review_limit=1)
    first, _ = queue(make_item(), make_item(), agent="cursor")
    github.inject(faults.Status(500), on="list_pulls", times=None)
    cursor.sessions[0].complete(reported=False)
    tick(3)
    assert (standing(first), len(cursor.sessions)) == (("done", "review"), 1)


@pytest.mark.parametrize(("chosen", "sent"), [({}, "main"), ({"branch": "trunk"}, "trunk")])
def test_a_queued_item_follows_the_default_branch_unless_one_was_chosen(
    dispatch, item, admin, jules, resume, chosen, sent
):
    set_paused(actor=admin, paused=True)
    dispatch(item, queue=True, **chosen)
    jules.add_source(REPO, default_branch="main", branches=["main", "trunk"])
    resume()
    assert jules.sessions[0].branch == sent


def test_a_paused_queue_starts_nothing_and_writes_nothing(held, item, jules, tick, resume):
    tick()
    revision = Installation.load().revision
    tick(3)

    assert (Installation.load().revision, jules.sessions) == (revision, [])
    assert wait_of(item).text == "The queue was paused by member."
    resume()
    assert standing(held) == ("queued", "in_progress")
    assert held.events.filter(kind="dispatched").count() == 1


def test_a_switched_off_agent_keeps_its_queue(held, item, jules, resume):
    AgentAccount.objects.update(enabled=False)
    resume()

    assert (wait_of(item).reason, jules.sessions) == ("agent", [])


WITHDRAWALS = {
    "cancelled": (lambda a, s: stop_session(actor=a, session_id=s.pk), "Nothing had been sent"),
    "revoked": (lambda a, s: revoke_consent(actor=a, repo=REPO, agent="jules"), "was revoked"),
    "consent gone": (lambda a, s: EgressConsent.objects.all().delete(), "was revoked"),
    "deactivated": (lambda a, s: _change(s.sender, is_active=False), "may no longer dispatch"),
    "demoted": (lambda a, s: _change(s.sender, role=Role.VIEWER), "may no longer dispatch"),
    "moved": (lambda a, s: update_item(actor=a, item_id=s.item_id, repo="acme/b"), "repository"),
    "unpushed": (lambda a, s: update_item(actor=a, item_id=s.item_id, branch="new"), "branch"),
}


def _change(user, **fields):
    User.objects.filter(pk=user.pk).update(**fields)


@pytest.mark.parametrize(("act", "why"), WITHDRAWALS.values(), ids=WITHDRAWALS)
def test_what_was_withdrawn_never_goes_out(held, admin, jules, resume, act, why):
    act(admin, held)
    resume()

    assert (standing(held), jules.count("create")) == (("stopped", "ready"), 0)
    assert why in fresh(held).note


def test_a_queued_item_goes_out_as_it_stands_by_then(held, admin, item, jules, resume):
    update_item(actor=admin, item_id=item.pk, title="Round the total", branch="dev")
    configure_repository(actor=admin, repo=REPO, instructions="Run make test.", review_limit=None)
    resume()

    [remote] = jules.sessions
    assert (remote.title, remote.branch) == ("Round the total", "dev")
    assert remote.prompt == (
        "Round the total\n\nStanding instructions for this repository:\n\nRun make test.\n\n"
        f"Backlog Dispatcher reference: {held.marker}"
    )


def test_a_prompt_that_was_written_by_hand_survives_edits(dispatch, item, admin, jules, resume):
    set_paused(actor=admin, paused=True)
    dispatch(item, prompt="My own words", queue=True)
    update_item(actor=admin, item_id=item.pk, description="Something else")
    resume()

    assert jules.sessions[0].prompt.startswith("My own words\n\nBacklog Dispatcher")


def test_a_failed_session_is_not_dispatched_again(queue, item, jules, tick, clock):
    [session] = queue(item)
    jules.sessions[0].fail()
    tick()
    clock(3600)
    tick()

    assert (standing(session), jules.count("create")) == (("failed", "ready"), 1)


@pytest.mark.django_db(transaction=True)
def test_racing_workers_start_each_task_once(queue, make_item, jules):
    def work(_):
        try:
            send_all("jules")
        finally:
            connection.close()

    AgentAccount.objects.update(max_concurrent=0)
    queue(*[make_item(f"Item {n}") for n in range(6)])
    AgentAccount.objects.update(max_concurrent=3)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    send_all("jules")

    assert titles(jules) == ["Item 0", "Item 1", "Item 2"]


def test_a_longer_queue_takes_no_more_queries(queue, make_item):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert all(wait.session.item.title for wait in load_queue().waits)
        return len(captured)

    AgentAccount.objects.update(max_concurrent=0)
    queue(first := make_item())
    few, items = queries(), [make_item() for _ in range(10)]
    first.blocks.set(items[:5])
    queue(*items)

    assert queries() == few
