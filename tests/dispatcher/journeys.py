"""What a person or an assistant does with a board that runs in other processes."""

import re
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal

from tests.conftest import PASSWORD, REPO
from tests.mcp.harness import Assistant, connected
from tests.processes import wait_until


def set_up_for_jules(deployment):
    """An admin, Jules switched on and consent for REPO. Gives the admin's token."""
    deployment.run("user", "add", "admin", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    deployment.run("agent", "enable", "jules")
    deployment.run("consent", "grant", REPO, "--agent", "jules")
    return deployment.run("token", "create", "admin").stdout.strip()


@contextmanager
def assistant_at(url, token, **options):
    with (
        start_blocking_portal() as portal,
        Assistant(portal, connected(f"{url}/mcp", token, **options)) as assistant,
    ):
        yield assistant


def dispatch_to_the_end(url, token, jules):
    """Take a new item to its pull request, and give the item."""
    with assistant_at(url, token) as assistant:
        before = len(jules.sessions)
        session = assistant.call("create_session", prompt=f"Fix total {before}", repo=REPO)
        [remote] = wait_until(lambda: jules.sessions[before:])
        remote.complete()
        ended = assistant.call("wait_for_session", session_id=session["id"])
        assert ended["pull_request_url"] == remote.pull_request_url
        return assistant.call("get_item", item_id=session["item_id"])


def submit(client, path, *, form_at=None, **fields):
    """Post with the CSRF token of the page that holds the form, and give the answer."""
    page = client.get(form_at or path).text
    token = re.search(r'"X-CSRFToken": "(\w+)"', page)[1]
    return client.post(path, data=fields, headers={"X-CSRFToken": token})


def sign_in(client, password=PASSWORD):
    return submit(client, "/login/", username="admin", password=password)
