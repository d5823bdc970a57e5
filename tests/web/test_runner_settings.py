"""Settings for runners, for the agents on them, and for what they run in a repository."""

import re

import pytest
from django.utils.html import strip_tags

from backlog.fleet.runners import authenticate
from backlog.models import AgentAccount, EgressConsent, Repository, Runner, Secret
from backlog.sessions.consent import grant_consent
from backlog.sessions.dispatch import dispatch_item
from tests.conftest import REPO

RUNNERS = "/settings/runners/"
CLAUDE = "/settings/agents/claude/"
OPENCODE = "/settings/agents/opencode/"
REPOSITORY = f"/settings/repositories/{REPO}/"
GOOSE = {"name": "goose", "label": "Goose", "recipient": "Mistral"}


@pytest.fixture
def client(client, admin):
    client.force_login(admin.user)
    return client


def words(response):
    return " ".join(strip_tags(response.text).split())


def test_a_new_runners_token_is_shown_once_in_a_command(client, member, settings):
    assert "No runners yet" in client.get(RUNNERS).text
    answer = client.post(f"{RUNNERS}new/", {"name": "laptop", "owner": "member"})
    command = r"DISPATCHER_URL=(\S+) DISPATCHER_RUNNER_TOKEN=(\S+) dispatcher runner start"
    url, token = re.search(command, answer.text).groups()
    assert (url, authenticate(token).owner) == (settings.PUBLIC_URL, member.user)
    assert "no-store" in answer["Cache-Control"]
    page = words(client.get(RUNNERS))
    assert "Not started" in page
    assert "Only member" in page
    assert token not in page


@pytest.mark.parametrize(
    ("form", "field"),
    [
        ({"name": "BUILD-BOX"}, "name"),
        ({"name": " "}, "name"),
        ({"name": "x" * 61}, "name"),
        ({"name": "laptop", "owner": "viewer"}, "owner"),
        ({"name": "laptop", "owner": "nobody"}, "owner"),
    ],
)
def test_a_bad_runner_is_refused_at_its_field(client, runner, viewer, form, field):
    assert list(client.post(f"{RUNNERS}new/", form).context["form"].errors) == [field]
    assert Runner.objects.count() == 1


def test_a_runner_is_listed_with_all_that_it_has_said(client, runner):
    runner.offer("goose", hosts=["models.example:8443"])
    runner.check_in()
    page = words(client.get(RUNNERS))
    for fact in ("Online", "0 of 10", "Claude Code simulated", "models.example:8443", "Not added"):
        assert fact in page
    assert "No sandbox" not in page

    runner.sandboxed, runner.problem = False, "The <b>disk</b> is full."
    runner.leave()
    page = words(client.get(RUNNERS))
    for fact in ("Offline", "No sandbox", "Reaches any host", "&lt;b&gt;disk", "just now"):
        assert fact in page
    assert "api.anthropic.com" not in page


def test_removing_a_runner_names_its_work_first(client, admin, runner, item, tick):
    dispatch_item(actor=admin, item_id=item.pk, agent="claude")
    runner.check_in()
    url = f"{RUNNERS}{Runner.objects.get().pk}/remove/"
    assert item.title in client.get(url).text
    assert "No runners yet" in client.post(url, follow=True).text
    runner.silent = True
    tick()
    item.refresh_from_db()
    assert (item.status, item.latest_session.phase) == ("ready", "failed")
    assert client.get(url).status_code == client.post(url).status_code == 404


def test_a_member_reads_and_changes_nothing(client, member, runner):
    client.force_login(member.user)
    pages = "".join(client.get(url).text for url in (RUNNERS, CLAUDE, OPENCODE))
    assert "build-box" in pages
    assert "No cap" in pages
    assert not any(word in pages for word in ("Add a", "Remove", "Save", "Revoke"))
    remove = f"{RUNNERS}{Runner.objects.get().pk}/remove/"
    urls = [f"{RUNNERS}new/", remove, f"{CLAUDE}spend/", f"{OPENCODE}recipient/"]
    assert {client.post(url, GOOSE).status_code for url in [*urls, "/settings/new-agent/"]} == {403}


