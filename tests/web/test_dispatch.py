import pytest

from backlog.models import AgentAccount, EgressConsent, Repository
from tests.conftest import REPO

FORM = {"agent": "jules", "repo": REPO, "branch": "dev", "prompt": "My own words"}


@pytest.fixture
def client(client, member, jules):
    client.force_login(member.user)
    return client


@pytest.fixture
def url(item):
    return f"/items/{item.pk}/dispatch/"


def test_the_server_sends_nothing_until_consent_is_ticked(client, url, jules, item):
    assert "Tick the confirmation" in client.post(url, FORM).text
    assert not jules.sessions

    answer = client.post(url, FORM | {"consent": "on", "require_plan_approval": "on"})
    assert answer.url == item.get_absolute_url()
    (sent,) = jules.sessions
    assert sent.prompt.startswith("My own words\n")
    assert (sent.branch, sent.require_plan_approval, sent.automation_mode) == ("dev", True, None)
    assert EgressConsent.objects.get().granted_by == "member"


def test_consent_is_not_asked_for_twice(client, url, consent):
    assert "jules-egress-confirm" not in client.get(url).text


def test_consent_never_covers_a_repository_that_the_dialog_did_not_name(client, url, jules, item):
    jules.add_source("acme/secrets", branches=["dev"])
    item.repository = Repository.objects.ensure("acme/secrets")
    item.save()
    page = client.post(url, FORM | {"consent": "on"}).text
    assert "contents of acme/secrets to Google" in page
    assert EgressConsent.objects.get().repository.name == REPO
    assert not jules.sessions


def test_a_second_submission_is_a_success_that_starts_nothing(client, url, jules, consent):
    assert [client.post(url, FORM).status_code for _ in range(2)] == [302, 302]
    assert len(jules.sessions) == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda jules: jules.sources.clear(), "not connected"),
        (lambda jules: jules.add_source(REPO), "not on GitHub"),
        (lambda jules: setattr(jules, "concurrent_limit", 0), "did not accept"),
        (lambda jules: setattr(jules, "key", "another"), "rejected the key"),
        (lambda _: AgentAccount.objects.update(max_concurrent=0), "at its cap"),
        (lambda _: AgentAccount.objects.update(enabled=False), "switched off"),
    ],
)
def test_a_refusal_gives_the_cause_and_keeps_the_input(client, url, jules, consent, spoil, cause):
    spoil(jules)
    page = client.post(url, FORM).text
    assert cause in page
    assert "My own words" in page
    assert 'value="dev"' in page


def test_a_problem_that_is_known_beforehand_is_shown_on_opening(client, url, jules):
    jules.sources.clear()
    assert "not connected" in client.get(url).text


def test_a_viewer_can_neither_open_nor_send_it(client, url, viewer):
    client.force_login(viewer.user)
    assert client.get(url).status_code == 403
    assert client.post(url, FORM | {"consent": "on"}).status_code == 403
    assert not EgressConsent.objects.exists()
