import re

import pytest
from playwright.sync_api import expect

from backlog import limits
from backlog.items.move import move_item
from backlog.models import EgressConsent
from backlog.sessions.queue import set_paused
from backlog.states import Status
from tests.browser.test_board import press, titles

pytestmark = pytest.mark.slow


def test_a_selection_survives_updates_and_reaches_unloaded_cards(
    page, admin, make_item, poll, monkeypatch
):
    monkeypatch.setattr(limits, "SELECTION_COUNT", 23)
    items = [make_item(f"Card {n}") for n in range(24)]
    page.goto("/")
    count = page.locator("#selection-count")
    press(page, "ArrowDown", "x")
    titles(page, "ready").nth(2).click(modifiers=["Shift"])
    expect(count).to_have_text("3 selected")

    move_item(actor=admin, item_id=items[1].pk, status=Status.IDEA)
    poll(page)
    expect(page.locator("#cards-idea .card-select")).to_be_checked()
    page.get_by_label("Select all in Ready").click()
    expect(count).to_have_text("23 selected")
    expect(page.get_by_role("alert")).to_contain_text("23 items at a time")

    page.get_by_role("button", name="Archive", exact=True).click()
    page.get_by_role("dialog").get_by_role("button", name="Archive").click()
    expect(page.locator(".card-title")).to_have_text(["Card 23"])
    expect(count).to_be_hidden()

    titles(page, "ready").focus()
    press(page, "x")
    expect(count).to_have_text("1 selected")
    press(page, "Escape")
    expect(count).to_be_hidden()


def test_a_selection_is_queued_with_consent_on_a_phone(
    open_page, admin, jules, github, cursor, make_item, axe
):
    set_paused(actor=admin, paused=True)
    make_item("Cart", status=Status.IDEA), make_item("Docs", repo="acme/docs", status=Status.IDEA)
    page = open_page(admin, viewport={"width": 375, "height": 800})
    page.goto("/")
    page.get_by_label("Select all in Idea").click()
    expect(page.locator("#selection-count")).to_have_text("2 selected")
    axe(page)

    press(page, "q")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Agent").select_option("jules")
    dialog.get_by_label("to Jules sends the contents of acme/shop").check()
    dialog.get_by_label("Agent").select_option("cursor")
    expect(dialog.get_by_label("to Cursor sends the contents of acme/shop")).not_to_be_checked()
    dialog.get_by_label("acme/shop").check()
    dialog.get_by_role("button", name="Queue").click()
    expect(dialog).to_contain_text(re.compile("Queued 1 item.* skipped 1"))
    assert [str(consent) for consent in EgressConsent.objects.all()] == ["acme/shop to cursor"]
    dialog.get_by_role("button", name="Select the skipped").click()
    expect(page.locator("#selection-count")).to_have_text("1 selected")
    expect(page.locator("#cards-ready")).to_contain_text("paused by admin")
    expect(page.locator("#cards-idea .card-select")).to_be_checked()

    page.get_by_role("link", name="Queue paused").click()
    axe(page)
    page.get_by_role("button", name="Cancel queued").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()


def test_the_other_dialogs_pass_axe(page, jules, item, axe):
    dialog = page.get_by_role("dialog")
    page.goto("/")
    page.get_by_label("Select all in Ready").click()
    for action in ("Label", "Repo", "Archive", "Move"):
        if dialog.is_visible():
            press(page, "Escape")
        page.get_by_role("button", name=action, exact=True).click()
        expect(dialog.get_by_role("heading")).to_contain_text(action, ignore_case=True)
        axe(page)
    dialog.get_by_role("button", name="Move").click()
    expect(dialog).to_contain_text("already in Ready")
    axe(page)

    page.goto("/settings/repositories/")
    page.get_by_role("link", name="Edit").click()
    expect(dialog).to_contain_text("Standing instructions")
    axe(page)


def test_the_board_fits_a_laptop_and_a_phone_sees_what_it_signs_in_to(open_page, admin, item):
    laptop = open_page(admin, viewport={"width": 1280, "height": 800})
    laptop.goto("/")
    expect(laptop.get_by_role("region", name="Done")).to_be_in_viewport(ratio=1)
    phone = open_page(viewport={"width": 375, "height": 800})
    phone.goto("/login/")
    expect(phone.locator(".brand")).to_be_visible()


def test_queue_it_waits_for_consent_like_dispatch(page, jules, item, make_item):
    item.blocked_by.add(make_item("First", status=Status.IDEA))
    page.goto("/")
    page.get_by_test_id("dispatch-to-jules").click()
    expect(page.get_by_role("button", name="Queue it")).to_be_disabled()
    page.get_by_test_id("jules-egress-confirm").check()
    page.get_by_role("button", name="Queue it").click()
    expect(page.get_by_test_id("jules-status-badge")).to_have_text("Jules: Waiting")
