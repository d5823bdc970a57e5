import re
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from django.contrib.staticfiles import finders
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import strip_tags

from backlog.items.edit import add_note
from backlog.models import AgentAccount, Installation, Patch
from backlog.sessions.lifecycle import On, move
from backlog.states import Phase, Status
from tests.samples import PULL_REQUEST, give_session

BADGE = re.compile(r'data-testid="jules-status-badge"><svg.*?#([\w-]+)"/></svg>(.*?)</span>')


@pytest.fixture
def client(client, member):
    client.force_login(member.user)
    return client


def words(response):
    return " ".join(strip_tags(response.text).split())


def test_the_board_makes_as_many_queries_for_many_cards_as_for_one(client, member, make_item):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert client.get("/").status_code == 200
        return len(captured)

    Installation.load()
    blocker = make_item()
    give_session(make_item(), Phase.WAITING)
    AgentAccount.objects.update(enabled=True)
    few = queries()
    for phase in Phase:
        make_item().blocked_by.add(blocker)
        give_session(make_item(), Phase.WAITING)
        give_session(
            make_item(assignee=member.user),
            phase,
            pull_request_url=PULL_REQUEST,
            failing_since=timezone.now(),
            remote_state_unknown=True,
        )
    assert queries() == few


def test_every_badge_has_its_wording_and_a_shape_of_its_own(client, make_item):
    for phase in Phase:
        give_session(make_item(), phase)
    badges = dict(BADGE.findall(client.get("/").text))
    assert set(badges.values()) == {f"Jules: {phase.label}" for phase in Phase}

    AgentAccount.objects.update(rejected_at=timezone.now())
    badges.update(BADGE.findall(client.get("/").text))
    assert "Jules: Reconnect required" in badges.values()
    sprite = ElementTree.parse(finders.find("icons.svg")).getroot()
    shapes = {symbol.get("id"): tuple(map(ElementTree.tostring, symbol)) for symbol in sprite}
    assert len({shapes[name] for name in badges}) == len(Phase) + 1


def test_a_session_in_trouble_says_so_on_its_card_and_its_page(client, item):
    earlier = timezone.now() - timedelta(minutes=28)
    session = give_session(item, phase_since=earlier, seen_at=earlier + timedelta(minutes=20))
    for fields, expected in [
        ({}, "Quiet for 28 min"),
        ({"problem": "Odd answer."}, "Odd answer."),
        ({"failing_since": earlier}, "8 min ago, retrying. Odd answer"),
        ({"remote_state": "DREAMING", "remote_state_unknown": True}, "DREAMING"),
    ]:
        session.update(**fields)
        for url in ("/", item.get_absolute_url()):
            assert expected in words(client.get(url))


def test_text_stays_text_and_only_safe_urls_become_links(client, member, make_item):
    text = "<i>leaning</i>"
    item = make_item(text, description=text, acceptance_criteria=[text])
    give_session(
        item, Phase.DONE, note=text, prompt=text, url="ftp://x", pull_request_url="ftp://x"
    )
    add_note(actor=member, item_id=item.pk, text=text)
    for url in (f"/?q={text}&label=", f"/?label={text}", f"/items/{item.pk}/"):
        html = client.get(url).text
        assert "&lt;i&gt;leaning" in html
        assert text not in html
        assert "ftp:" not in html


def test_a_viewer_sees_no_write_controls_and_is_refused(client, viewer, item, make_item, jules):
    running, archived = make_item(), make_item(status=Status.ARCHIVED)
    session = give_session(running)
    client.force_login(viewer.user)
    for url in ("/", "/archive/", *(i.get_absolute_url() for i in (item, running, archived))):
        controls = 'hx-get="(?!/legend/)|hx-post|draggable="true"|move-menu"'
        assert not re.search(controls, client.get(url).text)
    assert client.post(f"/items/{item.pk}/move/", {"status": "done"}).status_code == 403
    assert client.get(f"/sessions/{session.pk}/stop/").status_code == 403


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("/?q=%00", 400),
        ("/?ready=many", 400),
        ("/more/?status=ready&position=nan&item_id=1", 400),
        ("/live/?event=x", 400),
        (f"/items/{10**30}/", 404),
        ("/nowhere/", 404),
    ],
)
def test_a_bad_address_gets_an_error_page(client, url, status):
    response = client.get(url)
    assert (response.status_code, "Go to the board" in response.text) == (status, True)


