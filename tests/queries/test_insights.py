"""Each measure, from history that the board wrote while following simulated agents."""

from datetime import UTC, date, datetime, timedelta

import pytest
from django.utils import timezone

from backlog.items.move import move_item, send_back
from backlog.models import AgentAccount, AgentSession, Origin, PullRequest
from backlog.queries.insights import insights
from backlog.queries.usage import usage_of
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.steer import approve_plan, send_message
from backlog.sessions.stop import stop_session
from backlog.states import Phase
from tests.conftest import REPO
from tests.samples import give_session

MONDAY, TUESDAY, WEDNESDAY = (date(2026, 3, day) for day in (2, 3, 4))
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


@pytest.fixture(autouse=True)
def monday_morning(clock, time_machine):
    time_machine.move_to(datetime(2026, 3, 2, 9, tzinfo=UTC))


@pytest.fixture
def after(clock, tick):
    def poll(time):
        clock(time)
        tick()

    return poll


def minutes(time):
    return round(time / MINUTE)


def waits(found):
    return {w.phase: (w.count, minutes(w.median), minutes(w.total)) for w in found.waits}


def test_a_failure_and_a_retry_are_measured_through_to_the_merge(
    github, jules, dispatch, item, make_item, member, after
):
    dispatch(item)
    jules.sessions[-1].fail()
    after(DAY)
    retry = dispatch(item, require_plan_approval=True)
    remote = jules.sessions[-1]
    remote.propose_plan()
    after(5 * MINUTE)
    after(20 * MINUTE)
    approve_plan(actor=member, session_id=retry.pk)
    remote.complete()
    after(15 * MINUTE)
    dispatch(make_item("Still running"))
    assert insights(days=7).agents["Jules"].merge_rate == 0

    after(DAY)
    github.pulls[-1].merge()
    after(2 * MINUTE)

    found = insights(days=7)
    assert found.dispatched == {MONDAY: 1, TUESDAY: 2}
    assert found.merged == {WEDNESDAY: 1}
    assert found.failed[TUESDAY] == 1
    score = found.agents["Jules"]
    assert (score.dispatched, score.attempts, minutes(score.to_pull_request)) == (3, 1.5, 40)
    assert found.repositories == {REPO: score}
    assert waits(found) == {
        Phase.NEEDS_APPROVAL: (1, 20, 20),
        Phase.NEEDS_REVIEW: (1, 24 * 60 + 2, 24 * 60 + 2),
    }


def test_the_merge_rate_counts_every_way_of_ending(
    github, jules, dispatch, make_item, member, after
):
    AgentAccount.objects.update(max_concurrent=10)
    sessions = [dispatch(make_item()) for _ in range(6)]
    merged, closed, in_review, failed, patch_only, _ = jules.sessions
    for remote, wait in ((merged, 10), (closed, 10), (in_review, 70)):
        remote.complete()
        after(wait * MINUTE)
    failed.fail()
    patch_only.complete(pull_request=False)
    stop_session(actor=member, session_id=sessions[-1].pk)
    github.pulls[0].merge()
    github.pulls[1].close()
    after(2 * MINUTE)

    score = insights(days=7).agents["Jules"]

    assert score.endings == {Phase.MERGED: 1, Phase.CLOSED: 1, Phase.FAILED: 1, Phase.STOPPED: 1}
    assert score.merge_rate == 0.25
    assert (score.pull_requests, minutes(score.to_pull_request)) == (3, 20)


def test_a_pull_request_that_two_sessions_share_is_merged_once(
    copilot, consent, item, member, after
):
    first = dispatch_item(actor=member, item_id=item.pk)
    copilot.sessions[0].complete()
    after(10 * MINUTE)
    after(30 * MINUTE)
    send_message(actor=member, session_id=first.pk, message="Add a test")
    copilot.sessions[1].complete()
    after(10 * MINUTE)
    copilot.pulls[0].merge()
    after(60 * MINUTE)

    found = insights(days=7)

    assert set(AgentSession.objects.values_list("phase", flat=True)) == {Phase.MERGED}
    assert found.merged == {MONDAY: 1}
    assert (found.agents["Copilot"].merge_rate, found.agents["Copilot"].attempts) == (1, 1)
    assert waits(found) == {Phase.NEEDS_REVIEW: (2, 45, 90)}


