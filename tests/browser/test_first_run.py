"""The whole product as a person meets it: a real server process, agent server and browser."""

import pytest
from playwright.sync_api import expect

from tests.conftest import PASSWORD, REPO
from tests.processes import Deployment, wait_until

pytestmark = pytest.mark.slow


def create_item(page, title):
    page.get_by_role("link", name="Board", exact=True).click()
    page.get_by_role("button", name="New item").click()
    form = page.get_by_role("dialog")
    form.get_by_label("Title").fill(title)
    form.get_by_label("Repository").fill(f"https://github.com/{REPO}")
    form.get_by_role("button", name="Create item").click()
    return page.locator(".card", has_text=title)


def test_from_first_sign_in_to_a_pull_request_and_a_failure(new_context, jules_server, tmp_path):
    key = jules_server.key = "very-secret-0123456789"
    env = {"DISPATCHER_POLL_SECONDS": "1", "DISPATCHER_LOG_LEVEL": "DEBUG"}
    with Deployment(tmp_path, JULES_API_URL=jules_server.url, **env) as deployment:
        server = deployment.serve()
        page = new_context().new_page()

        page.goto(server.link)
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password", exact=True).fill(PASSWORD)
        page.get_by_label("Password again").fill(PASSWORD)
        page.get_by_role("button", name="Create account").click()

        page.get_by_role("switch", name="Enable Jules").click()
        page.get_by_label("API key").fill(key)
        page.get_by_role("button", name="Save key").click()
        expect(page.locator("#agent-jules")).to_contain_text("Key saved")

        good = create_item(page, "Fix the cart total")
        good.get_by_test_id("dispatch-to-jules").click()
        expect(page.get_by_test_id("jules-dispatch-submit")).to_be_disabled()
        page.get_by_test_id("jules-egress-confirm").check()
        page.get_by_test_id("jules-dispatch-submit").click()
        expect(page.get_by_role("region", name="In progress")).to_contain_text("Fix the cart")

        bad = create_item(page, "Upgrade the payments library")
        bad.get_by_test_id("dispatch-to-jules").click()
        page.get_by_test_id("jules-dispatch-submit").click()
        expect(page.get_by_role("region", name="In progress")).to_contain_text("Upgrade the")

        wait_until(lambda: len(jules_server.sessions) == 2, lambda: server.output)
        first, second = jules_server.sessions
        first.complete()
        second.fail("The dependencies would not install.")

        expect(good.get_by_test_id("jules-status-badge")).to_have_text("Jules: Needs Review")
        expect(good.get_by_role("link", name="Pull request")).to_have_attribute(
            "href", first.pull_request_url
        )
        expect(page.get_by_role("region", name="Review")).to_contain_text("Fix the cart")
        expect(bad.get_by_test_id("jules-status-badge")).to_have_text("Jules: Failed")
        expect(bad).to_contain_text("The dependencies would not install.")
        expect(page.get_by_role("region", name="Ready")).to_contain_text("Upgrade the")

        assert "jules session created" in server.output
        assert key not in server.output
        assert not any(key.encode() in file.read_bytes() for file in deployment.data_dir.iterdir())
