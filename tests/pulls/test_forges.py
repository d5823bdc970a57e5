"""Which forge a board works with, and how that forge tells it of a change."""

import hmac
import json
from urllib.parse import urlencode

import pytest
from django.test import Client

from backlog.admin.agents import set_enabled
from backlog.core.cleaning import clean_repo
from backlog.core.refusals import Invalid
from backlog.queries import forge
from backlog.queries.agents import known_agents
from backlog.queries.pull_requests import followed
from dispatcher.environment import Environment
from tests.conftest import REPO
from tests.pulls.conftest import stored

SECRET = "a-dummy-secret"


@pytest.mark.parametrize(
    ("given", "web"),
    [
        ({"github_api_url": "https://api.github.com"}, "https://github.com"),
        ({"github_api_url": "http://127.0.0.1:9000"}, "https://github.com"),
        ({"github_api_url": "https://git.example.com/api/v3/"}, "https://git.example.com"),
        ({"github_api_url": "https://api.acme.ghe.com"}, "https://acme.ghe.com"),
        ({"github_url": "https://code.example.com"}, "https://code.example.com"),
        ({"gitea_url": "http://example.com:3000/git/"}, "http://example.com:3000/git"),
    ],
)
def test_only_the_forges_own_addresses_count(settings, given, web):
    settings.FORGE_URL = Environment(**given).forge_url
    settings.FORGE, folder = ("gitea", "pulls") if "gitea_url" in given else ("github", "pull")
    assert forge.parse_pull_request(f"{web}/{REPO}/{folder}/7") == (REPO, 7)
    assert clean_repo(f"{web}/{REPO}.git") == REPO
    for elsewhere in (f"{web}.example.net", "https://example.net", f"{web}/more"):
        assert forge.parse_pull_request(f"{elsewhere}/{REPO}/{folder}/7") is None


def test_on_gitea_only_agents_that_can_work_there_are_offered(settings, client, admin, pull):
    settings.FORGE, settings.FORGE_URL = "gitea", "https://git.example.com"
    assert list(known_agents()) == ["claude", "codex", "gemini", "opencode"]
    with pytest.raises(Invalid, match="cannot work on repositories at"):
        set_enabled(actor=admin, agent="copilot", enabled=True)
    # Its number is another pull request's there.
    assert not followed().exists()
    client.force_login(admin.user)
    item = stored(pull).sessions.get().item.get_absolute_url()
    for path in ("/", item, "/inbox/", "/settings/", "/settings/github/", "/import/"):
        assert client.get(path, follow=True).status_code == 200
    assert "<h2>Gitea</h2>" in client.get("/settings/github/").text


def send(event, *, secret=SECRET, as_form=False):
    body = json.dumps({"repository": {"full_name": REPO.upper()}, **event})
    body = urlencode({"payload": body}) if as_form else body
    signature = "sha256=" + hmac.new(secret.encode(), body.encode(), "sha256").hexdigest()
    return Client(enforce_csrf_checks=True).post(
        "/webhooks/forge/",
        body,
        content_type=f"application/{'x-www-form-urlencoded' if as_form else 'json'}",
        headers={"X-Hub-Signature-256": signature},
    )


@pytest.mark.parametrize("as_form", [False, True])
@pytest.mark.parametrize("kind", ["pull_request", "issue", "check_run", "status", "push"])
def test_a_signed_event_has_its_pull_request_read_at_once(settings, pull, kind, as_form):
    settings.FORGE_WEBHOOK_SECRET = SECRET
    pull.set_check("tests", "failure")
    event = {
        # What an event claims is never believed.
        "pull_request": {"pull_request": {"number": 1, "merged": True, "state": "closed"}},
        "issue": {"issue": {"number": 1}},
        "check_run": {"check_run": {"head_sha": pull.head_sha}},
        "status": {"sha": pull.head_sha},
        "push": {"ref": "refs/heads/trunk"},
    }[kind]
    assert send(event, as_form=as_form).status_code == 204
    assert (stored(pull).state, stored(pull).checks) == ("open", "failing")


def test_any_other_event_costs_no_request(settings, github, pull):
    event, calls = {"pull_request": {"number": 1}}, len(github.calls)
    assert send(event, secret="").status_code == 404
    settings.FORGE_WEBHOOK_SECRET = SECRET
    assert send(event, secret="wrong").status_code == 403
    assert send({"pull_request": {"number": 2**70}}).status_code == 400
    assert send({"pull_request": {"number": 2}}).status_code == 204
    assert send({"zen": "A ping.", "repository": None}).status_code == 204
    assert len(github.calls) == calls
