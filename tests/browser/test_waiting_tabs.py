"""Tabs of a real `serve`, which holds their requests until it has news."""

import pytest
from playwright.sync_api import expect

from tests.conftest import PASSWORD, REPO
from tests.dispatcher.journeys import assistant_at, set_up_for_jules
from tests.nginx import BARE, HOST, start_nginx
from tests.processes import Deployment, free_port

pytestmark = pytest.mark.slow


def signed_in(context, url):
    page = context.new_page()
    page.goto(url)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#board")).to_be_visible()
    return page


def card(page, title):
    return page.locator(".card", has_text=title)


def test_ten_tabs_behind_nginx_are_sent_each_change_and_can_still_act(new_context, tmp_path):
    port = free_port()
    url = f"https://{HOST}:{port}"
    with Deployment(tmp_path, DISPATCHER_URL=url) as deployment:
        token = set_up_for_jules(deployment)
        trust = start_nginx(deployment, BARE, port=port, upstream=deployment.serve().url)
        assistant = deployment.enter_context(assistant_at(url, token, verify=trust))
        assistant.call("create_item", title="First", repo=REPO, status="ready")
        context = new_context(ignore_https_errors=True)
        own, *boards = [signed_in(context, url), *(context.new_page() for _ in range(9))]
        own.goto(f"{url}/items/1/")
        fetched = []
        for page in boards:
            page.goto(url)
            page.on("request", lambda request: fetched.append(request.url))

        for title in ("Second", "Third"):
            assistant.call("update_item", item_id=1, title=title)
            expect(own.get_by_role("heading", level=1)).to_have_text(title)
            for page in boards:
                expect(card(page, title)).to_be_visible()
        assert fetched
        assert [
            each for each in fetched if "/live/wait?" not in each and "/static/" not in each
        ] == []

        boards[0].get_by_role("button", name="Move #1").click()
        boards[0].get_by_role("menuitem", name="Done").click()
        for page in boards:
            expect(card(page.locator("#column-done"), "Third")).to_be_visible()


def test_a_tab_follows_its_filter_a_restart_and_a_sign_out(new_context, tmp_path):
    with Deployment(tmp_path) as deployment:
        token, port = set_up_for_jules(deployment), free_port()
        server = deployment.serve(port=port)

        def create(*titles):
            with assistant_at(server.url, token) as assistant:
                for title in titles:
                    assistant.call("create_item", title=title, repo=REPO)

        page = signed_in(new_context(), server.url)
        create("Mend the cart", "Paint the door")
        expect(page.locator(".card")).to_have_count(2)
        page.get_by_label("Search").fill("cart")
        expect(page.locator(".card")).to_have_count(1)
        create("Oil the door", "Empty the cart")
        expect(card(page, "Empty the cart")).to_be_visible()
        expect(page.locator(".card")).to_have_count(2)
        expect(page.get_by_label("Search")).to_be_focused()

        assert server.stop() == 0
        expect(page.locator("#offline")).to_be_visible()
        server = deployment.serve(port=port)
        expect(page.locator("#offline")).to_be_hidden()
        create("Weigh the cart")
        expect(page.locator(".card")).to_have_count(3)

        other = page.context.new_page()
        other.goto(server.url)
        other.get_by_role("button", name="Account: admin").click()
        other.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("button", name="Sign in")).to_be_visible()
