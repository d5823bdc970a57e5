from datetime import UTC, datetime

import pytest

from backlog.agents.errors import InvalidResponse, NotFound, RateLimited, ServerError
from backlog.forge.github.client import DENIAL_SECONDS
from backlog.forge.types import Checks, PullRequest, PullState, Review
from backlog.simulator.faults import Html, Malformed, Status
from tests.conftest import REPO


def test_a_new_pull_request_has_no_checks_and_its_conflicts_are_not_yet_known(pull, read):
    assert read() == PullRequest(
        url="https://github.com/acme/shop/pull/1",
        number=1,
        title="Fix the cart",
        description="Rounds once.",
        state=PullState.OPEN,
        head_branch="fix/cart",
        base_branch="trunk",
        head_sha=pull.head_sha,
        conflicts=None,
        changed_files=2,
        additions=12,
        deletions=3,
        checks=Checks.NONE,
        opened_at=pull.created_at,
    )
    assert read().conflicts is False
    pull.conflict()
    pull.draft = True
    assert (read().conflicts, read().draft) == (True, True)


def test_closing_reopening_and_merging_are_told_apart(pull, read, time_machine):
    moment = datetime(2026, 10, 1, 9, tzinfo=UTC)
    time_machine.move_to(moment, tick=False)
    pull.close("Wrong approach.")
    closed = read()
    assert (closed.state, closed.closed_at, closed.merged_at) == (PullState.CLOSED, moment, None)
    assert closed.closing_comment == "Wrong approach."
    pull.reopen()
    assert (read().state, read().closing_comment) == (PullState.OPEN, "")
    pull.merge()
    assert (read().state, read().merged_at) == (PullState.MERGED, moment)


def test_the_closing_comment_is_a_persons_last_around_the_closing(pull, read, clock):
    pull.comment("An old remark.")
    clock(3600)
    pull.close()
    assert read().closing_comment == ""
    clock(60)
    pull.comment("Closing.")
    pull.comment("We fixed it upstream.")
    pull.comment("The preview was deleted.", author="previews[bot]")
    clock(3600)
    pull.comment("A much later remark.")
    assert read().closing_comment == "We fixed it upstream."


@pytest.mark.parametrize("forbidden", [(), ("list_check_runs",)])
@pytest.mark.parametrize(
    ("runs", "statuses", "verdict", "failing"),
    [
        ({}, {}, Checks.NONE, ()),
        ({"a": "success", "b": "skipped", "c": "neutral"}, {}, Checks.PASSING, ()),
        ({"a": "skipped", "b": "skipped"}, {}, Checks.NONE, ()),
        ({"a": "success", "b": None}, {}, Checks.PENDING, ()),
        ({"a": None, "b": "action_required"}, {}, Checks.ACTION_REQUIRED, ()),
        ({"a": None, "b": "failure", "c": "timed_out"}, {}, Checks.FAILING, ("b", "c")),
        ({"a": "success", "b": "startup_failure"}, {}, Checks.FAILING, ("b",)),
        ({}, {"ci": "success"}, Checks.PASSING, ()),
        ({"a": "success"}, {"ci": "pending"}, Checks.PENDING, ()),
        ({"a": "cancelled"}, {"ci": "error"}, Checks.FAILING, ("a", "ci")),
    ],
)
def test_checks_come_to_one_verdict(
    github, pull, read, forbidden, runs, statuses, verdict, failing
):
    github.forbid(*forbidden)
    for name, conclusion in runs.items():
        pull.set_check(name, conclusion)
    for context, state in statuses.items():
        pull.set_status(context, state)
    found = read()
    if forbidden:
        verdict = {Checks.NONE: Checks.UNKNOWN, Checks.PASSING: Checks.PARTLY_HIDDEN}.get(
            verdict, verdict
        )
    assert (found.checks, found.failing_checks) == (verdict, failing)
    assert found.checks_hidden == bool(forbidden)


@pytest.mark.parametrize("forbidden", [(), ("list_check_runs",)])
def test_copilots_own_run_is_not_a_check(github, pull, read, forbidden):
    github.forbid(*forbidden)
    pull.set_check("Running Copilot", "failure", path="dynamic/copilot-swe-agent/copilot")
    assert read().check_runs == ()


def test_a_workflows_log_is_found_without_check_runs(github, api, pull, read):
    github.forbid("list_check_runs")
    pull.set_check("tests", "failure", log="\n".join(f"\x1b[31mline {n}" for n in range(500)))
    log = api.end_of_log(REPO, pull.head_sha, read().check_runs[0])
    assert log.splitlines() == [f"line {n}" for n in range(440, 500)]


def test_a_bots_closing_comment_is_the_reason_when_no_person_gave_one(pull, read):
    pull.comment("Closed after 30 days without activity.", author="stale[bot]")
    pull.close()
    assert read().closing_comment == "Closed after 30 days without activity."


def test_without_graphql_every_thread_is_taken_as_unresolved(github, pull, read):
    pull.resolved.add(pull.review("COMMENTED", "", ["Rename it."]).comments[0].id)
    assert read().comments == ()
    github.forbid("graphql")
    assert len(read().comments) == 1


