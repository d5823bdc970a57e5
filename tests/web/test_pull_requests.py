import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from backlog.core import keys
from backlog.core.lookups import find_session
from backlog.mcp.shapes.sessions import SessionDetail
from backlog.models import EventKind, KeyStore, PullRequest
from backlog.states import Phase
from tests.conftest import REPO
from tests.samples import give_session

FIX = "Ask for a fix"


@pytest.fixture
def client(client, admin):
    client.force_login(admin.user)
    return client


@pytest.fixture
def troubled(github, session, remote, tick, clock):
    """`session`, finished with a pull request that has everything wrong with it."""
    remote.complete()
    pull = github.pulls[-1]
    pull.draft = True
    pull.set_check("<b>unit</b>", "failure")
    pull.review("CHANGES_REQUESTED", "", [("cart.py", 3, "Round it</textarea>")])
    pull.conflict()
    tick()
    clock(60)
    tick()
    return find_session(session.pk)


def test_the_card_the_item_the_inbox_and_an_assistant_are_told(client, troubled):
    pull = troubled.pull_request
    size = f"+{pull.additions} \N{MINUS SIGN}{pull.deletions}"
    for url in ("/", "/inbox/", troubled.item.get_absolute_url()):
        page = client.get(url).text
        for fact in ("Draft", "Checks failing", "Changes requested", "Conflicts", size):
            assert fact in page
        assert (FIX in page) == ("Failing: &lt;b&gt;unit" in page) == (url != "/")
        assert "<b>unit" not in page
    told = SessionDetail.of(troubled)
    assert (told.pull_request.checks, told.pull_request.conflicts) == ("failing", True)
    assert told.output.review_comments == "cart.py:3: Round it</textarea>"


def test_more_pull_requests_cost_no_more_queries(client, github, make_item, tick):
    counts = []
    for heads in ("a", "bcd"):
        for head in heads:
            pull = github.open_pull(REPO, head=head)
            pull.set_check("unit", "failure")
            give_session(make_item(), Phase.NEEDS_REVIEW, pull_request_url=pull.url, remote_id=head)
        tick()
        client.get("/")
        with CaptureQueriesContext(connection) as queries:
            pages = client.get("/").text + client.get("/inbox/").text
        counts.append(len(queries))
    assert pages.count("Checks failing") == 8
    assert counts[0] == counts[1]


def test_a_fix_is_drafted_and_only_what_a_person_sends_is_sent(client, jules, troubled):
    url = f"/sessions/{troubled.pk}/fix/"
    dialog = client.get(url)
    draft = dialog.context["form"].initial["message"]
    for part in ("- <b>unit</b>", "conflicts with trunk", "- reviewer: cart.py:3: Round it"):
        assert part in draft
    assert "Round it</textarea>" not in dialog.text
    assert "required" in client.post(url, {"message": " "}).text
    assert not troubled.events.filter(kind=EventKind.MESSAGE).exists()

    assert client.post(url, {"message": "Only the rounding"}).status_code == 302
    assert jules.calls[-1].body == {"prompt": "Only the rounding"}
    assert find_session(troubled.pk).phase == Phase.RUNNING
    assert FIX not in client.get(troubled.item.get_absolute_url()).text
    assert client.get(url).status_code == 409


def test_a_refused_fix_keeps_its_text(client, troubled):
    troubled.repository.consents.all().delete()
    page = client.post(f"/sessions/{troubled.pk}/fix/", {"message": "My careful words"}).text
    assert "My careful words" in page
    assert "consent" in page


def test_a_fix_is_not_offered_where_it_cannot_be_sent(client, viewer, troubled):
    troubled.update(deleted=True)
    assert FIX not in client.get("/inbox/").text
    troubled.update(deleted=False)
    client.force_login(viewer.user)
    assert FIX not in client.get(troubled.item.get_absolute_url()).text
    assert client.post(f"/sessions/{troubled.pk}/fix/", {"message": "Go"}).status_code == 403


def test_saving_a_token_takes_over_from_the_manual_buttons(client, github, item, tick, settings):
    settings.API_KEYS = {}
    give_session(item, Phase.NEEDS_REVIEW, pull_request_url=github.open_pull(REPO, head="a").url)
    tick()
    for url in ("/inbox/", item.get_absolute_url()):
        page = client.get(url).text
        assert all(words in page for words in ("GitHub has no token", "Mark done", "Send back"))

    client.post("/settings/github/token/", {"key": "mistyped"})
    assert "replace the token" in client.get("/settings/github/").text
    client.post("/settings/github/token/", {"key": github.key})
    tick()
    page = client.get("/settings/github/").text
    assert "Connected" in page
    assert "1 open pull request" in page
    assert github.key not in page
    assert keys.location("github") == KeyStore.DATABASE

    client.post("/settings/github/token/remove/")
    assert keys.read("github") == ""


@pytest.mark.parametrize("action", ["token", "token/remove", "test"])
def test_only_an_admin_manages_the_token(client, member, github, action):
    client.force_login(member.user)
    assert client.post(f"/settings/github/{action}/", {"key": "new"}).status_code == 403
    assert not github.calls


def test_settings_and_doctor_name_a_repository_out_of_reach(client, github, item, tick, capsys):
    give_session(item, Phase.NEEDS_REVIEW, pull_request_url=github.open_pull(REPO, head="a").url)
    github.hide(REPO)
    tick()
    assert f"access to {REPO}" in client.get("/settings/github/").text
    with pytest.raises(CommandError, match="Needs attention: GitHub"):
        call_command("doctor")
    assert f"access to {REPO}" in capsys.readouterr().out

    github.hide(REPO, False)
    client.post("/settings/github/test/")
    tick()
    assert PullRequest.objects.get().problem == ""
