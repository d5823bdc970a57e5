"""The pages of a session on a runner, and of one whose agent is no longer known."""

import re

import pytest
from django.utils import timezone

from backlog.models import Activity, AgentAccount, AgentSession, BacklogItem, Repository
from backlog.sessions.dispatch import dispatch_item
from backlog.simulator.samples import FULL_PATCH
from backlog.states import Phase, Status


@pytest.fixture
def client(client, admin):
    client.force_login(admin.user)
    return client


@pytest.fixture
def session(member, item, runner):
    return dispatch_item(actor=member, item_id=item.pk, agent="claude")


@pytest.fixture
def job(runner, session):
    return runner.sessions[0]


@pytest.fixture
def both(client, item, tick):
    """The item's page and the inbox, once the board has caught up."""

    def load():
        tick(2)
        return client.get(item.get_absolute_url()).text, client.get("/inbox/").text

    return load


def test_the_page_shows_the_work_as_it_goes(client, session, job, both):
    job.say("Reading the <cart>.")
    job.list_todo(["Read", "Change", "Test"], done=1)
    job.work("Tests", "pytest -q", "3 passed", exit_code=None, patch=FULL_PATCH)
    job.spend(12_345, 0.5, "a-model")
    job.report("checking")
    page, _ = both()
    for fact in ("&lt;cart&gt;", "3 passed", "12,345", "$0.50", "a-model", "build-box"):
        assert fact in page
    assert "Running the check" in page
    assert 'id="changes"' in page
    assert re.findall(r"(Done|In progress|Not done):</span> <bdi>(\w+)", page) == [
        ("Done", "Read"),
        ("In progress", "Change"),
        ("Not done", "Test"),
    ]
    assert ">exit " not in page
    ran = Activity.objects.get(title="Tests")
    text = client.get(f"/sessions/{session.pk}/activities/{ran.pk}.txt").text
    assert text == "Tests\n\n$ pytest -q\n3 passed"


def test_what_is_not_known_is_left_out(job, both):
    job.say("Starting.")
    assert re.findall(r"<div><dt>(\w+)", both()[0]) == ["Now", "Runner"]


def test_a_plan_in_markdown_is_shown_however_long_the_log_grows(job, both):
    job.propose_plan(["Fix **rounding**"])
    assert all("<strong>rounding</strong>" in page for page in both())
    job.report("working", *[{"kind": "progress", "title": "Step"}] * 40)
    page, _ = both()
    assert 'id="latest-plan"' in page
    assert "<strong>rounding</strong>" in page


def test_choices_are_offered_only_while_their_question_waits(client, session, job, both):
    job.ask("Which way?", ["Up", 'Down "<b>"'])
    for page in both():
        assert re.findall(r'name="message" value="([^"]*)"', page) == [
            "Up",
            "Down &quot;&lt;b&gt;&quot;",
        ]
    client.post(f"/sessions/{session.pk}/message/", {"message": "Up"})
    assert not any('value="Up"' in page for page in both())
    job.ask("Anything else?")
    assert not any('value="Up"' in page for page in both())


@pytest.mark.parametrize("passes", [True, False])
def test_a_failing_check_is_plain_and_never_green(client, github, job, both, tick, passes):
    job.check(passes)
    job.complete()
    tick(14)
    for page in (*both(), client.get("/").text):
        assert "Claude Code: Needs Review" in page
        assert ("check still fails" in page) != passes
        assert ("badge tone-success" in page) == passes


def test_a_branch_without_a_pull_request_links_to_opening_one(job, both):
    job.complete()
    pages = both()
    for page in pages:
        assert "has no pull request" in page
        assert f'/compare/trunk...{job.head_branch}?expand=1"' in page
    assert "no way to" not in pages[0]
    assert "Open in " not in pages[0]


def test_with_no_change_the_agents_last_words_are_shown(job, both):
    job.complete(patch="", summary="It was fixed already.")
    for page in both():
        assert "changed nothing" in page
        assert "It was fixed already." in page
        assert "/compare/" not in page


@pytest.mark.parametrize(
    ("phase", "status"),
    [
        (Phase.NEEDS_REPLY, Status.IN_PROGRESS),
        (Phase.DONE, Status.REVIEW),
        (Phase.FAILED, Status.READY),
    ],
)
def test_a_retired_agents_session_shows_on_every_page(client, runner, item, phase, status):
    now = timezone.now()
    session = AgentSession.objects.create(
        account=AgentAccount.objects.create(agent="bygone", enabled=True),
        item=item,
        repository=item.repository,
        phase=phase,
        remote_id="1",
        attempted_at=now,
        counted_at=now,
    )
    BacklogItem.objects.update(latest_session=session, status=status)
    Repository.objects.update(default_agent="bygone")
    own = f"/sessions/{session.pk}/"
    for path in ("/", item.get_absolute_url(), own, "/inbox/", "/sessions/?agent=bygone"):
        page = client.get(path).text
        assert session.badge in page, path
        assert "no way to" not in page
    assert "Bygone" in client.get("/insights/").text
    assert session.badge not in client.get("/sessions/?agent=claude").text
    for path in ("/queue/", f"{own}stop/", f"/bulk/queue/?items={item.pk}"):
        assert client.get(path).status_code == 200
    if status == Status.READY:
        assert (
            "Dispatch to Claude Code" in client.get(f"/items/{item.pk}/dispatch/?agent=bygone").text
        )
