"""What pages say of a session, and how much of it at once."""

import pytest
from django.utils import timezone

from backlog.items.edit import update_item
from backlog.models import EgressConsent
from backlog.states import Phase
from tests.samples import give_session
from tests.web.test_board import words


@pytest.fixture
def client(client, member):
    client.force_login(member.user)
    return client


@pytest.mark.parametrize(
    ("phase", "times", "said"),
    [
        (Phase.WAITING, ["queued_at"], "not started"),
        (Phase.STOPPED, [], "not started"),
        (Phase.FAILED, ["attempted_at"], "not started"),
        (Phase.SENDING, ["attempted_at"], "unconfirmed"),
    ],
    ids=["queued", "stopped unsent", "refused", "unanswered"],
)
def test_only_what_the_agent_accepted_is_called_started(client, item, phase, times, said):
    give_session(item, phase, **dict.fromkeys(times, timezone.now()))
    page = words(client.get("/sessions/"))
    assert said in page
    assert "Started here" not in page
    assert ("Prompt sent" in words(client.get(item.get_absolute_url()))) == (
        "attempted_at" in times
    )


def test_an_accepted_session_is_called_started(client, session):
    assert "Started here" in words(client.get("/sessions/"))


def test_a_card_shows_its_labels_as_they_are_now(client, member, item):
    update_item(actor=member, item_id=item.pk, labels=["<b>"])
    assert "&lt;b&gt;" in client.get("/").text.partition('class="card-labels"')[2]
    update_item(actor=member, item_id=item.pk, labels=list("abcdef"))
    assert "a b c d 2 more" in words(client.get("/"))


def test_a_consent_address_is_a_link_on_a_form_and_in_a_note(client, session, item, settings):
    EgressConsent.objects.all().delete()
    link = '<a href="/consent/jules/acme/shop/">'
    assert link in client.post(f"/sessions/{session.pk}/message/", {"message": "Go on"}).text

    session.update(note=f"<i> Give it at {settings.PUBLIC_URL}/consent/jules/acme/shop/")
    for path in ("/", item.get_absolute_url()):
        assert f"&lt;i&gt; Give it at {link}" in client.get(path).text
