"""What waiting tabs are told, and what that costs."""

import asyncio
import re
import time
from http import HTTPStatus

import httpx
import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from backlog.admin.roles import let_members_merge
from backlog.core.actors import Actor
from backlog.items.edit import add_note, update_item
from backlog.models import Installation, Poll, Role, User
from backlog.queries.pulse import Pulse
from backlog.sessions.dispatch import dispatch_item
from backlog.states import Phase
from backlog.web.live import waiting
from backlog.web.live.news import ROUND_SECONDS, Desk
from backlog.web.live.tabs import Tab
from tests.conftest import make_user
from tests.loops import run_apart


@pytest.fixture
def desk(db, clock):
    return Desk(clock=time.time)


@pytest.fixture
def open_tab(member):
    def open_(page="/", actor=member, **told):
        client, pulse = Client(), Pulse()
        client.force_login(actor.user)
        return Tab(
            session_key=client.session.session_key,
            drawn_for=str(actor.user.pk),
            revision=pulse.revision,
            event=pulse.last_event,
            count=pulse.needing_a_person,
            page=page,
            **told,
        )

    return open_


@pytest.fixture
def job(runner, member, item):
    dispatch_item(actor=member, item_id=item.pk, agent="claude")
    runner.check_in()
    [job] = runner.jobs.values()
    job.say("Starting.")
    item.refresh_from_db()
    return job


def following(tab, news):
    """The tab as it asks next."""
    told = {"revision": news["revision"], "event": news["event"], "count": news["needing_a_person"]}
    return Tab(**tab.model_dump() | told | {"drawing": (news.get("drawing") or {}).get("id", "")})


def fetching(answers):
    return {tab for tab, news in answers.items() if news["stale"] and "drawing" not in news}


def test_nothing_is_said_while_nothing_changes(desk, open_tab, item, django_assert_num_queries):
    tabs = [open_tab(page) for page in ("/", item.get_absolute_url(), "/inbox/", "")]
    assert desk.answer(tabs) == {}

    with django_assert_num_queries(1):
        assert desk.answer(tabs) == {}


def test_a_board_is_sent_whole_and_then_only_its_changed_card(desk, open_tab, member, make_item):
    first, *_ = (make_item(f"Item {number}") for number in range(5))
    tab = open_tab()
    update_item(actor=member, item_id=first.pk, title="Once")
    news = desk.answer([tab])[tab]
    held, tab = news["drawing"]["parts"], following(tab, news)
    assert "Once" in "".join(held)
    assert desk.answer([tab]) == {}

    update_item(actor=member, item_id=first.pk, title="Twice")
    parts = desk.answer([tab])[tab]["drawing"]["parts"]

    [new] = [part for part in parts if isinstance(part, str)]
    assert "Twice" in new
    whole = "".join(held[part] if isinstance(part, int) else part for part in parts)
    assert whole == "".join(held).replace("Once", "Twice")


def test_many_boards_cost_the_queries_of_one(desk, open_tab, member, item):
    def queries_for(count):
        tabs = [open_tab() for _ in range(count)]
        desk.answer(tabs)
        add_note(actor=member, item_id=item.pk, text="A note")
        with CaptureQueriesContext(connection) as queries:
            assert len(desk.answer(tabs)) == count
        return len(queries)

    assert queries_for(40) == queries_for(1)


@pytest.mark.parametrize("page", ["/", "/archive/", "/?q=cart"])
@pytest.mark.parametrize("role", Role)
def test_a_shared_page_is_the_same_for_everyone_in_a_role(open_tab, member, item, page, role):
    one, other = (Actor.of(make_user(name, role)) for name in ("ada", "bob"))
    tabs = [open_tab(page, one), open_tab(page, other)]
    update_item(actor=member, item_id=item.pk, assignee="ada")

    first, second = ("".join(Desk().answer([tab])[tab]["drawing"]["parts"]) for tab in tabs)

    assert first == second
    assert 'id="board"' in first
    assert not re.search("csrf|form_id", first, re.IGNORECASE)


def test_a_viewer_is_not_sent_a_members_board(desk, open_tab, member, viewer, item):
    tabs = open_tab(), open_tab(actor=viewer)
    add_note(actor=member, item_id=item.pk, text="A note")

    answers = desk.answer(tabs)

    has_move = ["card-move" in "".join(answers[tab]["drawing"]["parts"]) for tab in tabs]
    assert has_move == [True, False]


def test_a_board_that_cannot_be_drawn_is_left_to_its_tab(desk, open_tab, member, item):
    tab = open_tab("/?ready=many")
    add_note(actor=member, item_id=item.pk, text="A note")

    news = desk.answer([tab])[tab]

    assert (news["stale"], news["drawing"]) == (True, None)


def test_a_sessions_progress_reaches_its_own_page_alone(desk, open_tab, job, item, make_item):
    others = [open_tab(page) for page in ("/", "/inbox/", make_item().get_absolute_url())]
    own = open_tab(item.get_absolute_url(), viewing=item.latest_session_id)
    for step in (
        lambda: job.say("Reading the code."),
        lambda: job.work(patch="diff --git a/a b/a\n"),
        lambda: job.list_todo(["Read", "Write"]),
        lambda: job.spend(1200, 0.02),
    ):
        step()
        answers = desk.answer([own, *others])
        assert (set(answers), fetching(answers)) == ({own}, {own})
        own = following(own, answers[own])


