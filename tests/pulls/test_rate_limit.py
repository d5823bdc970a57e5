"""The reserve, and what people are told at GitHub's rate limit."""

from datetime import UTC, datetime

import pytest

from backlog.admin.keys import check_connection, check_token, save_token
from backlog.connections.forge import _follower, calling_forge
from backlog.core.lookups import find_session
from backlog.core.refusals import AgentRefused
from backlog.mcp.shapes.sessions import SessionDetail
from backlog.models import AgentAccount, GitHubAccount, PullRequest
from backlog.sessions.dispatch import dispatch_item
from backlog.simulator import faults
from backlog.states import Phase
from tests.conftest import REPO

REACHED = "rate limit has been reached. It lifts at 09:30 UTC."
RESERVED = "kept for dispatching. Pull requests are followed again at 09:30 UTC."


@pytest.fixture
def client(client, admin, clock, time_machine):
    time_machine.move_to(datetime(2030, 1, 7, 9, tzinfo=UTC), tick=False)
    client.force_login(admin.user)
    return client


def leave(github, remaining):
    """As if another program had used the rest, until half past nine."""
    github.quota.used = github.quota.limit - remaining
    github.quota.resets_at = datetime(2030, 1, 7, 9, 30, tzinfo=UTC)


def test_following_stops_at_the_reserve_which_dispatching_may_use(
    client, copilot, consent, member, make_item, follow, later
):
    AgentAccount.objects.update(discovers=False)
    pulls = [follow()[0] for _ in range(4)]
    leave(copilot, 1003)
    later()
    _follower.cache_clear()
    later()
    assert (copilot.count("get_pull"), copilot.quota.remaining) == (1, 996)

    session = dispatch_item(actor=member, item_id=make_item().pk, agent="copilot")
    assert session.remote_id
    with calling_forge() as github:
        assert github.read_pull(REPO, 1).url == pulls[0].url
        github.open_pull(REPO, head="new", base="trunk", title="New", body="", draft=False)

    pulls[0].merge()
    later(1800)
    told = PullRequest.objects.order_by("number").values_list("state", "problem")
    assert list(told) == [("merged", ""), *[("open", "")] * 3]


@pytest.mark.parametrize(("remaining", "words"), [(0, REACHED), (900, RESERVED)])
def test_it_is_named_everywhere_and_passes_by_itself(
    client, github, follow, later, remaining, words
):
    pull, session = follow()
    pull.set_check("unit", "success")
    later()
    later()
    leave(github, remaining)
    later()
    github.calls.clear()
    later()
    assert not github.calls
    pages = (session.item.get_absolute_url(), "/inbox/", "/settings/github/")
    for url in pages:
        page = client.get(url).text
        assert page.count(words) == 1
        assert "replace the token" not in page
    assert "Rate limited" in page
    assert words in SessionDetail.of(find_session(session.pk)).pull_request.problem

    later(1800)
    assert [call.name for call in github.calls] == ["list_pulls"]
    assert not any("rate limit" in client.get(url).text for url in pages)


def test_one_that_cannot_be_read_says_so_again_afterwards(client, github, follow, later):
    follow()
    github.forbid("get_pull")
    later()
    later(1200)
    leave(github, 0)
    later()
    assert REACHED in PullRequest.objects.get().problem
    later(600)
    assert "cannot read it" in PullRequest.objects.get().problem


def test_a_copilot_session_names_it_and_outlasts_it(
    client, copilot, consent, member, item, tick, later
):
    session = dispatch_item(actor=member, item_id=item.pk, agent="copilot")
    copilot.sessions[0].work()
    leave(copilot, 0)
    tick()
    assert REACHED in SessionDetail.of(find_session(session.pk)).problem
    for url in (item.get_absolute_url(), f"/sessions/{session.pk}/"):
        assert REACHED in client.get(url, follow=True).text
    assert "Rate limited" in client.get("/settings/agents/copilot/").text
    later(1200)
    later(600)
    session = find_session(session.pk)
    assert (session.phase, session.poll.problem) == (Phase.RUNNING, "")


def test_a_connection_test_does_not_blame_the_token(client, admin, copilot, settings):
    settings.API_KEYS = {}
    save_token(actor=admin, token=copilot.key)
    copilot.inject(faults.Status(403, retry_after=1800), times=None)
    for _ in range(2):
        with pytest.raises(AgentRefused, match=REACHED):
            check_token(actor=admin)
    with pytest.raises(AgentRefused, match=REACHED):
        check_connection(actor=admin, agent="copilot")
    with pytest.raises(AgentRefused, match=f"could not be tested.*{REACHED}"):
        save_token(actor=admin, token="a-newer-token")
    assert GitHubAccount.load().problem == AgentAccount.load("copilot").problem == ""
