"""A real nginx, with real TLS, in front of a board."""

import socket
import ssl
from contextlib import suppress

import trustme

from tests import requirements
from tests.processes import wait_until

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