def test_a_question_reaches_every_page(desk, open_tab, job):
    board, inbox, insights = open_tab(), open_tab("/inbox/"), open_tab("")
    job.ask("Which database?")

    answers = desk.answer([board, inbox, insights])

    assert Phase.NEEDS_REPLY.label in "".join(answers[board]["drawing"]["parts"])
    assert "Which database?" in "".join(answers[inbox]["drawing"]["parts"])
    assert not fetching(answers)
    for tab, news in answers.items():
        assert (news["needing_a_person"], len(news["announcements"])) == (1, 1)
        assert desk.answer([following(tab, news)]) == {}
    assert len(answers) == 3


def test_a_pushed_inbox_follows_who_may_merge(desk, open_tab, github, job, admin, tick):
    job.complete()
    github.pulls[0].set_check("tests", "success")
    tick(14)
    tab = open_tab("/inbox/")
    for allowed in (True, False):
        let_members_merge(actor=admin, allowed=allowed)
        assert ("/merge/" in "".join(desk.answer([tab])[tab]["drawing"]["parts"])) == allowed


def test_a_line_from_a_quiet_session_redraws_its_card(desk, open_tab, job, clock):
    clock(16 * 60)
    tab = open_tab()
    job.say("Still here.")

    assert "Quiet for" not in "".join(desk.answer([tab])[tab]["drawing"]["parts"])


def test_in_a_crowd_the_changed_items_page_is_first_and_none_is_passed_over(
    desk, open_tab, member, make_item, clock
):
    items = [make_item() for _ in range(30)]
    tabs = [open_tab(each.get_absolute_url()) for each in items]
    fetched = []
    for _ in range(11):
        add_note(actor=member, item_id=items[-1].pk, text="A note")
        answers = desk.answer(tabs)
        assert tabs[-1] in fetching(answers)
        fetched.append({tab.page for tab in fetching(answers)})
        tabs = [following(tab, answers[tab]) if tab in answers else tab for tab in tabs]
        clock(1.01)

    assert [len(pages) for pages in fetched] == [21] + [2] * 10
    assert len(set().union(*fetched)) == 30


@pytest.mark.parametrize("revision", ["", "999999"], ids=["asked afresh", "restored"])
def test_a_tab_whose_revision_says_nothing_is_brought_up_to_date(desk, open_tab, revision):
    tab = Tab(**open_tab("/queue/").model_dump() | {"revision": revision})

    assert fetching(desk.answer([tab])) == {tab}


def test_a_silent_poller_is_told_of_once(desk, open_tab, clock):
    tab = open_tab("/inbox/")
    clock(120)

    news = desk.answer([tab])[tab]

    assert "gone silent" in news["banners"]
    assert desk.answer([following(tab, news)]) == {}


def test_the_poller_hears_what_is_on_show(desk, open_tab, session, clock):
    tab = open_tab(f"/sessions/{session.pk}/", viewing=session.pk)
    clock(ROUND_SECONDS + 1)
    desk.answer([tab])

    assert Poll.objects.get().viewed_at


@pytest.mark.parametrize(
    "end",
    [
        lambda: Session.objects.all().delete(),
        lambda: Session.objects.update(expire_date=Installation.load().created_at),
        lambda: User.objects.filter(username="member").update(is_active=False),
        lambda: User.objects.filter(username="member").update(password="changed"),
    ],
    ids=["signed out", "expired", "deactivated", "new password"],
)
def test_an_ended_sign_in_is_sent_no_later_change(desk, open_tab, admin, item, end):
    tab = open_tab()
    assert desk.answer([tab]) == {}
    end()
    add_note(actor=admin, item_id=item.pk, text="A note")

    assert desk.answer([tab]) == {tab: HTTPStatus.UNAUTHORIZED}


def test_a_page_of_someone_who_signed_out_is_not_kept_up_by_the_next(desk, open_tab, admin):
    tab = Tab(**open_tab().model_dump() | {"drawn_for": str(admin.user.pk)})

    assert desk.answer([tab]) == {tab: HTTPStatus.UNAUTHORIZED}


def visit(work):
    async def run():
        transport = httpx.ASGITransport(waiting.WaitingRoom())
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await work(client)

    return run_apart(run())


@pytest.mark.django_db(transaction=True)
def test_a_browser_is_left_some_connections_and_its_waits_end_with_a_change(
    open_tab, member, item, settings, monkeypatch
):
    monkeypatch.setattr(waiting, "WAIT_SECONDS", 60)
    tab = open_tab()
    query = tab.model_dump(include={"revision", "event", "page"})
    headers = {
        "Cookie": f"{settings.SESSION_COOKIE_NAME}={tab.session_key}",
        "X-Drawn-For": tab.drawn_for,
    }

    def retitle():
        update_item(actor=member, item_id=item.pk, title="Changed")
        connection.close()

    async def ten_tabs(client):
        asking = [client.get(waiting.PATH, params=query, headers=headers) for _ in range(10)]
        answers = asyncio.as_completed(asking, timeout=30)
        early = [await next(answers) for _ in range(7)]
        await asyncio.to_thread(retitle)
        return early, [await each for each in answers]

    early, held = visit(ten_tabs)

    assert [each.status_code for each in early] == [204] * 7
    assert ["Changed" in each.text for each in held] == [True] * 3


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("", 401),
        ("page=//[", 401),
        ("event=x", 400),
        (f"viewing={10**30}", 400),
        ("revision=-1", 400),
        ("page=/%00", 400),
        ("page=https://example.com/", 400),
    ],
)
def test_a_stranger_or_a_bad_question_is_refused(query, status):
    assert visit(lambda client: client.get(f"{waiting.PATH}?{query}")).status_code == status
