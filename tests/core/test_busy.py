"""While a long import holds SQLite's write lock, readers go on and writers are told to retry."""

import sqlite3
from contextlib import closing, contextmanager

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from backlog.importing.uploads import hold_file
from backlog.models import BacklogItem
from tests.importing.conftest import JIRA
from tests.mcp.harness import assistant_of, mcp_url

__all__ = ["assistant_of", "mcp_url"]
pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL's writers wait"),
]

BUSY = "busy saving something large"


@pytest.fixture
def locked(monkeypatch):
    @contextmanager
    def lock():
        monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 0.02)
        connection.close()
        with closing(sqlite3.connect(connection.settings_dict["NAME"])) as importer:
            importer.execute("BEGIN IMMEDIATE")
            yield

    yield lock
    connection.close()


def test_pages_still_show_and_keep_what_was_typed(client, member, item, session, locked, tmp_path):
    client.force_login(member.user)
    (tmp_path / "jira.csv").write_text(JIRA)
    with (tmp_path / "jira.csv").open("rb") as file:
        upload = hold_file(actor=member, name="jira.csv", file=file)
    with locked():
        assert client.get(item.get_absolute_url()).status_code == 200

        typed = {"title": "Mind the tax", "status": "ready"}
        form = client.post("/items/new/", typed).text
        assert BUSY in form
        assert "Mind the tax" in form

        toast = client.post("/queue/pause/", headers={"HX-Request": "true"})
        assert (toast.status_code, BUSY in toast.text) == (503, True)

        news = client.post(upload.get_absolute_url(), headers={"Accept": "application/x-ndjson"})
        assert BUSY in b"".join(news.streaming_content).decode()
    assert BacklogItem.objects.get() == item


@pytest.mark.slow
def test_an_assistant_can_read_and_is_told_to_retry(assistant_of, member, item, locked):
    assistant = assistant_of(member)
    with locked():
        assert assistant.call("get_item", item_id=item.pk)["title"] == item.title
        assert BUSY in assistant.refusal("add_note", item_id=item.pk, text="A note")


def test_a_command_says_so(locked):
    with locked(), pytest.raises(CommandError, match=BUSY):
        call_command("agent", "enable", "jules")
