"""Consenting to, and dispatching to, an agent that works on runners."""

import re

import pytest

from backlog.models import AgentSession, EgressConsent, Repository
from tests.conftest import REPO

MODEL_HOST = "api.anthropic.com"
FORM = {"agent": "claude", "repo": REPO, "prompt": "My own words"}
CONSENT = f"/consent/claude/{REPO}/"
SETTINGS_LINK = '<a href="/settings/runners/">'


@pytest.fixture
def client(client, member, runner):
    client.force_login(member.user)
    return client


@pytest.fixture
def url(item):
    return f"/items/{item.pk}/dispatch/"


@pytest.fixture
def no_consent(runner):
    EgressConsent.objects.all().delete()


def posted_back(page):
    return {"hosts": re.findall(r'name="hosts" value="([^"]+)"', page)}


def widen(runner):
    runner.offer("claude", hosts=[MODEL_HOST, "pypi.example"])
    runner.check_in()


def unconfine(runner):
    runner.sandboxed = False
    runner.check_in()


def agreed():
    return EgressConsent.objects.get(agent="claude").hosts


@pytest.mark.parametrize(("change", "news"), [(widen, "pypi.example"), (unconfine, "No sandbox")])
def test_a_stale_dialog_consents_to_what_it_showed_and_asks_again(
    client, url, runner, no_consent, change, news
):
    shown = client.get(url).text
    assert all(words in shown for words in ("to Anthropic", MODEL_HOST, "in a sandbox"))
    assert news not in shown
    change(runner)

    form = FORM | {"consent": "on", "model": "my-model"}
    again = client.post(url, form | posted_back(shown)).text
    assert agreed() == [MODEL_HOST]
    assert not AgentSession.objects.exists()
    assert all(words in again for words in (news, "New since", "My own words", "my-model"))
    assert "checked" not in re.search(r'<input[^>]*name="consent"[^>]*>', again)[0]

    assert client.post(url, form | posted_back(again)).status_code == 302
    assert len(agreed()) == 2
    assert len(runner.sessions) == 1


def test_a_stale_selection_is_asked_about_again(client, item, runner, no_consent):
    def ticks(page):
        return re.findall(r'name="consent" value="([^"]+)" *(checked)?', page)

    form = {"items": item.pk, "agent": "claude"}
    [(tick, _)] = ticks(client.get("/bulk/queue/", form).text)
    widen(runner)

    again = client.post("/bulk/queue/", form | {"consent": tick}).text
    [(tick, checked)] = ticks(again)
    assert "pypi.example" in again
    assert (agreed(), checked) == ([MODEL_HOST], "")
    assert not AgentSession.objects.exists()

    client.post("/bulk/queue/", form | {"consent": tick})
    assert agreed() == [MODEL_HOST, "pypi.example"]
    assert AgentSession.objects.get().agent == "claude"


def test_the_consent_page_widens_only_as_far_as_it_showed(client, runner, make_runner):
    assert "Widen consent" not in client.get(CONSENT).text
    second = make_runner("second")
    widen(second)
    shown = client.get(CONSENT).text
    assert "Widen consent" in shown
    assert "<strong>pypi.example</strong>" in shown

    unconfine(second)
    again = client.post(CONSENT, posted_back(shown)).text
    assert agreed() == [MODEL_HOST, "pypi.example"]
    assert "<strong>running with no sandbox</strong>" in again

    assert "Widen consent" not in client.post(CONSENT, posted_back(again), follow=True).text
    assert "*" in agreed()


@pytest.mark.parametrize("model", ["my-model", ""])
def test_the_model_starts_as_the_repositorys_and_is_sent_as_typed(client, url, runner, model):
    Repository.objects.update(default_agent="claude", default_model="usual")
    runner.offer("claude", models=["suggested"])
    runner.check_in()
    opened = client.get(url)
    assert opened.context["form"]["model"].value() == "usual"
    assert '<option value="suggested">' in opened.text
    assert "name one that is on GitHub" not in opened.text

    client.post(url, FORM | {"model": model, "branch": ""})
    (job,) = runner.sessions
    assert (job.model, job.assignment["base_branch"]) == (model, "")


def test_a_model_does_not_follow_to_another_agent(client, url, jules):
    def model_after(pick):
        form = FORM | {"model": "my-model", "pick": pick, "switching": ""}
        return re.findall(r'name="model"(?: value="([^"]*)")?', client.post(url, form).text)

    assert model_after("claude") == ["my-model"]
    assert model_after("codex") == [""]
    assert model_after("jules") == []


def test_with_no_runner_online_every_page_says_how_to_start_one(client, url, item, runner):
    runner.leave()
    dialogs = [client.get(url).text, client.post(url, FORM).text]
    assert all('name="queue"' in dialog for dialog in dialogs)
    selection = client.get("/bulk/queue/", {"items": item.pk}).text

    client.post(url, FORM | {"queue": ""})
    assert AgentSession.objects.get().is_waiting
    pages = [client.get(path).text for path in ("/", "/queue/", item.get_absolute_url())]
    for page in (*dialogs, selection, *pages):
        assert "<code>dispatcher runner start</code>" in page
        assert SETTINGS_LINK in page
    assert "<dt>Claude Code</dt>" in pages[1]


def test_the_item_form_links_only_to_agents_with_a_site(client, jules):
    assert re.findall(r"connect it to ([\w ]+)", client.get("/items/new/").text) == ["Jules"]
