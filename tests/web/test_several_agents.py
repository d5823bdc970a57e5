"""Choosing among agents, in the dialog and in Settings."""

import pytest

from backlog.admin.repositories import set_default_agent
from backlog.core import keys
from backlog.core.refusals import Forbidden, Invalid
from backlog.models import AgentAccount, EgressConsent, GitHubAccount, Repository
from backlog.sessions.dispatch import dispatch_item
from tests.conftest import REPO

FORM = {"agent": "jules", "repo": REPO, "branch": "dev", "prompt": "My own words"}
COPILOT = "/settings/agents/copilot/"


@pytest.fixture
def client(client, admin):
    client.force_login(admin.user)
    return client


@pytest.fixture
def url(item):
    return f"/items/{item.pk}/dispatch/"


def test_a_lone_agent_needs_no_picker(client, url, copilot):
    assert "Dispatch to Copilot" in client.get("/").text
    assert 'name="pick"' not in client.get(url).text


def test_an_agent_must_be_named_until_the_repository_has_a_default(
    client, admin, jules, copilot, consent, item, url
):
    assert "Dispatch…" in client.get("/").text
    with pytest.raises(Invalid, match="name one as agent: copilot, jules"):
        dispatch_item(actor=admin, item_id=item.pk)

    page = client.post(f"{COPILOT}default/", {"repo": REPO, "default": "on"}, follow=True).text
    assert "Default: Copilot" in page
    assert "Dispatch to Copilot" in client.get("/").text
    assert "Dispatch to Copilot" in client.get(url).text
    assert dispatch_item(actor=admin, item_id=item.pk).agent == "copilot"
    assert not jules.sessions


def test_a_default_is_an_admins_to_set_and_is_cleared_only_by_its_own_agent(admin, member):
    with pytest.raises(Forbidden):
        set_default_agent(actor=member, repo=REPO, agent="copilot", default=True)
    set_default_agent(actor=admin, repo=REPO, agent="copilot", default=True)
    set_default_agent(actor=admin, repo=REPO, agent="jules", default=False)
    assert Repository.objects.get().default_agent == "copilot"
    set_default_agent(actor=admin, repo=REPO, agent="copilot", default=False)
    assert Repository.objects.get().default_agent == ""
    assert not EgressConsent.objects.exists()


@pytest.mark.parametrize(
    "switch",
    [{"pick": "copilot"}, {"pick": "copilot", "switching": ""}, {"pick": "jules", "switching": ""}],
)
def test_picking_an_agent_sends_nothing_and_grants_nothing(client, url, jules, copilot, switch):
    page = client.post(url, FORM | {"consent": "on"} | switch).text
    assert f'name="agent" value="{switch["pick"]}"' in page
    assert "My own words" in page
    assert 'value="dev"' in page
    assert not [*jules.sessions, *copilot.sessions, *EgressConsent.objects.all()]


def test_an_untouched_branch_follows_the_agent(client, url, jules, copilot):
    copilot.add_source(REPO, default_branch="stable", branches=["stable"])
    untouched = {"branch": "trunk", "suggested_branch": "trunk", "pick": "copilot"}
    assert client.post(url, FORM | untouched).context["form"]["branch"].value() == "stable"


def test_an_unusable_agent_says_why_and_a_retry_starts_on_another(
    client, url, jules, copilot, settings
):
    settings.API_KEYS = {**settings.API_KEYS, "jules": ""}
    page = client.get(f"{url}?agent=jules&retry=1").text
    assert "Dispatch to Copilot" in page
    assert "Jules has no API key" in page


def test_a_failed_item_goes_to_another_agent_only_with_its_own_consent(
    client, url, jules, copilot, item, tick
):
    client.post(url, FORM | {"consent": "on"})
    jules.sessions[0].fail("The tests would not run.")
    tick(2)
    assert "The tests would not run." in client.get(f"{url}?agent=copilot&retry=1").text

    page = client.post(url, FORM | {"agent": "copilot"}).text
    assert f"contents of {REPO} to GitHub" in page
    assert not copilot.sessions

    client.post(url, FORM | {"agent": "copilot", "consent": "on"})
    badges = [session.badge for session in item.sessions.order_by("pk")]
    assert badges == ["Jules: Failed", "Copilot: Queued"]


@pytest.mark.parametrize("agent", ["copilot", "cursor"])
def test_an_agents_settings_speak_of_that_agent(client, agent):
    page = client.get(f"/settings/agents/{agent}/").text
    section = page[page.index('id="agent"') : page.index("</main>")]
    assert "Jules" not in section
    assert "Google" not in section
    assert "match your plan" not in section
    assert ("also follows pull requests" in section) == (agent == "copilot")


def test_one_token_serves_copilot_and_github(client, copilot, settings, tick):
    settings.API_KEYS = {**settings.API_KEYS, "github": ""}
    client.post(f"{COPILOT}key/", {"key": "wrong"})
    assert AgentAccount.load("copilot").rejected_at

    client.post("/settings/github/token/", {"key": copilot.key})
    tick()
    assert not AgentAccount.load("copilot").rejected_at
    assert GitHubAccount.load().connected_at

    client.post(f"{COPILOT}key/remove/")
    assert keys.location("github") is None
    assert GitHubAccount.load().connected_at is None
    assert AgentAccount.load("copilot").connected_at is None
