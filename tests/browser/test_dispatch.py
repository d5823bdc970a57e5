import re

import pytest
from playwright.sync_api import expect

from tests.conftest import REPO

pytestmark = pytest.mark.usefixtures("live_server", "jules")


def tab_to(page, test_id):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.dataset.testid") == test_id:
            return
    pytest.fail(f"Tab never reaches {test_id}")


def open_dialog(page):
    page.goto("/")
    tab_to(page, "dispatch-to-jules")
    page.keyboard.press("Enter")
    expect(page.get_by_test_id("jules-dispatch-branch")).to_be_focused()
    return page.get_by_test_id("jules-dispatch-dialog")


def test_a_first_dispatch_by_keyboard_alone(page, jules, make_item, axe):
    item = make_item(description="It ignores tax.", acceptance_criteria=["Tax is added"])
    dialog = open_dialog(page)
    expect(page.get_by_test_id("jules-dispatch-branch")).to_have_value("trunk")
    expect(dialog).to_contain_text(f"contents of {REPO} to Google")
    expect(dialog).to_contain_text("3 of 3 slots free")
    axe(page)

    submit = page.get_by_test_id("jules-dispatch-submit")
    tab_to(page, "jules-egress-confirm")
    for enabled in (False, True, False):
        expect(submit).to_be_enabled(enabled=enabled)
        page.keyboard.press("Space")
    tab_to(page, "jules-dispatch-submit")
    page.keyboard.press("Enter")

    expect(dialog).to_be_hidden()
    expect(page.get_by_test_id("jules-status-badge")).to_contain_text("Jules: Queued")
    expect(page.locator("main :focus")).to_contain_text(item.title)
    (sent,) = jules.sessions
    assert all(words in sent.prompt for words in (item.title, "It ignores tax.", "Tax is added"))
    assert sent.automation_mode == "AUTO_CREATE_PR"


def test_escape_sends_nothing_and_returns_focus_to_the_button(page, jules, item):
    dialog = open_dialog(page)
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    expect(page.get_by_test_id("dispatch-to-jules")).to_be_focused()
    assert not jules.sessions


def test_refusals_keep_the_dialog_and_its_input_until_one_session_starts(
    page, jules, consent, item, axe
):
    dialog = open_dialog(page)
    branch, prompt, submit = (
        page.get_by_test_id(f"jules-dispatch-{name}") for name in ("branch", "prompt", "submit")
    )
    branch.fill("unpushed")
    prompt.fill("Keep </textarea> these words")
    submit.click()
    expect(branch).to_have_accessible_description(re.compile("not on GitHub"))
    expect(branch).to_be_focused()

    source = jules.sources.pop(REPO)
    branch.fill("dev")
    submit.click()
    expect(dialog.get_by_role("alert")).to_contain_text("not connected")
    expect(dialog.get_by_role("alert")).to_be_focused()
    expect(branch).to_have_value("dev")
    expect(prompt).to_have_value("Keep </textarea> these words")
    axe(page)

    jules.sources[REPO] = source
    jules.latency = 0.2
    submit.dblclick()
    expect(dialog).to_be_hidden()
    assert len(jules.sessions) == 1


def test_the_dialog_is_also_a_page_that_fits_a_phone(open_page, member, jules, item, axe):
    page = open_page(member, viewport={"width": 375, "height": 700})
    page.goto(f"/items/{item.pk}/dispatch/")
    expect(page.get_by_test_id("jules-dispatch-submit")).to_be_disabled()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    axe(page)
    page.get_by_test_id("jules-egress-confirm").check()
    page.get_by_test_id("jules-dispatch-submit").click()
    page.wait_for_url(f"**{item.get_absolute_url()}")
    assert len(jules.sessions) == 1
