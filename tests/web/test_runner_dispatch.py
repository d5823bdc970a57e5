"""Consenting to, and dispatching to, an agent that works on runners."""

import re

import pytest

from backlog.admin.agents import add_agent, set_enabled, set_recipient
from backlog.admin.roles import let_members_consent
from backlog.core.refusals import ConsentRequired
from backlog.models import AgentSession, EgressConsent, Repository
from backlog.sessions.consent import grant_consent
from backlog.sessions.dispatch import dispatch_item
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
    return {"terms": re.search(r'name="terms" value="([^"]+)"', page)[1]}


def widen(runner):
    runner.offer("claude", hosts=[MODEL_HOST, "pypi.example"])
    runner.check_in()


def unconfine(runner):
    runner.sandboxed = False
    runner.check_in()


def agreed():
    return EgressConsent.objects.get(agent="claude").hosts


@pytest.mark.parametrize(("change", "news"), [(widen, "pypi.example"), (unconfine, "No sandbox")])
def test_a_stale_dialog_consents_to_nothing_and_asks_again(
    client, url, runner, no_consent, change, news
):
    shown = client.get(url).text
    assert all(words in shown for words in ("to Anthropic", MODEL_HOST, "in a sandbox"))
    assert news not in shown
    change(runner)

    form = FORM | {"consent": "on", "model": "my-model"}
    again = client.post(url, form | posted_back(shown)).text
    assert not EgressConsent.objects.exists()
    assert not AgentSession.objects.exists()
    assert all(words in again for words in (news, "have changed", "My own words", "my-model"))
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
    assert (EgressConsent.objects.exists(), checked) == (False, "")
    assert not AgentSession.objects.exists()

    client.post("/bulk/queue/", form | {"consent": tick})
    assert agreed() == [MODEL_HOST, "pypi.example"]
    assert AgentSession.objects.get().agent == "claude"


def test_the_consent_page_widens_only_to_what_it_showed(client, runner, make_runner):
    assert "Widen consent" not in client.get(CONSENT).text
    second = make_runner("second")
    widen(second)
    shown = client.get(CONSENT).text
    assert "Widen consent" in shown
    assert "<strong>pypi.example</strong>" in shown

    unconfine(second)
    again = client.post(CONSENT, posted_back(shown)).text
    assert agreed() == [MODEL_HOST]
    assert "<strong>running with no sandbox, pypi.example</strong>" in again

    assert "Widen consent" not in client.post(CONSENT, posted_back(again), follow=True).text
    assert "*" in agreed()


@pytest.fixture
def goose(admin):
    add_agent(actor=admin, name="goose", label="Goose", recipient="VendorA")
    set_enabled(actor=admin, agent="goose", enabled=True)


@pytest.mark.parametrize("place", ["dialog", "page", "selection"])
def test_no_form_consents_to_a_recipient_that_it_did_not_show(
    client, admin, url, item, goose, place
):
    path = {"dialog": url, "page": f"/consent/goose/{REPO}/", "selection": "/bulk/queue/"}[place]
    form = FORM | {"agent": "goose", "items": item.pk, "queue": ""}

    def agree_to(page):
        if place == "selection":
            tick = {"consent": re.search(r'name="consent" value="([^"]+)"', page)[1]}
        else:
            tick = {"consent": "on"} | posted_back(page)
        return client.post(path, form | tick).text

    opened = (
        client.get(path)
        if place == "page"
        else client.post(path, form | {"switching": "", "pick": "goose"})
    )
    shown = opened.text
    assert "VendorA" in shown
    set_recipient(actor=admin, agent="goose", recipient="VendorB")
    again = agree_to(shown)
    assert "VendorB" in again
    assert not EgressConsent.objects.filter(agent="goose").exists()
    agree_to(again)
    assert EgressConsent.objects.filter(agent="goose").exists()


def test_hosts_that_no_runner_has_named_are_not_known(client, member, goose, make_runner):
    path = f"/consent/goose/{REPO}/"
    assert "not known" in client.get(path).text
    grant_consent(actor=member, repo=REPO, agent="goose")
    for page in (path, "/settings/agents/goose/"):
        assert not re.search(r"reach\s+no host", client.get(page).text)
    make_runner("second", agents=["goose"])
    assert "Widen consent" in client.get(path).text