def test_the_item_form_works_as_a_plain_page_and_keeps_refused_input(client, jules):
    assert "connect it to Jules" in client.get("/items/new/").text
    typed = {"title": "Plain", "status": "idea", "description": "Keep me", "repo": "shop"}
    refused = client.post("/items/new/", typed)
    assert "owner/name or as its GitHub URL" in refused.text
    assert "Keep me" in refused.text
    assert "Keep me" in client.post("/items/new/", {**typed, "repo": "a/b"}, follow=True).text


def test_a_patch_downloads_exactly(client, item):
    session = give_session(item, Phase.DONE)
    url = f"/sessions/{session.pk}/patch.diff"
    assert client.get(url).status_code == 404
    Patch.objects.create(session=session, diff="+é\r\n")
    assert url in client.get(item.get_absolute_url()).text
    assert client.get(url).content == "+é\r\n".encode()


def test_demo_pages_say_so(client, settings):
    assert "Agents are simulated" not in client.get("/").text
    settings.DEMO = True
    assert "Agents are simulated" in client.get("/").text


def test_a_card_is_drawn_again_only_when_it_would_differ(client, item, viewer, clock):
    def drawn():
        response = client.get("/")
        return "board/card.html" in [each.name for each in response.templates], response.text

    session = give_session(item)
    assert drawn()[0]
    assert not drawn()[0]
    session.update(note="No disk.")
    assert "No disk." in drawn()[1]
    AgentAccount.objects.update(rejected_at=item.created_at)
    assert "Reconnect in Settings" in drawn()[1]
    clock(5 * 60)
    assert ">5 min<" in drawn()[1]
    assert "card-move" in drawn()[1]
    client.force_login(viewer.user)
    assert "card-move" not in drawn()[1]


def test_a_poll_costs_three_queries_until_a_change(client, item, django_assert_num_queries):
    session = give_session(item)
    first = client.get("/live/").json()
    seen = {"revision": first["revision"], "event": first["event"]}
    with django_assert_num_queries(3):
        assert client.get("/live/", seen).status_code == 204
    move(session, On.FAILS, note="No disk.")
    [announced] = client.get("/live/", seen).json()["announcements"]
    assert announced["urgent"]
    assert all(fact in announced["text"] for fact in (str(item), "Jules: Failed", "No disk."))


def test_a_poll_reports_a_silent_poller_though_nothing_changed(client, clock):
    Installation.load()
    first = client.get("/live/").json()
    clock(600)
    assert "gone silent" not in first["banners"]
    assert "gone silent" in client.get("/live/", {"revision": first["revision"]}).json()["banners"]


def test_a_poll_notes_the_session_on_show_and_needs_a_sign_in(client, member, item):
    session = give_session(item)
    client.get("/live/", {"viewing": session.pk})
    session.refresh_from_db()
    assert session.viewed_at
    member.user.is_active = False
    member.user.save()
    assert client.get("/live/").status_code == 401


def test_a_search_shows_archived_matches_in_a_column_of_their_own(client, make_item):
    make_item("Café menu")
    make_item("Old cafe sign", status=Status.ARCHIVED)

    found = client.get("/", {"q": "cafe", "repo": "acme/shop", "ready": 40})
    board, archived = found.text.split('id="column-archived"')
    assert "2 matches (1 archived)" in words(found)
    assert ("Old cafe sign" in board, "Old cafe sign" in archived) == (False, True)
    assert 'href="/archive/?q=cafe&amp;repo=acme%2Fshop"' in board
    assert "Old cafe sign" in client.get("/archive/", {"q": "CAFÉ"}).text
    for query in ({}, {"q": "menu"}, {"repo": "acme/shop"}):
        assert "column-archived" not in client.get("/", query).text


def test_a_count_that_was_cut_short_says_so(client, make_item, monkeypatch):
    monkeypatch.setattr("backlog.queries.search.MOST_LISTED", 5)
    for _ in range(21):
        make_item(status=Status.DONE)
    page = words(client.get("/", {"q": "cart"}))
    assert ("20+ matches" in page, "Done 20+" in page) == (True, True)