def test_only_the_latest_run_on_the_latest_commit_counts(pull, read):
    pull.set_check("tests", "cancelled")
    pull.set_check("tests", "success", keep_earlier=True)
    assert read().checks is Checks.PASSING
    pull.push()
    assert read().checks is Checks.NONE


def test_a_failure_past_the_first_page_is_seen(pull, read):
    pull.set_check("first", "failure")
    for number in range(100):
        pull.set_check(f"shard {number}")
    assert read().failing_checks == ("first",)


def test_checks_that_the_token_may_not_read_are_hidden_until_it_may(github, pull, read, clock):
    pull.set_check("tests", "failure")
    pull.set_status("ci", "success")
    github.forbid("list_check_runs", "list_workflow_runs")
    assert read().checks is Checks.PARTLY_HIDDEN
    github.forbid()
    clock(DENIAL_SECONDS + 1)
    assert read().checks is Checks.FAILING


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (Status(403, message="You have exceeded a secondary rate limit."), RateLimited),
        (Status(502), ServerError),
        (Html(), InvalidResponse),
        (Malformed(), InvalidResponse),
    ],
)
def test_a_passing_fault_is_not_taken_for_a_missing_permission(github, pull, read, fault, error):
    github.forbid("list_workflow_runs")
    pull.set_check("tests", "failure")
    github.inject(fault, on="list_check_runs")
    with pytest.raises(error):
        read()
    assert read().checks is Checks.FAILING


@pytest.mark.parametrize(
    ("reviews", "decision"),
    [
        ("a:COMMENTED a:PENDING", Review.NONE),
        ("a:APPROVED a:COMMENTED", Review.APPROVED),
        ("a:CHANGES_REQUESTED a:APPROVED", Review.APPROVED),
        ("a:APPROVED a:CHANGES_REQUESTED a:COMMENTED", Review.CHANGES_REQUESTED),
        ("a:CHANGES_REQUESTED b:APPROVED", Review.CHANGES_REQUESTED),
        ("a:CHANGES_REQUESTED a:DISMISSED", Review.NONE),
    ],
)
def test_each_reviewers_latest_decision_counts(pull, read, reviews, decision):
    for review in reviews.split():
        author, state = review.split(":")
        pull.review(state, author=author)
    assert read().review is decision


def test_review_comments_are_all_that_no_approval_or_later_request_has_settled(pull, read):
    pull.review("CHANGES_REQUESTED", "First round.", [("cart.py", 1, "Still open.")])
    pull.review("CHANGES_REQUESTED", "Withdrawn.", ["Never mind."], author="lead")
    pull.review("APPROVED", "Fine.", author="lead")
    pull.review("CHANGES_REQUESTED", "Nearly.", [("cart.py", 7, "Round here.")])
    pull.review("COMMENTED", "", [("tax.py", None, "Delete this file.")])
    pull.review("PENDING", "Not yet sent.")
    assert read().review_comments == (
        "cart.py:1: Still open.",
        "Nearly.",
        "cart.py:7: Round here.",
        "tax.py: Delete this file.",
    )


def test_a_full_page_that_gains_a_successor_is_not_stale(pull, read):
    for _ in range(100):
        pull.review("COMMENTED")
    assert read().review is Review.NONE
    pull.review("APPROVED")
    assert read().review is Review.APPROVED


@pytest.mark.parametrize("forbidden", [(), ("list_check_runs",)])
def test_a_quiet_pull_request_costs_no_quota(github, pull, read, forbidden):
    github.gzip = True
    github.forbid(*forbidden)
    pull.set_check("tests", "failure")
    pull.review("CHANGES_REQUESTED", "No.", ["Not like this."])
    read()
    settled, spent = read(), github.quota.used
    github.calls.clear()
    assert read() == settled
    assert {call.status for call in github.calls if call.name != "graphql"} == {304}
    assert github.quota.used == spent > 0
    pull.set_check("tests", "success")
    assert read().failing_checks == ()


def test_a_pull_request_is_followed_through_a_transfer(github, api, pull, read):
    github.rename(REPO, "other/store")
    assert read().url == "https://github.com/other/store/pull/1"
    assert [call.status for call in github.calls].count(301) == 1
    assert api.find_pull(REPO, "fix/cart").url == pull.url


def test_a_hidden_repository_is_not_found_even_after_it_was_read(github, read):
    read()
    github.hide(REPO)
    with pytest.raises(NotFound):
        read()


def test_finding_by_branch_prefers_the_open_pull_request_and_then_the_newest(github, api, pull):
    newer = github.open_pull(REPO, head="fix/cart")
    newer.close()
    github.open_pull(REPO, head="fix/other")
    assert api.find_pull("ACME/Shop", "fix/cart").url == pull.url
    pull.close()
    assert api.find_pull(REPO, "fix/cart").url == newer.url
    assert api.find_pull(REPO, "fix/none") is None
    assert api.find_pull(REPO, "") is None
