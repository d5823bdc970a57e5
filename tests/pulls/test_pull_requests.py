import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from backlog.agents.types import RemoteSession, State
from backlog.items.move import move_item, send_back
from backlog.models import AgentAccount, Event, GitHubAccount, Installation, PullRequest, PullWatch
from backlog.pulls import news
from backlog.pulls.follow import follow_all
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.draft import draft_dispatch
from backlog.sessions.observe import observe
from backlog.sessions.poll import note_viewing
from backlog.sessions.steer import send_message
from backlog.sessions.stop import stop_session
from backlog.simulator import faults
from backlog.states import Phase, Status
from tests.conftest import REPO
from tests.pulls.conftest import standing
from tests.samples import give_session

DAY = 24 * 60 * 60


def remarks():
    events = Event.objects.filter(text__startswith="Pull request #")
    return [event.text.partition(": ")[2] for event in events]


def test_a_merge_moves_the_item_to_done_and_ends_the_following(github, session, pull, later):
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    assert session.pull_request.is_open
    later(3600)
    pull.merge()
    later()
    assert standing(session) == (Phase.MERGED, Status.DONE)
    stored = session.pull_request
    assert round((stored.merged_at - stored.opened_at) / timedelta(hours=1)) == 1
    assert remarks() == []
    calls = len(github.calls)
    later()
    assert len(github.calls) == calls
    assert {call.method for call in github.calls} == {"GET"}
    assert AgentAccount.load("jules").completed_count == 1


def test_each_change_is_one_event_and_a_quiet_poll_costs_nothing(github, session, pull, later):
    pull.set_check("unit", "failure")
    pull.review("CHANGES_REQUESTED", "Not yet", [("cart.py", 3, "Round it")])
    pull.conflict()
    later()
    later()
    revision, quota, told = Installation.load().revision, github.quota.used, remarks()
    later()
    assert (Installation.load().revision, github.quota.used) == (revision, quota)
    assert "; ".join(told) == "checks failing (unit); changes requested; conflicts with trunk"
    assert PullRequest.objects.get().review_comments == ["Not yet", "cart.py:3: Round it"]

    pull.push()
    pull.conflict(False)
    pull.set_check("unit", "success")
    pull.review("APPROVED")
    later()
    assert remarks() == [*told, "checks passed; approved; conflicts resolved"]
    assert not PullRequest.objects.get().needs_fixing


def test_closing_returns_the_item_and_reopening_brings_it_back(member, session, pull, later):
    pull.close("Use the existing helper.")
    later()
    assert standing(session) == (Phase.CLOSED, Status.READY)
    assert "Use the existing helper." in session.note
    draft = draft_dispatch(actor=member, item_id=session.item_id)
    assert "Use the existing helper." in draft.feedback
    pull.reopen()
    later()
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    assert (session.note, remarks()) == ("", ["reopened"])


def test_a_retry_offers_both_the_reason_for_sending_back_and_a_late_comment(
    member, session, pull, later
):
    send_back(actor=member, item_id=session.item_id, reason="Wrong file")
    pull.close()
    later()
    pull.comment("Superseded")
    later()
    feedback = draft_dispatch(actor=member, item_id=session.item_id).feedback
    assert "Wrong file" in feedback
    assert "Superseded" in feedback
    assert standing(session) == (Phase.CLOSED, Status.READY)
    assert "Superseded" in session.note


@pytest.mark.parametrize(("ending", "phase"), [("merge", Phase.MERGED), ("close", Phase.CLOSED)])
def test_a_persons_move_is_never_undone(member, follow, later, ending, phase):
    pull, session = follow()
    move_item(actor=member, item_id=session.item_id, status=Status.IDEA)
    getattr(pull, ending)()
    later()
    assert standing(session) == (phase, Status.IDEA)


def test_an_earlier_sessions_merge_leaves_the_item_alone(follow, later):
    pull, earlier = follow()
    give_session(earlier.item, Phase.FAILED)
    pull.merge()
    later()
    assert standing(earlier) == (Phase.MERGED, Status.READY)


