import pytest

from dispatcher.management.commands.serve import adopt_address

TYPED = {"Host": "board.lan:8000"}


@pytest.fixture
def on_every_interface(client, admin, settings, tmp_path):
    settings.DATA_DIR, settings.ALLOWED_HOSTS, settings.PUBLIC_URL = tmp_path, [], ""
    adopt_address("0.0.0.0", 8000)
    client.force_login(admin.user)


@pytest.mark.parametrize(
    ("path", "fields", "link"),
    [
        ("people/invite/", {"role": "member"}, "/access/"),
        ("assistants/new/", {"label": "laptop"}, "/mcp"),
        ("runners/new/", {"name": "box"}, " DISPATCHER_RUNNER_TOKEN"),
    ],
)
def test_a_link_to_copy_has_the_address_that_was_typed(
    client, on_every_interface, path, fields, link
):
    page = client.post(f"/settings/{path}", fields, headers=TYPED).text
    assert f"http://board.lan:8000{link}" in page
    assert "127.0.0.1" not in page


def test_notifications_say_what_to_set_until_it_is(client, on_every_interface, settings):
    assert "DISPATCHER_URL" in client.get("/settings/notifications/", headers=TYPED).text
    settings.ALLOWED_HOSTS = ["board.lan"]
    assert "DISPATCHER_URL" not in client.get("/settings/notifications/", headers=TYPED).text


def test_an_unlisted_host_is_told_what_to_set(client, db):
    answer = client.get("/", headers=TYPED)
    assert answer.status_code == 400
    assert "DISPATCHER_URL" in answer.text