@pytest.mark.parametrize("uncounted", [{"origin": Origin.ELSEWHERE}, {"attempted_at": None}])
def test_a_later_session_that_is_not_counted_does_not_hide_the_merge(item, uncounted):
    pull = PullRequest.objects.create(repository=item.repository, number=1)
    sent = {"repository": item.repository, "pull_request": pull, "attempted_at": timezone.now()}
    give_session(item, Phase.MERGED, **sent)
    give_session(item, Phase.MERGED, **sent | uncounted)
    assert insights(days=7).merged == {MONDAY: 1}


def test_each_fact_belongs_to_the_period_in_which_it_happened(github, remote, after):
    remote.complete()
    after(MINUTE)
    after(8 * DAY)
    assert insights(days=7).is_empty
    github.pulls[-1].merge()
    after(2 * DAY)  # The board is off, and hears of it late.

    week, month = insights(days=7), insights(days=30)

    assert (week.dispatched, week.merged) == ({}, {MONDAY + 8 * DAY: 1})
    score = week.agents["Jules"]
    assert (score.merge_rate, score.attempts, score.to_pull_request) == (1, None, None)
    assert month.dispatched == {MONDAY: 1}
    assert minutes(month.agents["Jules"].to_pull_request) == 1


@pytest.mark.parametrize(
    ("phase", "fields"),
    [
        (Phase.MERGED, {"history": True}),
        (Phase.FAILED, {"origin": Origin.ELSEWHERE}),
        (Phase.WAITING, {}),
        (Phase.STOPPED, {"attempted_at": None}),
    ],
)
def test_only_what_this_board_sent_is_counted(item, phase, fields):
    give_session(item, phase, **{"attempted_at": timezone.now()} | fields)
    found = insights(days=7)
    assert not any([found.agents, found.waits, found.quotas, found.worth])


def test_quota_is_the_peak_of_the_rolling_window(make_item, clock):
    def start(**fields):
        give_session(make_item(), Phase.DONE, counted_at=timezone.now(), **fields)

    start()
    clock(14 * HOUR)
    start(origin=Origin.ELSEWHERE)
    start(history=True)
    clock(2 * HOUR)
    start()
    clock(23 * HOUR + MINUTE)

    [quota] = insights(days=7).quotas

    assert {day: peak for day, peak in quota.peaks.items() if peak} == {
        MONDAY: 2,
        TUESDAY: 3,
        WEDNESDAY: 1,
    }
    assert (quota.used, quota.cap) == (usage_of(AgentAccount.load("jules")).daily_used, 15)
    assert insights(days=2).quotas[0].peaks == {TUESDAY: 3, WEDNESDAY: 1}


@pytest.mark.parametrize("pull_request", [True, False])
def test_a_review_ends_with_mark_done_or_send_back(
    jules, dispatch, make_item, member, after, pull_request
):
    done, returned, still_waiting = items = [make_item() for _ in range(3)]
    for item in items:
        dispatch(item)
        jules.sessions[-1].complete(pull_request=pull_request)
    after(MINUTE)
    after(10 * DAY)
    move_item(actor=member, item_id=done.pk, status="done")
    move_item(actor=member, item_id=still_waiting.pk, status="review")
    after(2 * DAY)
    send_back(actor=member, item_id=returned.pk)
    after(HOUR)
    move_item(actor=member, item_id=done.pk, status="archived")

    assert waits(insights(days=7)) == {Phase.NEEDS_REVIEW: (2, 11 * 24 * 60, 22 * 24 * 60)}
