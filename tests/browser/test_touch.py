"""The main jobs on a phone, with taps alone."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_an_item_is_made_moved_dispatched_steered_and_finished(open_page, admin, jules, tick, poll):
    page = open_page(admin, viewport={"width": 375, "height": 740}, has_touch=True, is_mobile=True)

    def tap(name, within=page):
        within.get_by_role("button", name=name, exact=True).tap()

    dialog = page.get_by_role("dialog")
    page.goto("/")
    tap("New item")
    page.get_by_label("Title").fill("Round the total")
    dialog.get_by_label("Repository").fill("acme/shop")
    page.get_by_label("Status").select_option("idea")
    tap("Create item")
    page.locator(".card-select").tap()
    tap("Move", page.locator("#selection"))
    tap("Move", dialog)

    page.get_by_test_id("dispatch-to-jules").tap()
    page.get_by_test_id("jules-egress-confirm").tap()
    page.get_by_test_id("jules-dispatch-submit").tap()
    expect(page.get_by_test_id("jules-status-badge")).to_have_text("Jules: Queued")

    [remote] = jules.sessions
    remote.propose_plan()
    tick()
    page.get_by_role("link", name="Inbox").tap()
    tap("Approve plan")
    expect(page.get_by_text("Plan approved")).to_be_visible()
    remote.complete()
    tick()
    poll(page)
    tap("Mark done")
    expect(page.get_by_text("to Done")).to_be_visible()

    page.get_by_role("link", name="Board", exact=True).tap()
    page.locator(".card-move").tap()
    page.get_by_role("menuitem", name="Archive").tap()
    expect(page.get_by_text("Archived #")).to_be_visible()
