import logging

import pytest
from django.core import serializers

from backlog.models import AgentAccount, EgressConsent, Event, Secret
from backlog.simulator.faults import Status
from tests.conftest import REPO

JULES = "/settings/agents/jules/"
ACTIONS = ["switch", "stop", "key", "key/remove", "test", "caps", "refresh", "revoke"]


@pytest.fixture
def client(client, admin, jules_server):
    client.force_login(admin.user)
    return client


def test_settings_opens_at_the_first_agent_that_is_on(client):
    assert "<h2>Claude Code</h2>" in client.get("/settings/").text
    client.post(f"{JULES}switch/", {"enabled": "on"})
    assert "<h2>Jules</h2>" in client.get("/settings/").text


def test_an_agent_is_shown_with_its_notice_and_presets(client):
    page = client.get(JULES).text
    for words in ("Google is ending Jules", "No API key", "Ultra", "Save the API key to load"):
        assert words in page
    assert client.get("/settings/agents/nothing/").status_code == 404


def test_a_key_from_the_environment_is_named_and_has_no_field(client, jules):
    page = client.get("/settings/").text
    assert "JULES_API_KEY" in page
    assert 'name="key"' not in page


def test_an_account_with_no_repositories_is_told_how_to_connect_one(client, jules_server):
    jules_server.sources.clear()
    page = client.post(f"{JULES}key/", {"key": jules_server.key}, follow=True).text
    assert "No repositories yet" in page
    assert "Connect a repository at Jules" in page


@pytest.mark.parametrize("daily", ["", "0", "many", "1e99"])
def test_a_bad_cap_changes_neither(client, daily):
    assert client.post(f"{JULES}caps/", {"concurrent": 9, "daily": daily}).status_code == 400
    assert AgentAccount.load("jules").max_concurrent == 3


def test_a_member_reads_settings_and_changes_nothing(client, member, consent):
    client.force_login(member.user)
    page = client.get(JULES).text
    assert "Consent given by <bdi>admin</bdi>" in page
    assert not any(words in page for words in ("Save key", "Save caps", "Revoke"))
    form = {"enabled": "on", "key": "test-key", "concurrent": 9, "daily": 9, "repo": REPO}
    assert {client.post(f"{JULES}{action}/", form).status_code for action in ACTIONS} == {403}


def test_turning_an_agent_off_offers_to_stop_its_sessions(client, dispatch, item):
    dispatch(item)
    assert "Stop open sessions" in client.post(f"{JULES}switch/", follow=True).text
    item.refresh_from_db()
    assert item.status == "in_progress"
    assert "Stop open sessions" not in client.post(f"{JULES}stop/", follow=True).text
    item.refresh_from_db()
    assert item.status == "ready"


def test_the_consent_page_grants_on_a_post_by_a_member_only(client, member, viewer):
    url = f"/consent/jules/{REPO}/"
    client.force_login(viewer.user)
    assert client.post(url).status_code == 403
    client.force_login(member.user)
    assert "contents of acme/shop to Google" in client.get(url).text
    assert not EgressConsent.objects.exists()
    assert "<bdi>member</bdi> gave consent" in client.post(url, follow=True).text


def test_the_key_is_in_no_page_log_or_row_even_when_the_agent_echoes_it(
    client, jules_server, item, caplog
):
    for name in ("", "jules", "backlog", "django"):
        caplog.set_level(logging.DEBUG, logger=name)
    key = jules_server.key = "very-secret-0123456789"
    answers = [client.post(f"{JULES}key/", {"key": typed}) for typed in (f"{key} é", key)]
    client.post(f"{JULES}switch/", {"enabled": "on"})
    for code in (500, 403):
        jules_server.inject(Status(code, message=f"Bad key {key}"), times=None)
        answers += [
            client.get(f"/items/{item.pk}/dispatch/"),
            *(client.post(f"{JULES}{action}/", {"key": key}) for action in ("test", "key")),
            client.get("/settings/"),
        ]
        jules_server.heal()
    rows = [*Secret.objects.all(), *Event.objects.all(), *AgentAccount.objects.all()]
    seen = "".join(answer.text for answer in answers) + serializers.serialize("json", rows)
    assert "Bad key [key]" in seen
    assert "jules key rejected" in caplog.text
    assert key not in seen + caplog.text
