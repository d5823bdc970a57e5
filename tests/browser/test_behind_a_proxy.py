"""A board with only DISPATCHER_URL set, behind nginx and real TLS."""

import socket
import ssl
import sys
from contextlib import suppress

import httpx
import pytest
import trustme
from playwright.sync_api import expect

from tests import requirements
from tests.browser.test_first_run import create_item
from tests.conftest import PASSWORD
from tests.dispatcher.journeys import assistant_at, set_up_for_jules, sign_in
from tests.dispatcher.manual import example
from tests.processes import PATIENCE_SECONDS, Deployment, free_port, wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address"),
]

# Unlike 127.0.0.1, this is an allowed host only because DISPATCHER_URL says so.
HOST = "127.0.0.2"
# It rewrites Host to the upstream's, and sends no X-Forwarded header.
BARE = """server {
    listen 443 ssl;
    ssl_certificate /etc/ssl/board.pem;
    ssl_certificate_key /etc/ssl/board.key;
    location / { proxy_pass http://127.0.0.1:8000; }
}"""
TEMPORARY = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]


def start_nginx(deployment, site, *, port, upstream):
    """Gives the TLS context that trusts it."""
    folder, authority = deployment.folder, trustme.CA()
    certificate = authority.issue_cert(HOST)
    certificate.cert_chain_pems[0].write_to_path(folder / "board.pem")
    certificate.private_key_pem.write_to_path(folder / "board.key")
    site = (
        site.replace("listen 443", f"listen {HOST}:{port}")
        .replace("http://127.0.0.1:8000", upstream)
        .replace("/etc/ssl", str(folder))
    )
    paths = " ".join(f"{kind}_temp_path {kind};" for kind in TEMPORARY)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {paths}\n{site}\n}}"
    )
    program = requirements.program("nginx")
    nginx = deployment.start([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])

    def is_listening():
        with suppress(ConnectionError), socket.create_connection((HOST, port)):
            return True

    wait_until(is_listening, lambda: nginx.output)
    return ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())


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
