import pytest

from backlog.web import health

STRICT = {
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
}


def policy_of(response):
    return set(response["Content-Security-Policy"].split("; "))


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/", {}, 200),
        ("/static/logo.svg", {}, 200),
        ("/inbox", {}, 301),
        ("/", {"Host": "elsewhere.example"}, 400),
        ("/items/new/", {}, 403),
        ("/nowhere/", {}, 404),
    ],
)
def test_every_answer_carries_the_policy(client, viewer, path, headers, status):
    client.force_login(viewer.user)
    response = client.get(path, headers=headers)

    assert (response.status_code, policy_of(response)) == (status, STRICT)


def test_so_does_the_page_for_a_crash(client, monkeypatch):
    monkeypatch.setattr(health, "poller_silent_since", lambda: 1 / 0)
    client.raise_request_exception = False
    response = client.get("/healthz")

    assert (response.status_code, policy_of(response)) == (500, STRICT)
