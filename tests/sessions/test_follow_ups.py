"""Whatever becomes of a follow-up, it is part of its dispatch, and strands no pull request."""

import pytest

from backlog.core.lookups import find_item
from backlog.core.refusals import AgentRefused
from backlog.models import AgentAccount
from backlog.queries.inbox import inbox_entries
from backlog.queries.insights.period import Period
from backlog.queries.insights.runs import Score, runs_in
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.steer import send_message
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Status

FIXTURES = {"jules": "jules", "cursor": "cursor", "copilot": "copilot", "claude": "runner"}


class Work:
    """An item in Review, with an open pull request from one of the agents."""

    def __init__(self, vendor, agent, item, member, tick):
        self.vendor, self.agent, self.item_id = vendor, agent, item.pk
        self.member, self.tick = member, tick
        dispatch_item(actor=member, item_id=item.pk, agent=agent)
        self.then("complete")

    @property
    def item(self):
        return find_item(self.item_id)

    def follow_up(self, message="Fix the tests"):
        return send_message(
            actor=self.member, session_id=self.item.latest_session_id, message=message
        )

    def stop(self):
        stop_session(actor=self.member, session_id=self.item.latest_session_id)

    def then(self, ending):
        self.tick(2)
        getattr(self.vendor.sessions[-1], ending)()
        self.tick(3)


@pytest.fixture(params=FIXTURES)
def work(request, jules, github, member, item, tick):
    vendor = request.getfixturevalue(FIXTURES[request.param])
    request.getfixturevalue("consent")
    return Work(vendor, request.param, item, member, tick)


@pytest.mark.parametrize("ending", ["fails", "is stopped"])
def test_one_that_is_cut_short_leaves_the_item_in_review(work, github, tick, ending):
    work.follow_up()
    work.then("fail") if ending == "fails" else work.stop()
    tick(14)

    assert work.item.status == "review"
    assert work.item.latest_session.note
    assert inbox_entries()
    assert AgentAccount.load(work.agent).failed_count == 0

    [pull] = github.pulls
    pull.close()
    tick(14)
    assert work.item.status == "ready"


@pytest.mark.parametrize("work", ["copilot"], indirect=True)
@pytest.mark.parametrize("fault", [Status(429), Status(503)], ids=["unsent", "unconfirmed"])
def test_one_that_never_starts_gives_the_pull_request_back(work, copilot, tick, clock, fault):
    first = work.item.latest_session
    copilot.inject(fault, on="create")
    assert work.follow_up().phase == "sending"
    work.stop() if fault.code == 429 else None
    clock(700)
    tick(2)

    assert (work.item.status, work.item.latest_session) == ("review", first)
    work.follow_up()
    work.then("complete")
    assert (work.item.status, len(copilot.pulls)) == ("review", 1)


def test_two_of_them_still_make_one_dispatch(work, github, tick):
    for message in ("Fix the tests", "And the docs"):
        work.follow_up(message)
        work.then("complete")
    github.pulls[0].merge()
    tick(14)

    account, score = AgentAccount.load(work.agent), Score.of(runs_in(Period.last(7)))
    assert (account.dispatched_count, account.completed_count) == (1, 1)
    assert (score.dispatched, score.pull_requests, score.endings) == (1, 1, {"merged": 1})


@pytest.mark.parametrize("work", ["jules", "cursor", "claude"], indirect=True)
def test_the_daily_cap_refuses_none_that_it_would_not_count(work):
    AgentAccount.objects.update(max_daily=1)
    assert work.follow_up().phase == "running"


@pytest.mark.parametrize("work", ["copilot"], indirect=True)
def test_the_item_says_why_one_was_refused(work, copilot):
    copilot.inject(Status(422, message="No more minutes"), on="create")
    with pytest.raises(AgentRefused):
        work.follow_up()
    assert "No more minutes" in work.item.latest_session.note


@pytest.mark.parametrize("work", ["copilot"], indirect=True)
def test_the_page_warns_of_a_stopped_one_that_goes_on(work, client, member):
    work.follow_up()
    work.stop()
    client.force_login(member.user)
    assert "is still working" in client.get(work.item.get_absolute_url()).text
