"""The certified `oidc-provider` package, on loopback."""

import json
from contextlib import contextmanager
from pathlib import Path

from tests import requirements
from tests.processes import Process, free_port

CLIENT_ID, SECRET = "the-board", "a-dummy-client-secret"


def person(address, *, verified=True, groups=()):
    name = address.partition("@")[0]
    claims = {"email": address, "email_verified": verified, "groups": list(groups)}
    return {"preferred_username": name, **claims}


@contextmanager
def provider_for(board_url, folder, people):
    """Gives its address. `people` has each subject's claims."""
    (node, library), issuer = requirements.oidc_provider(), f"http://127.0.0.1:{free_port()}"
    client = {
        "client_id": CLIENT_ID,
        "client_secret": SECRET,
        "redirect_uris": [f"{board_url}/sso/oidc/callback/"],
    }
    options = {"library": library.as_uri(), "issuer": issuer, "client": client, "people": people}
    command = [node, Path(__file__).with_suffix(".mjs"), json.dumps(options)]
    process = Process(command, env={}, log=folder / "provider.log")
    try:
        process.wait_for("Listening")
        yield issuer
    finally:
        process.kill()


def sign_on(page, subject, *, by="Continue with single sign-on"):
    page.get_by_text(by, exact=True).click()
    page.get_by_role("link", name=subject, exact=True).click()