def test_a_merge_wins_in_every_phase(follow, clock):
    followed = [follow(phase) for phase in Phase]
    for pull, _ in followed:
        pull.merge()
    news.link_new()
    follow_all()
    assert {standing(session) for _, session in followed} == {(Phase.MERGED, Status.DONE)}


def test_sessions_that_share_a_pull_request_share_its_row_and_its_events(follow, later):
    pull, first = follow()
    shouted = pull.url.replace(REPO, REPO.upper())
    second = give_session(first.item, Phase.NEEDS_REVIEW, pull_request_url=shouted)
    pull.set_check("unit", "success")
    later()
    assert (PullRequest.objects.count(), remarks()) == (1, ["checks passed"])
    pull.merge()
    later()
    assert standing(first) == standing(second) == (Phase.MERGED, Status.DONE)


def test_closing_during_a_follow_up_waits_for_the_agent(member, session, remote, pull, later):
    send_message(actor=member, session_id=session.pk, message="More tests")
    remote.work()
    pull.close("No longer needed")
    later()
    assert standing(session) == (Phase.RUNNING, Status.IN_PROGRESS)
    assert remarks() == ["closed without a merge"]
    remote.complete(pull.url)
    later()
    assert standing(session) == (Phase.CLOSED, Status.READY)
    assert session.events.filter(phase=Phase.NEEDS_REVIEW).count() == 1


def test_a_new_pull_request_replaces_a_closed_one(github, member, session, remote, pull, later):
    pull.close()
    later()
    send_message(actor=member, session_id=session.pk, message="Try again")
    remote.work()
    later()
    another = github.open_pull(REPO, head="again")
    remote.complete(another.url)
    later()
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    assert session.pull_request.number == another.number


def test_a_stopped_sessions_late_pull_request_is_followed(github, member, session, remote, later):
    stop_session(actor=member, session_id=session.pk)
    remote.complete()
    later()
    assert standing(session) == (Phase.STOPPED, Status.READY)
    github.pulls[-1].merge()
    later()
    assert standing(session) == (Phase.MERGED, Status.DONE)


def test_a_missing_pull_request_is_found_by_its_branch(github, item, later):
    session = give_session(item, repository=item.repository, branch="trunk")
    observe(session, RemoteSession(id="1", state=State.COMPLETED, raw_state="", head_branch="fix"))
    later()
    assert standing(session) == (Phase.DONE, Status.REVIEW)
    pull = github.open_pull(REPO, head="fix", title="Round the total")
    later()
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    assert (session.pull_request_url, session.note) == (pull.url, "")
    assert session.pull_request_title == "Round the total"


def test_a_follow_up_may_replace_a_closed_one_without_saying_so(
    github, cursor, consent, member, item, tick, clock
):
    session = dispatch_item(actor=member, item_id=item.pk, agent="cursor")
    cursor.sessions[0].complete()
    tick(2)
    github.pulls[0].close()
    send_message(actor=member, session_id=session.pk, message="Try another way")
    clock(60)
    tick()
    cursor.sessions[0].complete(reported=False)
    tick(3)

    session.refresh_from_db()
    assert session.pull_request_url == github.pulls[1].url
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)


def test_the_search_skips_the_starting_branch_and_ends_after_a_day(github, make_item, later):
    for head in ("dev", "fix"):
        item = make_item()
        give_session(item, Phase.DONE, repository=item.repository, branch="dev", head_branch=head)
    github.open_pull(REPO, head="dev").merge()
    later()
    later(DAY)
    assert (github.count("list_pulls"), PullRequest.objects.count()) == (1, 0)


def test_a_closed_one_is_watched_ever_less_often_and_then_not_at_all(github, follow, later):
    follow()[0].close()
    waits = []
    for seconds in (1, 2 * 60 * 60, 10 * DAY):
        later(seconds)
        waits.append(round((PullWatch.objects.get().due_at - timezone.now()).seconds / 60))
    assert waits == [1, 6, 60]
    later(21 * DAY)
    assert PullRequest.objects.get().due_at is None
    later(3600)
    assert not PullWatch.objects.exists()


