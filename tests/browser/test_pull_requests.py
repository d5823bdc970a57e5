import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_a_troubled_pull_request_is_fixed_from_the_inbox(page, github, remote, tick, axe):
    remote.complete()
    pull = github.pulls[-1]
    pull.set_check("unit tests", "failure")
    pull.review("CHANGES_REQUESTED", "Nearly there", [("cart.py", 3, "Round each line")])
    tick()
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto("/settings/github/")
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_text("connection works")).to_be_visible()
    axe(page)

    page.goto("/inbox/")
    axe(page)
    page.get_by_role("button", name="Ask the agent to fix this").click()
    message = page.get_by_role("dialog").get_by_label("Message")
    expect(message).to_be_focused()
    assert "cart.py:3: Round each line" in message.input_value()
    page.get_by_role("button", name="Send to Jules").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
