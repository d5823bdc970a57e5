"""A backup holds one moment, and a restore starts nothing twice."""

import sqlite3
import stat
from contextlib import closing

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from backlog.core import keys
from backlog.models import AgentSession, BacklogItem, Installation, Origin, User
from backlog.sessions.queue import set_paused
from backlog.states import Phase

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif("connection.vendor != 'sqlite'", reason="only SQLite is backed up"),
]


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "board?#1.sqlite3"


def lose_the_board():
    call_command("flush", interactive=False)


def alter(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(statement)


def test_a_backup_is_one_private_file_with_only_what_was_committed(run, item, backup, settings):
    with closing(connection.copy()) as writer:
        writer.cursor().execute("BEGIN")
        writer.cursor().execute("UPDATE backlog_backlogitem SET title = 'Half written'")
        printed = run(f"backup {backup}")

    assert "with 1 item," in printed
    assert str(settings.DATA_DIR / "encryption.key") in printed
    assert list(backup.parent.iterdir()) == [backup]
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    with closing(sqlite3.connect(backup)) as saved:
        assert list(saved.execute("SELECT title FROM backlog_backlogitem")) == [(item.title,)]


def test_a_folder_gets_dated_files_and_nothing_is_overwritten(run, tmp_path, time_machine):
    time_machine.move_to("2030-01-02 03:04:05+00:00", tick=False)
    run(f"backup {tmp_path}")
    [file] = tmp_path.iterdir()
    assert file.name == "dispatcher-20300102T030405Z.sqlite3"

    file.write_text("Precious")
    with pytest.raises(CommandError, match="never overwrites"):
        run(f"backup {file}")
    assert file.read_text() == "Precious"


def test_a_backup_that_fails_leaves_nothing(run, backup, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with pytest.raises(CommandError, match="No such file or directory"):
        run(f"backup {backup}/nested")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(CommandError, match="No space left on device"):
        run(f"backup {backup}")
    assert not list(backup.parent.iterdir())


def test_work_that_started_after_the_backup_is_found_and_not_sent_again(
    run, backup, member, jules, dispatch, queue, make_item, tick
):
    set_paused(actor=member, paused=True)
    started, never_started = queue(make_item("Started later"), make_item("Cancelled later"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("backlog.sessions.dispatch.send_now", lambda session: session)
        direct = dispatch(make_item("About to be sent"))
        set_paused(actor=member, paused=False)
    run(f"backup {backup}")
    AgentSession.objects.filter(pk=never_started.pk).delete()
    tick()
    assert len(jules.sessions) == 2

    lose_the_board()
    assert "The queue is paused" in run(f"restore {backup}")
    tick(2)

    remote_ids = dict(AgentSession.objects.values_list("pk", "remote_id"))
    assert [remote_ids[direct.pk], remote_ids[started.pk]] == [s.id for s in jules.sessions]
    assert AgentSession.objects.get(pk=never_started.pk).phase == Phase.WAITING

    set_paused(actor=member, paused=False)
    tick()
    assert [remote.title for remote in jules.sessions[2:]] == ["Cancelled later"]


def test_a_task_that_the_backup_never_knew_shows_as_started_elsewhere(
    run, backup, jules, dispatch, item, tick
):
    run(f"backup {backup}")
    remote_id = dispatch(item).remote_id
    lose_the_board()
    run(f"restore {backup}")
    tick(2)

    assert AgentSession.objects.open().get(origin=Origin.ELSEWHERE).remote_id == remote_id
    assert len(jules.sessions) == 1


def test_a_restore_never_overwrites_and_names_the_keys_it_cannot_read(run, item, backup, settings):
    keys.save("jules", "jules-key")
    run(f"backup {backup}")
    with pytest.raises(CommandError, match="not empty"):
        run(f"restore {backup}")

    lose_the_board()
    settings.ENCRYPTION_KEY = "that of another machine"
    assert "cannot be read here: jules." in run(f"restore {backup}")
    assert not Installation.load().queue_paused_at


def test_a_backup_from_an_earlier_version_is_migrated_but_left_as_it_was(run, item, backup):
    run(f"backup {backup}")
    alter(backup, "DROP TABLE django_session")
    alter(backup, "DELETE FROM django_migrations WHERE app = 'sessions'")
    before = backup.read_bytes()
    lose_the_board()

    run(f"restore {backup}")

    assert BacklogItem.objects.get().title == item.title
    assert backup.read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda file: file.unlink(), "There is no file"),
        (lambda file: file.write_text('{"items": []}' * 100), "not a database"),
        (lambda file: file.write_bytes(b""), "not a backup of a board"),
        (lambda file: file.write_bytes(file.read_bytes()[:20_000]), "malformed"),
        (
            lambda file: alter(
                file, "INSERT INTO django_migrations VALUES (999, 'backlog', 'next', '2030-01-01')"
            ),
            "newer version",
        ),
    ],
)
def test_a_file_that_cannot_be_restored_is_explained(run, admin, backup, spoil, expected):
    run(f"backup {backup}")
    lose_the_board()
    spoil(backup)

    with pytest.raises(CommandError, match=expected):
        run(f"restore {backup}")
    assert not User.objects.exists()
