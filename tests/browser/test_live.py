import re

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from backlog.items.edit import add_note, create_item, update_item
from backlog.items.move import move_item
from backlog.sessions.lifecycle import On, move
from backlog.states import Phase
from tests.samples import give_session

pytestmark = pytest.mark.slow


def test_an_update_keeps_focus_scroll_loaded_cards_and_an_open_menu(page, member, make_item, poll):
    items = [make_item(f"Item {n}", position=n) for n in range(45)]
    page.goto("/")
    page.get_by_role("button", name="Load more").click()
    link = page.get_by_role("link", name="Item 20", exact=True)
    expect(link).to_be_focused()
    page.keyboard.press("m")
    place = link.bounding_box()

    move_item(actor=member, item_id=items[0].pk, status="done")
    poll(page)
    expect(page.locator("#cards-done .card")).to_have_count(1)
    expect(page.locator("#cards-ready .card")).to_have_count(40)
    expect(page.get_by_role("menuitem").first).to_be_focused()
    assert link.bounding_box() == place
    page.keyboard.press("Escape")
    expect(link).to_be_focused()

    move_item(actor=member, item_id=items[20].pk, status="idea")
    poll(page)
    expect(page.locator("#cards-idea .card-title")).to_be_focused()
    page.get_by_role("button", name="Load more").click()
    expect(page.locator("#cards-ready .card")).to_have_count(43)


def test_an_update_waits_for_a_drag(page, member, item, poll):
    page.goto("/")
    page.hover(f"#item-{item.pk}")
    page.mouse.down()
    page.hover("#cards-review")
    page.hover("#cards-done")
    create_item(actor=member, title="Meanwhile")
    poll(page)
    expect(page.locator("#column-done")).to_have_class(re.compile("drop-here"))
    expect(page.get_by_text("Meanwhile")).to_have_count(0)
    page.mouse.up()
    expect(page.locator("#cards-ready .card-title")).to_have_text(["Meanwhile"])
    expect(page.locator("#cards-done .card-title")).to_have_text([item.title])


def test_an_update_keeps_a_half_typed_note_and_an_open_prompt(page, member, item, poll):
    give_session(item, prompt="The exact words", remote_id="1")
    page.goto(item.get_absolute_url())
    page.get_by_text("Prompt sent").click()
    page.get_by_label("Note").press_sequentially("Half")
    add_note(actor=member, item_id=item.pk, text="From elsewhere")
    update_item(actor=member, item_id=item.pk, acceptance_criteria=["A new section"])
    poll(page)
    expect(page.get_by_text("A new section")).to_be_visible()
    expect(page.get_by_text("The exact words")).to_be_visible()

    page.keyboard.type(" done")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".note .prose")).to_have_text(["From elsewhere", "Half done"])
    expect(page.get_by_label("Note")).to_have_value("")


def test_changes_are_announced_once_and_only_failure_assertively(page, member, item, poll):
    session = give_session(item, Phase.QUEUED)
    move(session, On.RUNS)
    page.goto("/")
    polite, assertive = page.locator("#announce-polite p"), page.locator("#announce-assertive p")

    move(session, On.ASKS)
    poll(page)
    expect(polite).to_have_text([f"{item}. Jules: Reply needed"])
    expect(page).to_have_title(re.compile(r"^\(1\) Board"))
    expect(assertive).to_have_count(0)

    move(session, On.FAILS, note="No disk.")
    poll(page)
    expect(page.locator("#cards-ready").get_by_test_id("jules-status-badge")).to_have_text(
        "Jules: Failed"
    )
    create_item(actor=member, title="Unrelated")
    poll(page)
    expect(page.get_by_text("Unrelated")).to_be_visible()
    expect(assertive).to_have_text([re.compile(f"{item}.*Jules: Failed.*No disk")])
    expect(polite).to_have_count(1)
    expect(page).to_have_title(re.compile(r"^\(1\) Board"))


def test_a_lost_server_is_shown_and_an_expired_sign_in_leads_to_the_form(page, poll):
    page.clock.install()
    page.goto("/")
    page.context.set_offline(True)
    page.clock.fast_forward(5000)
    expect(page.get_by_text("Cannot reach the server")).to_be_visible()
    page.context.set_offline(False)
    poll(page)
    expect(page.get_by_text("Cannot reach the server")).to_be_hidden()

    Session.objects.all().delete()
    poll(page)
    expect(page).to_have_url(re.compile(r"/login/\?next=/$"))


def test_ages_tick_without_the_server(page, item):
    page.clock.install()
    page.goto("/")
    page.context.set_offline(True)
    page.clock.fast_forward("02:01:00")
    expect(page.locator(".card time")).to_have_text("2 h")