def test_an_agent_on_runners_has_no_key_or_history(client):
    page = client.get(CLAUDE).text
    assert "No runner offers Claude Code" in page
    assert not any(f'id="{panel}"' in page for panel in ("connection", "history", "discovery"))
    assert 'id="recipient"' not in page


@pytest.mark.parametrize("action", ["key", "key/remove", "test", "refresh", "sync", "discovery"])
def test_a_cloud_agents_action_does_no_harm_to_one_on_runners(client, action):
    assert client.post(f"{CLAUDE}{action}/", {"key": "a-key"}).status_code < 500
    assert not Secret.objects.exists()


def test_the_spend_cap_is_saved_kept_through_bad_input_and_cleared(client):
    def post(cost_usd, tokens):
        status = client.post(
            f"{CLAUDE}spend/", {"cost_usd": cost_usd, "tokens": tokens}
        ).status_code
        account = AgentAccount.load("claude")
        return status, account.max_cost_usd, account.max_tokens

    assert post("2.5", "900") == (302, 2.5, 900)
    for bad in (("nan", "1"), ("0", "1"), ("1", "1.5"), ("1", "9" * 30)):
        assert post(*bad) == (400, 2.5, 900)
    assert post("", "") == (302, None, None)


def test_a_recipient_comes_before_the_switch_and_a_new_one_revokes_consent(client, admin):
    assert client.post(f"{OPENCODE}switch/", {"enabled": "on"}).status_code == 400
    client.post(f"{OPENCODE}recipient/", {"recipient": "Mistral"})
    assert client.post(f"{OPENCODE}switch/", {"enabled": "on"}).status_code == 302
    grant_consent(actor=admin, repo=REPO, agent="opencode")
    assert "revokes every consent" in words(client.get(OPENCODE))
    client.post(f"{OPENCODE}recipient/", {"recipient": "OpenAI"})
    assert not EgressConsent.objects.exists()


def test_a_runner_that_reaches_further_leads_to_the_consent_page(client, runner):
    link = f'href="/consent/claude/{REPO}/"'
    assert "May reach api.anthropic.com" in words(client.get(CLAUDE))
    assert link not in client.get(CLAUDE).text
    runner.offer("claude", hosts=["api.anthropic.com", "pypi.example"])
    runner.check_in()
    assert link in client.get(CLAUDE).text


def test_an_added_agent_gets_a_section_with_its_runner_settings(client, item):
    page = client.post("/settings/new-agent/", GOOSE, follow=True)
    assert "[agents.goose]\ncommand = " in page.text
    assert list(page.context["groups"]["Agents"].values())[4] == "Goose"
    assert list(client.post("/settings/new-agent/", GOOSE).context["form"].errors) == ["name"]
    client.post(REPOSITORY, {"default_agent": "goose"})
    assert "Default: Goose" in client.get("/settings/repositories/").text


def test_a_repository_keeps_its_model_and_commands(client, item):
    def stored():
        return Repository.objects.values_list("default_model", "setup_command", "check_command")[0]

    form = {"default_model": "opus", "setup_command": "cd web\r\nnpm ci", "check_command": "make"}
    refused = client.post(REPOSITORY, form)
    assert list(refused.context["form"].errors) == ["default_model"]
    assert stored() == ("", "", "")
    client.post(REPOSITORY, form | {"default_agent": "claude"})
    assert stored() == ("opus", "cd web\nnpm ci", "make")
    client.post(REPOSITORY, {"default_agent": "codex", "check_command": ""})
    assert stored() == ("", "cd web\nnpm ci", "")


def test_a_retired_default_agent_can_be_kept_or_replaced(client, item):
    AgentAccount.load("devin")
    Repository.objects.update(default_agent="devin", default_model="large")
    assert client.get("/settings/repositories/").status_code == 200
    assert "Devin (retired)" in client.get(REPOSITORY).text
    client.post(REPOSITORY, {"default_agent": "devin", "default_model": "large", "review_limit": 2})
    assert Repository.objects.values_list("default_agent", "review_limit")[0] == ("devin", 2)
    client.post(REPOSITORY, {"default_agent": ""})
    assert Repository.objects.get().default_agent == ""
