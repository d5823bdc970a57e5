"""The operations page's procedures, on real processes."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import httpx
import pytest

from tests import requirements
from tests.conftest import REPO
from tests.dispatcher.journeys import (
    assistant_at,
    dispatch_to_the_end,
    set_up_for_jules,
    sign_in,
    submit,
)
from tests.processes import postgresql_database, wait_until

pytestmark = pytest.mark.slow

# Without Django's JSON encoder, which drops microseconds.
DUMP = """
import json
from django.apps import apps
from django.core.serializers import serialize
rows = [row for model in apps.get_models() for row in model._base_manager.order_by("pk")]
print(json.dumps(serialize("python", rows), default=str))
"""
SEED = """
from backlog import demo
with demo.running():
    pass
"""


def in_shell(deployment, script):
    return deployment.run("shell", "--no-imports", "--command", script).stdout


def test_every_row_of_a_full_board_arrives_in_postgresql(deployment):
    deployment.run("migrate")
    in_shell(deployment, SEED)
    before = json.loads(in_shell(deployment, DUMP))
    deployment.run("backup", "board.sqlite3")
    deployment.env["DATABASE_URL"] = deployment.enter_context(postgresql_database())

    # SQLite does not enforce a column's length.
    unfit = shutil.copy(deployment.folder / "board.sqlite3", deployment.folder / "unfit.sqlite3")
    with closing(sqlite3.connect(unfit)) as database, database:
        database.execute("UPDATE backlog_user SET role = ?", ["x" * 500])
    assert "backlog_user does not fit" in deployment.run("restore", unfit, check=False).stderr

    deployment.run("restore", "board.sqlite3")

    after = {
        (row["model"], row["pk"]): row["fields"] for row in json.loads(in_shell(deployment, DUMP))
    }
    assert len(before) > 1000
    changed = {
        (row["model"], field)
        for row in before
        for field, value in row["fields"].items()
        if after[row["model"], row["pk"]][field] != value
    }
    assert changed == {
        ("backlog.installation", "revision"),
        ("backlog.installation", "board_revision"),
        ("backlog.installation", "queue_paused_at"),
        ("backlog.installation", "queue_paused_by"),
        ("backlog.agentsession", "attempted_at"),
        ("backlog.poll", "read_due_at"),
    }
    assert "pg_dump" in deployment.run("backup", "again", check=False).stderr


def test_a_board_lives_through_a_restore_new_keys_and_a_move(deployment, jules_server):
    deployment.env |= {"JULES_API_URL": jules_server.url, "DISPATCHER_POLL_SECONDS": "1"}
    data, token = deployment.data_dir, set_up_for_jules(deployment)
    browser = deployment.enter_context(httpx.Client(timeout=60, trust_env=False))

    def serve():
        server = deployment.serve()
        browser.base_url = server.url
        return server

    server = serve()
    sign_in(browser)
    submit(browser, "/settings/agents/jules/key/", form_at="/", key=jules_server.key)
    with assistant_at(server.url, token) as assistant:
        running = assistant.call("create_session", prompt="Outlive the board", repo=REPO)
    [remote] = wait_until(lambda: jules_server.sessions)
    deployment.run("backup", "first.sqlite3")
    server.kill()

    for file in data.glob("dispatcher.sqlite3*"):
        file.unlink()
    deployment.run("restore", "first.sqlite3")
    remote.complete()
    server = serve()
    assert browser.get("/").status_code == 200
    with assistant_at(server.url, token) as assistant:
        ended = assistant.call("wait_for_session", session_id=running["id"])
    assert ended["pull_request_url"] == remote.pull_request_url
    server.stop()

    earlier = (data / "encryption.key").read_text()
    (data / "encryption.key").unlink()
    (data / "secret.key").unlink()
    assert deployment.run("rekey", stdin=earlier).stdout == "Re-encrypted 1 saved key.\n"

    deployment.run("backup", "second.sqlite3")
    first_url = deployment.env["DATABASE_URL"] = deployment.enter_context(postgresql_database())
    deployment.run("restore", "second.sqlite3")

    dump = deployment.folder / "board.dump"
    second_url = deployment.env["DATABASE_URL"] = deployment.enter_context(postgresql_database())
    for tool, *arguments in (
        ["pg_dump", "--format", "custom", "--file", dump, first_url],
        ["pg_restore", "--no-owner", "--dbname", second_url, dump],
    ):
        subprocess.run([requirements.program(tool), *arguments], check=True)
    deployment.run("restore", "--in-place")

    server = serve()
    assert browser.get("/").status_code == 302
    assert sign_in(browser).status_code == 302
    assert dispatch_to_the_end(server.url, token, jules_server)["id"] == running["item_id"] + 1
    assert len(jules_server.sessions) == 2
