"""A slow connection drops no move, and a stale board undoes none."""

import pytest
from playwright.sync_api import expect

from backlog.items.move import move_item
from backlog.models import BacklogItem
from backlog.people.accounts import invite
from tests.browser.network import Held
from tests.conftest import PASSWORD
from tests.processes import wait_until

pytestmark = pytest.mark.slow


def move(page, item, entry):
    page.get_by_role("button", name=f"Move #{item.pk}", exact=True).click()
    page.get_by_role("menuitem", name=entry, exact=True).click()


def statuses():
    return list(BacklogItem.objects.order_by("pk").values_list("status", flat=True))


def test_quick_moves_are_all_sent_in_order(page, make_item):
    first, second = make_item(), make_item()
    page.goto("/")
    with Held(page, "**/move/"):
        move(page, first, "Idea")
        move(page, second, "Done")
        move(page, first, "Review")

    def arrived():
        page.wait_for_timeout(10)
        return statuses() == ["review", "done"]

    wait_until(arrived, statuses)
    expect(page.locator("#column-review .card")).to_have_count(1)


def test_a_card_that_a_colleague_has_moved_stays_moved(page, member, make_item):
    first, second, _ = (make_item(position=place) for place in range(3))
    page.route("**/live/?*", lambda route: route.fulfill(status=204))
    page.goto("/")
    move_item(actor=member, item_id=first.pk, status="done")
    move(page, first, "Move down")
    expect(page.get_by_role("alert")).to_contain_text("member has moved")
    expect(page.locator("#column-done .card")).to_have_count(1)

    page.get_by_label("Select all in Ready").click()
    expect(page.locator("#selection-count")).to_have_text("2 selected")
    move_item(actor=member, item_id=second.pk, status="archived")
    page.locator("#selection").get_by_role("button", name="Move").click()
    page.get_by_label("Move to").select_option("idea")
    page.get_by_role("dialog").get_by_role("button", name="Move").click()
    expect(page.get_by_role("dialog")).to_contain_text("gone to Archived")
    assert statuses() == ["done", "archived", "idea"]


def test_the_selection_and_the_place_in_a_column_survive_back_and_clear(page, make_item):
    items = [make_item(f"Task {number}", position=number) for number in range(35)]
    far = page.get_by_role("link", name="Task 30")
    page.goto("/")
    page.get_by_role("button", name="Load more").click()
    page.get_by_label(f"Select #{items[30].pk}", exact=True).check()
    far.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Task 30")

    page.go_back()
    expect(far).to_be_in_viewport()
    expect(page.locator("#selection-count")).to_have_text("1 selected")

    page.get_by_role("searchbox").fill("Task 7")
    expect(far).to_have_count(0)
    page.get_by_role("link", name="Clear").click()
    expect(far).to_be_in_viewport()
    expect(page.get_by_label(f"Select #{items[30].pk}", exact=True)).to_be_checked()


def test_a_second_sign_in_tab_and_a_double_click_on_a_link_both_get_in(open_page, admin):
    first = open_page()
    second = first.context.new_page()
    for tab in (first, second):
        tab.goto("/login/?next=/inbox/")
    for tab in (first, second):
        tab.get_by_label("Username").fill("admin")
        tab.get_by_label("Password").fill(PASSWORD)
        tab.get_by_role("button", name="Sign in").click()
        expect(tab.get_by_role("heading", level=1)).to_have_text("Inbox")

    newcomer = open_page()
    newcomer.goto("/access/" + invite(actor=admin, role="member").split("/access/")[1])
    newcomer.get_by_label("Username").fill("sam")
    for label in ("Password", "Password again"):
        newcomer.get_by_label(label, exact=True).fill(PASSWORD)
    newcomer.get_by_role("button", name="Create account").dblclick()
    expect(newcomer.get_by_text("signed in as sam")).to_be_visible()


def test_a_move_that_fails_is_not_hidden_by_the_next(page, make_item):
    first, second = make_item(), make_item()
    page.goto("/")
    with Held(page, "**/move/", then="abort"):
        move(page, first, "Idea")
        move(page, second, "Done")
        move(page, first, "Review")
    expect(page.locator("#column-done .card")).to_have_count(1)
    expect(page.get_by_role("alert")).to_contain_text(f"#{first.pk} may not have moved")
    assert statuses() == ["ready", "done"]