@pytest.fixture
def laptop(member, make_runner):
    """The member's own, with no sandbox."""
    personal = make_runner("laptop", owner="member")
    unconfine(personal)
    return personal


def test_consent_for_a_personal_runner_covers_no_other(
    client, admin, member, runner, laptop, make_runner, make_item
):
    grant_consent(actor=member, repo=REPO, agent="claude")
    others = [runner, make_runner("admins", owner="admin")]
    for other in others:
        unconfine(other)

    with pytest.raises(ConsentRequired, match="no sandbox"):
        dispatch_item(actor=admin, item_id=make_item().pk, agent="claude")
    dispatch_item(actor=member, item_id=make_item().pk, agent="claude")
    assert [other.sessions for other in others] == [[], []]
    assert laptop.sessions[0].assignment["may_be_unconfined"]


def test_pages_describe_the_consent_that_is_stored(client, admin, member, runner, laptop):
    grant_consent(actor=member, repo=REPO, agent="claude")
    client.force_login(admin.user)
    assert re.search(r"member\S+ personal runners[^.]+no sandbox", client.get(CONSENT).text)
    assert re.search(r"personal runners[^.]+any host", client.get("/settings/agents/claude/").text)

    widen(runner)
    grant_consent(actor=admin, repo=REPO, agent="claude")
    runner.offer("claude")
    runner.check_in()
    assert "pypi.example" in client.get(CONSENT).text


def test_a_dialog_says_when_consent_lets_the_task_run_with_no_sandbox(
    client, admin, member, url, item, laptop
):
    def warned():
        form = {"items": item.pk, "agent": "claude"}
        return ["No sandbox" in client.get(path, form).text for path in (url, "/bulk/queue/")]

    assert warned() == [False, False]
    grant_consent(actor=member, repo=REPO, agent="claude")
    laptop.leave()
    assert warned() == [True, True]
    client.force_login(admin.user)
    assert warned() == [False, False]


def test_an_admin_can_agree_to_what_a_members_runner_needs(
    client, admin, member, url, item, runner, laptop
):
    let_members_consent(actor=admin, allowed=False)
    runner.leave()
    link = f"{CONSENT}?for=member"
    for path in (url, "/bulk/queue/", CONSENT):
        assert f'href="{link}"' in client.get(path, {"items": item.pk, "agent": "claude"}).text
    with pytest.raises(ConsentRequired, match=re.escape(link)):
        dispatch_item(actor=member, item_id=item.pk, agent="claude")
    assert client.post(link, posted_back(client.get(link).text)).status_code == 403

    client.force_login(admin.user)
    shown = client.get(link).text
    assert all(words in shown for words in ("No sandbox", "Widen consent", f'action="{link}"'))
    client.post(link, posted_back(shown))
    dispatch_item(actor=member, item_id=item.pk, agent="claude")
    assert (len(laptop.sessions), agreed()) == (1, [MODEL_HOST])


def test_a_missing_key_is_warned_of_and_stops_nothing(client, admin, url, item, runner):
    client.force_login(admin.user)
    set_enabled(actor=admin, agent="codex", enabled=False)
    paths = ["/welcome/", "/settings/runners/", "/settings/agents/claude/", "/bulk/queue/", url]

    def warned():
        pages = [client.get(path, {"items": item.pk}).text for path in paths]
        return {"<code>ANTHROPIC_API_KEY</code>" in page for page in pages}

    assert warned() == {False}
    runner.offer("claude", missing_key="ANTHROPIC_API_KEY")
    runner.check_in()
    assert warned() == {True}
    progress = client.get("/welcome/").context["progress"]
    assert (progress.done["connect"], progress.offer.profile.name) == (False, "claude")
    client.post(url, FORM)
    assert len(runner.sessions) == 1


def test_a_failure_keeps_its_lines_and_its_code(client, url, item, runner):
    client.post(url, FORM)
    runner.sessions[0].fail("Set `<env>`. It said: No\n\nAny work is kept.")
    for path in ("/", item.get_absolute_url(), url):
        page = client.get(path).text
        assert "Set <code>&lt;env&gt;</code>. It said: No<br>Any work" in page
        assert "`&lt;env" not in re.sub(r'data-adds-to-prompt="[^"]*"', "", page)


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
