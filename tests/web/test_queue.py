import re
from datetime import timedelta

import pytest
from django.utils import timezone

from backlog import limits
from backlog.items.edit import update_item
from backlog.items.move import move_item
from backlog.models import AgentAccount, AgentSession, EgressConsent, Installation, Repository
from backlog.sessions.queue import set_paused
from backlog.states import Phase, Priority, Status
from tests.conftest import REPO
from tests.samples import give_session
from tests.web.test_board import words
from tests.web.test_bulk import selection

FORM = {"agent": "jules", "repo": REPO, "branch": "trunk", "prompt": "As I typed it."}


@pytest.fixture
def client(client, member):
    client.force_login(member.user)
    return client


@pytest.fixture
def full(dispatch, make_item):
    """Jules with its one slot taken."""
    AgentAccount.objects.update(max_concurrent=1)
    return dispatch(make_item("Running"))


@pytest.fixture
def docs(jules, make_item):
    """An item in a repository that has no consent."""
    jules.add_source("acme/docs")
    return make_item("Docs", repo="acme/docs")


def phase(item):
    item.refresh_from_db()
    return item.latest_session and item.latest_session.phase


def consents():
    return set(EgressConsent.objects.values_list("agent", "repository__name"))


def test_the_dialog_offers_the_queue_only_when_waiting_would_help(
    client, dispatch, item, make_item
):
    url = f"/items/{item.pk}/dispatch/"
    assert "Queue it" not in words(client.get(url))
    AgentAccount.objects.update(max_concurrent=1)
    dispatch(make_item())
    assert "Queue it" in words(client.get(url))

    refused = words(client.post(url, FORM))
    assert "Queue it" in refused
    assert FORM["prompt"] in refused
    assert "Queue it" in words(client.post(url, {**FORM, "queue": "", "branch": "nope"}))
    assert phase(item) is None

    page = words(client.post(url, {**FORM, "queue": ""}, follow=True))
    assert f"Queued #{item.pk} for Jules" in page
    assert "Waiting for a Jules slot" in page
    assert "Prompt queued by member" in page
    assert item.sessions.get().prompt.startswith(FORM["prompt"])


def test_a_blocked_item_says_so_until_its_blocker_is_done(
    client, member, dispatch, item, make_item
):
    blocker = make_item("First this")
    update_item(actor=member, item_id=item.pk, blocked_by=[blocker.pk])
    reason = f"Blocked by #{blocker.pk}"
    assert reason in words(client.get("/"))
    assert "Queue it" in words(client.get(f"/items/{item.pk}/dispatch/"))
    assert f"Blocks {item} Ready" in words(client.get(blocker.get_absolute_url()))

    dispatch(item, queue=True)
    assert words(client.get("/")).count(reason) == 1
    move_item(actor=member, item_id=blocker.pk, status=Status.DONE)
    assert reason not in words(client.get("/"))
    assert f"Blocked by {blocker} Done" in words(client.get(item.get_absolute_url()))


def test_blockers_are_typed_as_numbers_and_mistakes_are_named(client, item, make_item):
    one, two = make_item(), make_item()

    def edit(target, typed):
        url = f"/items/{target.pk}/edit/"
        fields = client.get(url).context["form"].initial
        return client.post(url, {**fields, "blocked_by": typed})

    edit(item, f"#{one.pk},{two.pk} ")
    assert set(item.blocked_by.all()) == {one, two}
    assert f'value="#{one.pk}, #{two.pk}"' in client.get(f"/items/{item.pk}/edit/").text
    assert "That would make a cycle" in words(edit(one, str(item.pk)))
    assert "“SHOP-7” is not an item" in words(edit(item, "SHOP-7"))
    assert "There is no item 999999" in words(edit(item, "999999"))
    edit(item, "")
    assert not item.blocked_by.exists()


def test_an_archived_blocker_is_released_from_the_inbox(
    client, member, dispatch, item, make_item, tick
):
    blocker = make_item("Dropped")
    item.blocked_by.add(blocker)
    dispatch(item, queue=True)
    move_item(actor=member, item_id=blocker.pk, status=Status.ARCHIVED)
    assert f"Blocker archived {blocker}" in words(client.get("/inbox/"))
    release = f"/items/{item.pk}/release/"
    for page in ("/inbox/", "/queue/", item.get_absolute_url()):
        assert release in client.get(page).text

    client.post(release)
    tick()
    assert item.sessions.get().remote_id
    assert "Nothing needs you" in words(client.get("/inbox/"))


