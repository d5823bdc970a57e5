import pytest
from playwright.sync_api import expect

from backlog.fleet.runners import authenticate
from backlog.models import Repository, Runner
from tests.conftest import REPO

pytestmark = pytest.mark.slow

PHONE = {"width": 375, "height": 800}


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_from_a_new_board_to_a_first_dispatch_on_one_page(page, make_runner, poll, axe):
    step, dialog = page.locator("[aria-current=step]"), page.get_by_role("dialog")
    page.goto("/")
    page.get_by_role("link", name="Get started").click()
    page.get_by_role("switch", name="Enable Claude Code").click()
    expect(step.get_by_role("link", name="Add a runner")).to_be_visible()
    axe(page)

    runner = make_runner()
    poll(page)
    expect(page.locator("#agent-claude")).to_contain_text("Runner online")
    step.get_by_role("link", name="New item").click()
    dialog.get_by_label("Title").fill("Fix the cart total")
    dialog.get_by_label("Repository").fill(REPO)
    dialog.get_by_role("button", name="Create item").click()

    step.get_by_role("link", name="Dispatch to Claude Code").click()
    page.get_by_test_id("jules-egress-confirm").check()
    page.get_by_test_id("jules-dispatch-submit").click()
    expect(page.get_by_role("link", name="Follow it")).to_be_visible()
    expect(step).to_have_count(0)
    assert [job.assignment["repo"] for job in runner.sessions] == [REPO]


@pytest.mark.parametrize("in_a_modal", [True, False])
def test_a_double_click_adds_one_runner_and_leaves_its_token_on_show(page, in_a_modal):
    page.goto("/settings/runners/" if in_a_modal else "/settings/runners/new/")
    if in_a_modal:
        page.get_by_role("link", name="Add a runner").click()
    page.get_by_label("Name").fill("laptop")
    # The second click comes while the first one's request is under way.
    page.get_by_role("button", name="Add runner").evaluate(
        "button => { button.click(); setTimeout(() => button.click(), 10) }"
    )
    token = page.locator("pre", has_text="bdr_").last
    assert authenticate(token.inner_text()) == Runner.objects.get()

    # Or it comes after the answer, and lands on Done.
    page.wait_for_load_state()
    done = page.locator(".button", has_text="Done")
    done.dispatch_event("click", {"detail": 2})
    expect(token).to_be_visible()
    done.click()
    expect(token).to_be_hidden()
    expect(page.get_by_role("region", name="laptop")).to_contain_text("Not started")


def test_a_runner_is_followed_live_and_removed_on_a_phone(open_page, admin, runner, poll, axe):
    page = open_page(admin, viewport=PHONE)
    page.goto("/settings/runners/")
    card = page.get_by_role("region", name="build-box")
    expect(card).to_contain_text("Online")
    runner.sandboxed = False
    runner.leave()
    poll(page)
    expect(card).to_contain_text("Offline")
    expect(card).to_contain_text("No sandbox")
    assert fits(page)
    axe(page)
    card.get_by_role("link", name="Remove").click()
    page.get_by_role("button", name="Remove runner").click()
    expect(page.get_by_text("No runners yet")).to_be_visible()


def test_an_agent_is_added_and_made_a_repositorys_default(page, item, axe):
    page.goto("/settings/")
    page.get_by_role("link", name="Add an agent").click()
    dialog = page.get_by_role("dialog")
    for label, value in {"Label": "Goose", "Name": "goose", "Recipient": "Mistral"}.items():
        dialog.get_by_label(label).fill(value)
    page.keyboard.press("Enter")
    expect(page.locator("pre")).to_contain_text("[agents.goose]")
    axe(page)

    Repository.objects.update(default_agent="claude", default_model="opus")
    page.goto(f"/settings/repositories/{REPO}/")
    page.get_by_label("Default agent").select_option("Goose")
    expect(page.get_by_label("Default model")).to_be_empty()


def test_settings_stays_on_an_agent_that_is_switched_off(page, jules):
    page.goto("/settings/")
    switch = page.get_by_role("switch", name="Enable Jules")
    switch.click()
    expect(switch).not_to_be_checked()
