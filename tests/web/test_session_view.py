import re
import time
from datetime import timedelta
from html import unescape

import pytest
from django.utils import timezone

from backlog.agents.protocol import Profile
from backlog.agents.types import RemotePatch
from backlog.models import Activity, AgentAccount, AgentSession, EgressConsent, Screenshot
from backlog.sessions.log import store_patch
from backlog.simulator import samples
from backlog.states import Phase
from tests.git import diff_between, git, stage
from tests.samples import give_session

HTMX = {"HX-Request": "true"}


@pytest.fixture
def client(client, admin):
    client.force_login(admin.user)
    return client


def log(session, count, start=0):
    first = timezone.now()
    return Activity.objects.bulk_create(
        Activity(
            session=session,
            remote_id=str(n),
            kind="agent_message",
            created_at=first + timedelta(microseconds=n // 2),
            text=f"**Entry {n}**",
        )
        for n in range(start, start + count)
    )


def entries(response):
    return [int(n) for n in re.findall(r"<strong>Entry (\d+)", response.text)]


def link(response, containing):
    found = re.search(rf'(?:hx-get|href)="([^"]*{containing}[^"]*)"', response.text)
    return found and unescape(found[1])


def test_the_log_shows_plans_commands_and_screenshots_as_text(client, session, remote, tick):
    remote.propose_plan(["Read the <b>cart</b>"])
    remote.work(
        "Ran tests", command="pytest <x>", output="a" * 5000 + "<i>", exit_code=2, image=True
    )
    remote.ask("**Which** one? <script>alert(1)</script>")
    tick(2)

    for url in (f"/items/{session.item_id}/", f"/sessions/{session.pk}/"):
        page = client.get(url)
        for shown in ("&lt;b&gt;cart", "pytest &lt;x&gt;", "a&lt;i&gt;", "exit 2", "<strong>Which"):
            assert shown in page.text
        assert "<script>alert" not in page.text
        assert "a" * 5000 not in page.text

    assert "a" * 5000 in client.get(link(page, r"\.txt")).text
    image = client.get(link(page, "/screenshots/"))
    assert image.content == samples.screenshot()
    assert (image["Content-Type"], image["X-Content-Type-Options"]) == ("image/png", "nosniff")
    Screenshot.objects.update(mime_type="image/svg+xml")
    assert client.get(link(page, "/screenshots/")).status_code == 404


def test_show_earlier_reaches_every_entry_once(client, item):
    log(give_session(item, remote_id="1"), 175)
    page = client.get(item.get_absolute_url())
    seen = entries(page)
    assert len(seen) == 30
    while earlier := link(page, "/earlier/"):
        page = client.get(earlier)
        seen = entries(page) + seen
    assert seen == list(range(175))


def test_an_open_page_keeps_its_first_entry_within_a_limit(client, item):
    session = give_session(item, remote_id="1")
    url = f"{item.get_absolute_url()}?since={log(session, 60)[5].pk}"
    assert entries(client.get(url)) == list(range(5, 60))
    log(session, 400, start=60)
    assert entries(client.get(url)) == list(range(430, 460))


def test_a_huge_session_opens_quickly(client, item, django_assert_max_num_queries):
    session = give_session(item, remote_id="1")
    log(session, 2000)
    diff = samples.new_file_patch("big.py", f"x = '{'y' * 44}'\n" * 100_000)
    store_patch(session, RemotePatch(diff=diff))
    client.get("/")

    started = time.process_time()
    with django_assert_max_num_queries(30):
        page = client.get(item.get_absolute_url())
    lines = client.get(link(page, "/files/"))
    assert time.process_time() - started < 3
    assert len(page.content) < 100_000
    assert lines.text.count("diff-added") == 399
    assert 'data-line="400"' in client.get(link(lines, "offset=")).text


def test_a_diff_is_highlighted_and_escaped(client, item):
    diff = samples.new_file_patch("a.py", "\nimport os\n'<script>'\n" + "z" * 9000)
    store_patch(give_session(item), RemotePatch(diff=diff))
    lines = client.get(link(client.get(item.get_absolute_url()), "/files/")).text
    assert re.search(r'data-line="2".*<span class="kn">import</span>', lines)
    assert "&lt;script&gt;" in lines
    assert "z" * 501 not in lines


@pytest.mark.parametrize("ending", ["\n", ""])
def test_git_applies_the_download(client, session, remote, tick, tmp_path, ending):
    before = {"dos.txt": b"one\r\ntwo\r\n", "old.txt": b"same\n" * 9, "z.txt": b"a\n"}
    after = {
        "dos.txt": b"one\r\n2 \r\n",
        "new.txt": before["old.txt"],
        "caf\u00e9.bin": b"\0\1\2",
        "z.txt": "na\u00efve\n".encode(),
    }
    remote.complete(patch=diff_between(tmp_path, before, after).removesuffix("\n") + ending)
    tick(2)

    stage(tmp_path, before)
    git(tmp_path, "apply", stdin=client.get(f"/sessions/{session.pk}/patch.diff").content)
    assert {file.name: file.read_bytes() for file in tmp_path.glob("[!.]*")} == after


def test_a_session_without_an_item_offers_to_become_one(client):
    account = AgentAccount.load("jules")
    session = AgentSession.objects.create(account=account, phase=Phase.DONE, remote_id="1")
    assert "Make an item" in client.get(f"/sessions/{session.pk}/").text


def test_opening_a_finished_session_fetches_a_log_that_was_never_read(
    client, session, remote, tick
):
    remote.work("Rounded each line")
    remote.complete()
    tick(2)
    session.activities.all().delete()
    session.update(activities_read_at=None, activity_cursor="")

    assert "Fetching the log" in client.get(f"/sessions/{session.pk}/").text
    tick(2)
    assert "Rounded each line" in client.get(f"/sessions/{session.pk}/").text


def test_a_missing_capability_points_to_the_agent(client, item, monkeypatch):
    give_session(item, Phase.NEEDS_APPROVAL, remote_id="1", url="https://agent.example/1")
    monkeypatch.setattr(Profile, "can", lambda *_: False)
    for url in (item.get_absolute_url(), "/inbox/"):
        page = client.get(url).text
        assert re.search(r'no way to approve a plan.\s*<a href="https://agent.example/1"', page)
        assert "Approve plan" not in page


def test_a_refused_message_comes_back_in_its_form(client, session, remote, tick):
    remote.ask("Which one?")
    tick(2)
    EgressConsent.objects.all().delete()
    page = client.post(f"/sessions/{session.pk}/message/", {"message": "The second"})
    assert "The second</textarea>" in page.text
    assert "consent" in page.text
    assert not remote.messages


def test_a_finished_session_is_archived_unarchived_and_deleted(client, session, remote, tick):
    remote.complete()
    tick(2)
    url = f"/sessions/{session.pk}/"
    client.post(f"{url}archive/")
    assert remote.archived
    assert "Unarchive" in client.get(url).text
    client.post(f"{url}unarchive/")
    assert not remote.archived
    assert client.post(f"{url}delete/").status_code == 400
    client.post(f"{url}delete/", {"confirm": "yes"})
    assert "Deleted at Jules" in client.get(url).text


@pytest.mark.parametrize("part", ["activities/1/earlier/", "activities/1.txt", "screenshots/1/"])
def test_an_id_too_large_for_the_database_is_not_found(client, part):
    assert client.get(f"/sessions/{2**63}/{part}").status_code == 404


def test_a_viewer_reads_but_cannot_act(client, viewer, item):
    url = f"/sessions/{give_session(item, Phase.NEEDS_APPROVAL, remote_id='1').pk}/"
    client.force_login(viewer.user)
    for page in (url, "/inbox/"):
        assert "hx-post" not in client.get(page).text
    for action in ("approve", "message", "stop", "archive", "unarchive", "delete", "dismiss"):
        assert client.post(f"{url}{action}/", {"message": "Hi"}, headers=HTMX).status_code == 403


def test_a_retry_has_the_last_failure_in_its_prompt(client, session, remote, tick):
    remote.fail("The build ran out of memory")
    tick(2)
    retry = client.get(link(client.get("/inbox/"), "retry=1"))
    assert "out of memory" in retry.context["form"]["prompt"].value()

    plain = client.get(f"/items/{session.item_id}/dispatch/")
    assert "out of memory" not in plain.context["form"]["prompt"].value()
    assert re.search(r'data-adds-to-prompt="[^"]*out of memory', plain.text)
