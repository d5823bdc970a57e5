"""What the work came to, and what shipped."""

import csv
from datetime import UTC, datetime, timedelta

import pytest

from backlog.items.move import move_item
from backlog.queries.insights.period import Period
from backlog.queries.insights.shipped import burn_down, shipped_in
from backlog.queries.insights.worth import worth_in
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.steer import send_message
from backlog.states import Status


@pytest.fixture
def client(client, member):
    client.force_login(member.user)
    return client


@pytest.fixture
def run(github, runner, member, make_item, tick, clock):
    def run_(agent, cost, *, fails=False, fixed=False):
        session = dispatch_item(actor=member, item_id=make_item().pk, agent=agent)
        job = runner.sessions[-1]
        job.spend(100, cost, "large")
        job.fail() if fails else job.complete()
        tick(2)
        if fixed:
            send_message(actor=member, session_id=session.pk, message="Add a test.")
            tick(2)
            job.complete()
            tick(2)
        if not fails:
            github.pulls[-1].merge()
            clock(60), tick()

    return run_


def test_failures_count_towards_the_cost_and_unknown_is_not_zero(run, client, make_item):
    run("claude", 1.0), run("claude", 2.0, fixed=True), run("claude", 3.0, fails=True)
    run("codex", None)
    assert {
        name: (each.ended, each.merged, each.merged_without_a_fix, each.cost_per_merge)
        for name, each in worth_in(Period.last(7)).items()
    } == {"Claude Code · large": (3, 2, 1, 3.0), "Codex · large": (1, 1, 1, None)}

    dialog = " ".join(client.get(f"/items/{make_item().pk}/dispatch/").text.split())
    assert "Claude Code here: 2 of 3 merged, 1 without a fix, $3.00 each" in dialog
    assert "Codex here: 1 of 1 merged, 1 without a fix, cost unknown" in dialog
    elsewhere = make_item(repo="acme/web")
    assert "merged" not in client.get(f"/items/{elsewhere.pk}/dispatch/").text


def test_the_burn_down_counts_what_was_left_each_day(make_item, member, clock):
    def move(item, status):
        move_item(actor=member, item_id=item.pk, status=status)

    done, dropped, _ = make_item("Shipped"), make_item(), make_item()
    clock(timedelta(days=1))
    move(done, Status.DONE)
    clock(timedelta(days=1))
    move(dropped, Status.ARCHIVED), move(done, Status.ARCHIVED)
    clock(timedelta(days=1))
    make_item()
    assert [left for _, left in sorted(burn_down(Period.last(5)).items())] == [0, 3, 2, 1, 2]
    assert [each.item.title for each in shipped_in(Period.last(3))] == ["Shipped"]
    assert not list(shipped_in(Period.last(2)))


def test_the_download_is_in_the_boards_zone_and_holds_no_formula(
    client, member, make_item, settings, time_machine
):
    settings.TIME_ZONE = "Asia/Tokyo"
    time_machine.move_to(datetime(2027, 3, 1, 23, 30, tzinfo=UTC), tick=False)
    client.force_login(member.user)
    move_item(actor=member, item_id=make_item("=SUM(A1)").pk, status=Status.DONE)
    answer = client.get("/insights/shipped.csv", {"days": 7})
    [row] = csv.DictReader(answer.content.decode("utf-8-sig").splitlines())
    assert (row["Done at"], row["Title"]) == ("2027-03-02 08:30:00+09:00", "'=SUM(A1)")
    assert "2027-02-24-to-2027-03-02" in answer["Content-Disposition"]