def test_the_queue_page_gives_order_reasons_and_times(client, dispatch, full, make_item, clock):
    AgentAccount.objects.update(max_daily=2)
    dispatch(make_item("Later"), queue=True)
    dispatch(make_item("Sooner", priority=Priority.URGENT), queue=True)
    clock(timedelta(minutes=30))
    page = words(client.get("/queue/"))
    assert re.search("1 Sooner .* Jules slot .* 2 Later .* daily cap .* Can start in 23 h", page)
    assert "Can start in 23 h" in words(client.get("/"))

    resumes = timezone.now() + timedelta(minutes=5, seconds=30)
    AgentAccount.objects.update(queue_resumes_at=resumes, queue_problem="No room.")
    assert re.search("again in 5 min.*No room", words(client.get("/queue/")))
    assert "Queue backing off" in words(client.get("/"))


def test_pausing_is_visible_and_resuming_starts_work(client, dispatch, item, tick):
    assert "member paused the queue" in words(client.post("/queue/pause/", follow=True))
    assert "Queue paused" in words(client.get("/"))
    dispatch(item, queue=True)
    tick()
    assert phase(item) == Phase.WAITING
    client.post("/queue/resume/")
    tick()
    assert item.sessions.get().remote_id


def test_cancelling_never_ends_work_that_has_started(client, dispatch, full, make_item):
    one, two = (dispatch(make_item(), queue=True).item for _ in range(2))
    client.post(f"/items/{one.pk}/cancel/")
    assert (phase(one), phase(two)) == (Phase.STOPPED, Phase.WAITING)
    assert "already started" in words(client.post(f"/items/{full.item_id}/cancel/"))
    client.post("/queue/cancel/")
    assert list(AgentSession.objects.open()) == [full]


def test_a_selection_is_queued_only_where_consent_is_ticked(client, member, jules, item, docs):
    set_paused(actor=member, paused=True)
    dialog = words(client.get("/bulk/queue/", selection(item, docs)))
    assert "missing for 2 repositories" in dialog
    assert "sends the contents of acme/docs to" in dialog

    ticks = ["jules:acme/docs", f"cursor:{REPO}", "jules:acme/unselected"]
    report = words(client.post("/bulk/queue/", selection(item, docs, consent=ticks)))
    assert consents() == {("jules", "acme/docs")}
    assert (phase(docs), phase(item)) == (Phase.WAITING, None)
    assert re.search(f"Queued 1 item.* skipped 1 .* no consent .* {item}", report)


def test_choosing_another_agent_grants_and_queues_nothing(client, cursor, docs):
    switch = selection(docs, agent="cursor", consent="cursor:acme/docs", switching="")
    assert "Dispatching to Cursor" in words(client.post("/bulk/queue/", switch))
    assert (consents(), phase(docs)) == (set(), None)


def test_the_dialog_warns_of_repositories_with_no_default_agent(client, cursor, item, docs):
    Repository.objects.named(REPO).update(default_agent="cursor")
    dialog = words(client.get("/bulk/queue/", selection(item, docs)))
    assert "default agent: acme/docs" in dialog
    assert f"Cursor sends the contents of {REPO}" in dialog


def test_the_dialog_warns_of_work_that_may_still_be_going_on(client, item, docs):
    give_session(item, Phase.FAILED, watch_until=timezone.now() + timedelta(hours=1))
    dialog = words(client.get("/bulk/queue/", selection(item, docs)))
    assert f"working on #{item.pk}," in dialog


def test_a_member_who_may_not_consent_is_sent_to_an_admin(client, docs):
    Installation.load()
    Installation.objects.update(members_may_consent=False)
    dispatch_url = f"/items/{docs.pk}/dispatch/"
    for dialog in (client.get("/bulk/queue/", selection(docs)), client.get(dispatch_url)):
        assert 'name="consent"' not in dialog.text
        assert 'href="/consent/jules/acme/docs/"' in dialog.text
    assert "Tick" not in words(client.post(dispatch_url, {**FORM, "repo": "acme/docs"}))
    ticked = client.post("/bulk/queue/", selection(docs, consent="jules:acme/docs"))
    assert (ticked.status_code, consents(), phase(docs)) == (403, set(), None)


def test_a_repository_is_configured_and_its_instructions_shown(client, admin, jules, consent, item):
    client.force_login(admin.user)
    url = f"/settings/repositories/{REPO}/"
    fields = {"instructions": "Run <make test>.", "review_limit": 0, "default_agent": "jules"}
    refused = words(client.post(url, fields))
    assert "limit must be from 1" in refused
    assert "Run &lt;make test&gt;." in refused

    listed = words(client.post(url, {**fields, "review_limit": 2}, follow=True))
    assert f"{REPO} Default: Jules Review limit: 2" in listed
    for dialog in (f"/items/{item.pk}/dispatch/", f"/bulk/queue/?items={item.pk}"):
        assert client.get(dialog).text.count("Run &lt;make test&gt;.") == 1


def test_a_full_queue_says_so_and_keeps_the_prompt(client, full, queue, make_item, monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_COUNT", 1)
    queue(make_item())
    item = make_item()

    page = words(client.post(f"/items/{item.pk}/dispatch/", {**FORM, "queue": ""}))

    assert "The queue is full" in page
    assert FORM["prompt"] in page
    assert phase(item) is None