def test_looking_at_an_item_brings_the_next_read_forward(github, follow, later):
    pull, session = follow()
    later(), later()
    pull.merge()
    later(16)
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    note_viewing(session_id=session.pk)
    later(1)
    assert standing(session) == (Phase.MERGED, Status.DONE)


def test_history_is_not_followed(github, follow, later):
    follow(history=True)
    later()
    assert not github.calls


def test_without_a_token_it_says_so_and_catches_up_later(github, follow, later, settings):
    pull, session = follow()
    pull.merge()
    keys, settings.API_KEYS = settings.API_KEYS, {}
    later()
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    assert "GitHub has no token" in session.pull_request.problem
    settings.API_KEYS = keys
    later()
    assert standing(session) == (Phase.MERGED, Status.DONE)
    assert session.pull_request.problem == ""


def test_a_hidden_repository_breaks_nothing_else(github, follow, later):
    github.add_source("acme/secret")
    _, hidden = follow(repo="acme/secret")
    pull, session = follow()
    github.hide("acme/secret")
    pull.merge()
    later()
    assert standing(session) == (Phase.MERGED, Status.DONE)
    assert standing(hidden) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    assert "access to acme/secret" in hidden.pull_request.problem
    assert GitHubAccount.load().problem == ""
    later(DAY)
    calls = len(github.calls)
    later()
    assert len(github.calls) == calls


def test_a_comment_that_no_database_could_hold_is_still_taken(follow, later):
    pull, session = follow()
    pull.close("Nul\0 and " + "long " * 10_000)
    later()
    assert standing(session) == (Phase.CLOSED, Status.READY)
    assert len(session.note) < 21_000


def test_a_rejected_token_is_tried_once_a_round_and_no_agent_needs_reconnecting(
    copilot, follow, later
):
    AgentAccount.objects.update(discovers=False)
    follow(), follow()
    token, copilot.key = copilot.key, "another"
    later()
    assert copilot.count("list_pulls", "get_pull") == 1
    assert all("replace the token" in pull.problem for pull in PullRequest.objects.all())
    assert not AgentAccount.objects.exclude(rejected_at=None).exists()
    copilot.key = token
    later()
    assert GitHubAccount.load().problem == ""


def test_a_rate_limit_is_obeyed_and_is_not_a_bad_token(github, follow, later):
    pull, session = follow()
    pull.merge()
    github.quota.exhaust(600)
    later()
    later()
    assert (len(github.calls), GitHubAccount.load().problem) == (1, "")
    later(600)
    assert standing(session) == (Phase.MERGED, Status.DONE)


@pytest.mark.parametrize("fault", [faults.Status(500), faults.Html(), faults.Drop()])
def test_a_failed_read_keeps_what_was_known(github, follow, later, fault):
    pull, session = follow()
    pull.set_check("unit", "success")
    later()
    github.inject(fault, times=None)
    later()
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    assert session.pull_request.checks == "passing"
    assert "GitHub" in session.pull_request.problem


@pytest.mark.django_db(transaction=True)
def test_a_stalled_repository_delays_no_other(github, follow):
    def worker():
        follow_all()
        connection.close()

    github.add_source("acme/slow")
    follow(repo="acme/slow"), follow(repo="acme/slow")
    pull, session = follow()
    pull.merge()
    news.link_new()
    github.inject(faults.Stall(30), on="get_pull")
    stalled = threading.Thread(target=worker)
    stalled.start()
    try:
        while stalled.is_alive() and not github.count("get_pull"):
            stalled.join(0.01)
        follow_all()
        assert standing(session) == (Phase.MERGED, Status.DONE)
        assert github.count("get_pull") == 2
    finally:
        github.heal()
        stalled.join()
