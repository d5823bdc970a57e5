import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from backlog import limits
from backlog.formats.reading import read_path
from backlog.formats.records import MAX_BYTES, ItemRecord, SessionRecord, Unreadable
from tests.formats.files import titles


@pytest.fixture
def export(tmp_path):
    return tmp_path / "export"


def add_task(export, task_id, **fields):
    folder = export / "sessions" / task_id
    folder.mkdir(parents=True)
    (folder / "session.json").write_text(json.dumps({"title": "Fix the menu", **fields}))
    return folder


def test_a_finished_task_is_history(export):
    folder = add_task(
        export,
        "11",
        sourceId="github/acme/shop",
        taskStatus="TASK_STATUS_COMPLETED",
        description="Prices are wrong.",
        createdAt="2026-03-01T09:00:00Z",
        outputs=[{"gitCommit": {"gitBranchName": "fix-menu"}}, {"gitCommit": None}],
    )
    (folder / "summary.md").write_text("Fixed.\n")
    (folder / "patch-10.diff").write_bytes(b"+ten\r\n")
    (folder / "patch-2.diff").write_bytes(b"+two\n")

    assert read_path(export).items == [
        ItemRecord(
            key="11",
            title="Fix the menu",
            description="Prices are wrong.",
            repo="acme/shop",
            status="done",
            created_at=datetime(2026, 3, 1, 9, tzinfo=UTC),
            session=SessionRecord(
                agent="jules",
                remote_id="11",
                phase="done",
                remote_state="TASK_STATUS_COMPLETED",
                head_branch="fix-menu",
                summary="Fixed.",
                patches=("+two\n", "+ten\r\n"),
            ),
        )
    ]
    assert read_path(export / "sessions") == read_path(export)


@pytest.mark.parametrize(
    ("state", "status", "phase"),
    [
        ("FAILED", "archived", "failed"),
        ("USER_CANCELLED", "archived", "stopped"),
        ("AWAITING_PLAN_APPROVAL", "ready", None),
        (None, "idea", None),
    ],
)
def test_other_states(export, state, status, phase):
    add_task(export, "1", taskStatus=state)

    [item] = read_path(export).items

    assert (item.status, item.session and item.session.phase) == (status, phase)


def test_a_task_without_a_title_takes_one_from_its_prompt(export):
    add_task(export, "1", title=None, description="x" * 400 + "\nMore")

    [item] = read_path(export).items

    assert (len(item.title), len(item.description)) == (limits.TITLE, 405)


def test_a_broken_task_is_a_bad_row(export):
    add_task(export, "1")
    (add_task(export, "2") / "session.json").write_text("{")

    backlog = read_path(export)

    assert titles(backlog) == ["Fix the menu"]
    [bad] = backlog.bad_rows
    assert bad.line == 0
    assert all(fact in bad.message for fact in ("sessions/2", "session.json", "not valid JSON"))


def test_secrets_and_links_are_never_opened(export, tmp_path, monkeypatch):
    folder = add_task(export, "1", taskStatus="COMPLETED")
    outside = add_task(tmp_path / "elsewhere", "9")
    for place in (export, folder):
        (place / "env-variables.json").write_text('{"title": "secret"}')
    (folder / "summary.md").symlink_to(folder / "env-variables.json")
    (folder / "patch-1.diff").symlink_to(outside / "session.json")
    (export / "sessions" / "2").symlink_to(outside)
    opened, really_open = [], Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *a, **k: opened.append(path) or really_open(path, *a, **k)
    )

    backlog = read_path(export)

    assert opened == [folder / "session.json"]
    assert "symbolic link" in backlog.bad_rows[0].message


def test_the_secrets_file_is_refused_even_when_named(tmp_path):
    (tmp_path / "env-variables.json").write_text('[{"title": "secret"}]')

    with pytest.raises(Unreadable, match="holds secrets"):
        read_path(tmp_path / "env-variables.json")


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(Unreadable, match="not a Jules export"):
        read_path(tmp_path)


def test_the_size_limit_covers_the_whole_folder(export):
    for task_id in "12":
        with (add_task(export, task_id) / "patch-1.diff").open("wb") as patch:
            patch.truncate(MAX_BYTES // 2)

    with pytest.raises(Unreadable, match="50 MB"):
        read_path(export)
