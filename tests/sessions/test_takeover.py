"""Following up with an agent that takes no messages."""

import pytest
from django.utils import timezone

from backlog.core.lookups import find_item, find_session
from backlog.core.refusals import AgentRefused, CapReached, Conflict, ConsentRequired
from backlog.models import AgentAccount, AgentSession, EgressConsent
from backlog.sessions import prompts
from backlog.sessions.actions import actions_for
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.steer import send_message
from backlog.simulator.faults import Drop, Status


@pytest.fixture
def first(member, copilot, consent, item, tick):
    session = dispatch_item(actor=member, item_id=item.pk)
    copilot.sessions[0].complete()
    tick(2)
    return find_session(session.pk)


@pytest.fixture
def follow_up(member, first):
    return lambda message="Add a test": send_message(
        actor=member, session_id=first.pk, message=message
    )


def test_a_new_session_takes_the_pull_request_to_its_merge(first, follow_up, copilot, item, tick):
    assert actions_for(first).follow_up
    second = follow_up()
    earlier, later = copilot.sessions
    assert later.pull is earlier.pull
    assert later.prompt == prompts.marked("Add a test", second.marker)
    assert (second.pull_request_url, second.sent_by) == (first.pull_request_url, "member")
    assert (find_item(item.pk).status, find_item(item.pk).latest_session) == ("in_progress", second)

    later.complete()
    tick(2)
    assert find_item(item.pk).status == "review"
    later.pull.merge()
    tick(14)
    assert find_item(item.pk).status == "done"


def test_a_repeat_starts_nothing_and_another_message_has_to_wait(follow_up, copilot):
    assert follow_up() == follow_up()
    with pytest.raises(Conflict, match="already working on this pull request"):
        follow_up("And the docs")
    assert len(copilot.sessions) == 2


def test_a_lost_answer_starts_it_once(follow_up, copilot, tick):
    copilot.inject(Drop(), on="create", after=True)
    second = follow_up()
    tick(4)
    assert find_session(second.pk).remote_id == copilot.sessions[1].id
    assert len(copilot.sessions) == AgentSession.objects.count() == 2


@pytest.mark.parametrize(
    ("spoil", "refusal", "cause"),
    [
        (lambda github: github.pulls[0].merge(), Conflict, "is merged"),
        (lambda github: github.pulls[0].close(), Conflict, "is closed"),
        (lambda github: github.hide("acme/shop"), AgentRefused, "could not check"),
        (lambda _: AgentSession.objects.update(pull_request_url=""), Conflict, "has none"),
        (lambda _: EgressConsent.objects.all().delete(), ConsentRequired, "consent"),
        (lambda _: AgentAccount.objects.update(max_daily=1), CapReached, "daily cap"),
        (lambda _: AgentAccount.objects.update(enabled=False), Conflict, "switched off"),
        (lambda _: AgentAccount.objects.update(rejected_at=timezone.now()), Conflict, "Reconnect"),
    ],
)
def test_what_stands_in_the_way_is_named(follow_up, copilot, spoil, refusal, cause):
    spoil(copilot)
    with pytest.raises(refusal, match=cause):
        follow_up()
    assert len(copilot.sessions) == AgentSession.objects.count() == 1


def test_a_refused_follow_up_leaves_the_item_in_review(first, follow_up, copilot, item):
    copilot.inject(Status(422), on="create")
    with pytest.raises(AgentRefused):
        follow_up()
    assert (find_item(item.pk).status, find_item(item.pk).latest_session) == ("review", first)
    assert not find_session(first.pk).dismissed


def test_the_page_leads_to_the_new_session(client, member, first, item):
    client.force_login(member.user)
    assert "starts a new session" in client.get(item.get_absolute_url()).text
    answer = client.post(f"/sessions/{first.pk}/message/", {"message": "Add a test"}, follow=True)
    assert answer.context["session"] == item.sessions.latest("pk") != first
