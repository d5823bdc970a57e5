import pytest
from django.utils import timezone

from backlog.models import AgentAccount, AgentSession, BacklogItem, Origin
from backlog.queries.inbox import LONG_QUIET, PAGE, inbox_count, inbox_entries
from backlog.states import Phase, Status
from tests.samples import PULL_REQUEST, give_session


@pytest.fixture
def client(client, member):
    client.force_login(member.user)
    return client


def elsewhere(phase, **fields):
    account = AgentAccount.load("jules")
    return AgentSession.objects.create(
        account=account, origin=Origin.ELSEWHERE, phase=phase, **fields
    )


def kinds():
    return [entry.kind for entry in inbox_entries()]


def test_every_kind_is_listed_longest_wait_first(
    client, make_item, clock, django_assert_num_queries
):
    for phase, fields in [
        (Phase.NEEDS_REVIEW, {"pull_request_url": PULL_REQUEST}),
        (Phase.RUNNING, {}),
        (Phase.FAILED, {}),
        (Phase.FAILED, {"still_alive": True}),
        (Phase.PAUSED, {}),
        (Phase.NEEDS_REPLY, {}),
        (Phase.NEEDS_APPROVAL, {}),
    ]:
        give_session(make_item(), phase, **fields)
        clock(60)
    AgentAccount.objects.update(rejected_at=timezone.now())
    assert "quiet" not in kinds()
    clock(LONG_QUIET)

    assert kinds() == ["review", "quiet", "failure", "alive", "paused", "question", "plan", "key"]
    with django_assert_num_queries(2):
        assert inbox_count() == 8
    assert client.get("/inbox/").text.count('id="entry-agent') == 8
    board = client.get("/").text
    assert "<title>(8) " in board
    assert 'class="nav-count">8<' in board


def test_what_has_been_dealt_with_is_left_out(make_item):
    for flag in ("history", "dismissed", "archived"):
        elsewhere(Phase.NEEDS_REPLY, **{flag: True})
    elsewhere(Phase.DONE)
    for phase in (Phase.FAILED, Phase.NEEDS_REVIEW):
        give_session(make_item(), phase)
    BacklogItem.objects.update(status=Status.DONE)
    retried = make_item()
    give_session(retried, Phase.FAILED)
    give_session(retried, Phase.STOPPED)
    assert kinds() == []


def test_a_session_archived_at_the_agent_is_listed_while_it_holds_its_item(item):
    give_session(item, Phase.PAUSED, archived=True)
    assert kinds() == ["paused"]


def test_sessions_started_elsewhere_are_listed_until_dismissed(client):
    sessions = [elsewhere(p) for p in (Phase.NEEDS_REPLY, Phase.FAILED, Phase.NEEDS_REVIEW)]
    assert kinds() == ["question", "failure", "review"]
    for session in sessions:
        page = client.post(f"/sessions/{session.pk}/dismiss/", follow=True)
    assert "Nothing needs you" in page.text


def test_a_long_inbox_comes_in_pages(client, django_assert_max_num_queries):
    for n in range(PAGE + 2):
        elsewhere(Phase.NEEDS_REPLY, remote_id=str(n))
    with django_assert_max_num_queries(15):
        assert len(client.get("/inbox/").context["entries"]) == PAGE
    assert len(client.get("/inbox/?page=99").context["entries"]) == 2
