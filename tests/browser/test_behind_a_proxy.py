"""A board with only DISPATCHER_URL set, behind nginx and real TLS."""

import sys

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.test_first_run import create_item
from tests.conftest import PASSWORD
from tests.dispatcher.journeys import assistant_at, set_up_for_jules, sign_in
from tests.dispatcher.manual import example
from tests.nginx import BARE, HOST, start_nginx
from tests.processes import PATIENCE_SECONDS, Deployment, free_port

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address"),
]


@pytest.mark.parametrize("site", [example("nginx"), BARE], ids=["documented", "bare"])
def test_sign_in_htmx_and_mcp_work(site, new_context, tmp_path):
    port = free_port()
    url = f"https://{HOST}:{port}"
    with Deployment(tmp_path, DISPATCHER_URL=url) as deployment:
        token = set_up_for_jules(deployment)
        server = deployment.serve()
        trust = start_nginx(deployment, site, port=port, upstream=server.url)

        page = new_context(ignore_https_errors=True).new_page()
        assert "max-age" in page.goto(f"{url}/inbox").headers["strict-transport-security"]
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        expect(page).to_have_url(f"{url}/inbox/")
        assert {cookie["secure"] for cookie in page.context.cookies()} == {True}
        expect(create_item(page, "From the browser")).to_be_visible()

        with assistant_at(url, token, verify=trust) as assistant:
            item = assistant.call("create_item", title="From an assistant", repo="acme/shop")
        assert item["url"] == f"{url}/items/2/"
        expect(page.locator(".card", has_text="From an assistant")).to_be_visible()

        elsewhere = {
            "headers": {"Origin": "https://elsewhere.example"},
            "timeout": PATIENCE_SECONDS,
        }
        with httpx.Client(base_url=url, verify=trust, trust_env=False, **elsewhere) as forger:
            assert sign_in(forger).status_code == 403

        plain = {"X-Forwarded-Proto": "http"}
        assert server.get("/inbox/?a=b", headers=plain).headers["location"] == f"{url}/inbox/?a=b"
        assert server.get("/healthz", headers=plain).status_code == 200
        assert server.get("/healthz").status_code == 200
