import re

import pytest
from playwright.sync_api import expect

from backlog.items.edit import update_item
from backlog.models import BacklogItem
from backlog.states import Phase, Status
from tests.samples import PULL_REQUEST, give_session


def titles(page, status):
    return page.locator(f"#cards-{status} .card-title")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_an_item_is_created_moved_and_opened_by_keyboard_alone(page, make_item):
    make_item("Older")
    page.goto("/")
    press(page, "c")
    expect(page.get_by_label("Title")).to_be_focused()
    page.keyboard.type("Newer")
    press(page, "Enter")
    expect(titles(page, "ready")).to_have_text(["Newer", "Older"])
    expect(page.get_by_role("button", name="New item")).to_be_focused()

    press(page, "ArrowDown", "m", "End", "ArrowUp", "Enter")
    expect(titles(page, "ready")).to_have_text(["Older", "Newer"])
    press(page, "m", "ArrowDown", "Enter")
    expect(titles(page, "in_progress")).to_be_focused()
    press(page, "ArrowLeft", "Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Older")


def test_letter_keys_can_be_turned_off(page):
    page.goto("/")
    press(page, "?")
    page.get_by_label("Use single-character shortcuts").uncheck()
    page.reload()
    press(page, "/")
    expect(page.get_by_role("searchbox")).not_to_be_focused()


def test_a_drop_moves_a_card_and_a_refused_drop_takes_it_back(page, make_item):
    loose, busy = make_item("Loose"), make_item("Busy")
    give_session(busy)
    make_item("Finished", status=Status.DONE)
    page.goto("/")
    page.drag_and_drop(f"#item-{loose.pk}", "#cards-done")
    expect(page.locator(".toast")).to_contain_text("to Done")
    page.drag_and_drop(f"#item-{busy.pk}", "#cards-done")
    expect(page.get_by_role("alert")).to_contain_text("Stop it first")
    expect(titles(page, "in_progress")).to_have_text(["Busy"])
    page.reload()
    expect(titles(page, "done")).to_have_text(["Finished", "Loose"])


def test_filters_are_kept_in_the_url(page, make_item):
    make_item("Cart"), make_item("Cart docs", repo="acme/docs"), make_item("Login")
    page.goto("/")
    press(page, "/")
    page.keyboard.type("cart")
    expect(titles(page, "ready")).to_have_text(["Cart", "Cart docs"])
    page.get_by_label("Filter by repository").select_option("acme/docs")
    expect(titles(page, "ready")).to_have_text(["Cart docs"])
    expect(page).to_have_url(re.compile(r"/\?q=cart&repo=acme%2Fdocs$"))
    page.reload()
    expect(page.get_by_label("Filter by repository")).to_have_value("acme/docs")
    expect(titles(page, "ready")).to_have_text(["Cart docs"])


def test_an_item_is_archived_and_restored_on_a_phone(open_page, member, item):
    page = open_page(member, viewport={"width": 375, "height": 700}, has_touch=True)
    page.goto("/")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.get_by_role("button", name=f"Move #{item.pk}").tap()
    page.get_by_role("menuitem", name="Archive").tap()
    expect(titles(page, "ready")).to_have_count(0)
    page.get_by_role("link", name="Archived").tap()
    page.get_by_role("button", name="Restore").tap()
    expect(page.get_by_text("Nothing is archived")).to_be_visible()
    assert BacklogItem.objects.get().status == Status.READY


def test_in_an_edit_conflict_neither_person_loses_text(page, member, item, axe):
    page.goto(item.get_absolute_url())
    press(page, "e")
    page.get_by_role("textbox", name="Description").fill("Mine")
    update_item(actor=member, item_id=item.pk, title="Their new title", description="Theirs")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("alert")).to_contain_text("member changed this")
    expect(page.get_by_label("Their description")).to_have_value("Theirs")
    mine = page.get_by_role("textbox", name="Description", exact=True)
    expect(mine).to_have_value("Mine")
    axe(page)
    mine.fill("Mine and theirs")
    page.get_by_label("Keep mine").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#description")).to_contain_text("Mine and theirs")
    expect(page.get_by_role("heading", level=1)).to_have_text("Their new title")
    expect(page.get_by_role("button", name="Edit")).to_be_focused()


def test_work_in_review_is_sent_back_or_marked_done(page, make_item):
    first, second = make_item(), make_item()
    for item in (first, second):
        give_session(item, Phase.NEEDS_REVIEW, pull_request_url=PULL_REQUEST)
    page.goto(first.get_absolute_url())
    expect(page.get_by_role("link", name="Pull request #42")).to_have_attribute(
        "href", PULL_REQUEST
    )
    page.get_by_role("button", name="Send back").click()
    page.get_by_label("Reason").fill("It needs a test")
    press(page, "Control+Enter")
    expect(page.locator("#timeline")).to_contain_text("It needs a test")
    expect(page.locator(".properties")).to_contain_text("Ready")

    page.goto(second.get_absolute_url())
    page.get_by_role("button", name="Mark done").click()
    expect(page.locator(".properties")).to_contain_text("Done")


def test_stopping_is_confirmed_and_gives_the_item_back(page, item, dispatch):
    dispatch(item)
    page.goto(item.get_absolute_url())
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Stop session").click()
    expect(page.get_by_test_id("jules-status-badge")).to_have_text("Jules: Stopped")
    expect(page.get_by_test_id("dispatch-to-jules")).to_be_enabled()


@pytest.mark.slow
def test_the_pages_pass_axe(page, member, make_item, jules, settings, axe):
    settings.DEMO = True
    make_item(repo=None, priority=1, assignee=member.user), make_item(status=Status.ARCHIVED)
    for phase in Phase:
        give_session(make_item(), phase, note="A note.", pull_request_url=PULL_REQUEST)
    item = make_item(description="# Why\n\n`code` and [a link](https://example.com)")
    update_item(actor=member, item_id=item.pk, labels=["bug", "ui"], acceptance_criteria=["Works"])
    give_session(item, Phase.FAILED, url="https://example.com/1")
    give_session(item, Phase.NEEDS_REPLY, url="https://example.com/2")

    for url in (item.get_absolute_url(), "/archive/", "/nowhere/", "/"):
        page.goto(url)
        axe(page)
    for keys, opened in [(["ArrowDown", "m"], "menu"), (["c"], "dialog"), (["?"], "dialog")]:
        press(page, *keys)
        expect(page.get_by_role(opened)).to_be_visible()
        axe(page)
        press(page, "Escape")
