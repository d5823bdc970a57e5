import json

import pytest
from django.core.management import CommandError, call_command

from backlog.models import AgentSession, BacklogItem, Patch
from tests.conftest import REPO
from tests.importing.conftest import JIRA
from tests.processes import Deployment


@pytest.fixture
def run(db, capsys):
    def run_(*arguments):
        call_command(*map(str, arguments))
        return capsys.readouterr().out

    return run_


@pytest.fixture
def add_task(tmp_path):
    def add(task_id, status, **files):
        folder = tmp_path / "sessions" / task_id
        folder.mkdir(parents=True)
        task = {"sourceId": f"github/{REPO}", "taskStatus": status, "title": f"Task {status}"}
        for name, text in {"session.json": json.dumps(task), **files}.items():
            (folder / name).write_text(text)

    return add


def test_a_dry_run_then_the_import_then_a_repeat(run, tmp_path):
    path = tmp_path / "jira.csv"
    path.write_text(JIRA)
    said = run("import", path, "--repo", REPO, "--dry-run")
    assert all(fact in said for fact in ("Would import 3 items", "2 Ready", "1 Done"))
    assert "Ship the checkout" in said
    assert "Ignored: Sprint" in said
    assert not BacklogItem.objects.exists()
    assert "Imported 3 items" in run("import", path, "--repo", REPO)
    assert "Imported nothing.\nSkipped 3 duplicates." in run("import", path, "--repo", REPO)
    assert [item["repo"] for item in json.loads(run("export"))["items"]] == [REPO] * 3


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_bad_rows_are_listed_and_fail_the_command(run, tmp_path, capsys, options):
    path = tmp_path / "backlog.csv"
    path.write_text(f"Title,Repo\nOne\x1b[2J{'.' * 200},\nTwo,?\nThree,?\n")
    with pytest.raises(CommandError, match=r"Nothing was imported.*2 bad rows.*--skip-bad-rows"):
        run("import", path, *options)
    said = capsys.readouterr().out
    assert "Line 3: " in said
    assert "Line 4: " in said
    assert "\x1b" not in said
    assert "Imported 1 item" in run("import", path, "--skip-bad-rows")


def test_a_missing_file_is_named(run, tmp_path):
    with pytest.raises(CommandError, match=r"Cannot read .*nothing\.csv"):
        run("import", tmp_path / "nothing.csv")


def test_issues_by_label(run, github):
    github.add_issue(REPO, "Fix the total", labels=["bug"])
    github.add_issue(REPO, "Write a guide")
    assert "Imported 1 item" in run("import", "--issues", REPO, "--label", "bug")


def test_a_jules_folder_gives_ready_items_and_history(run, add_task, tmp_path, admin, client):
    files = {"summary.md": "All done", "patch-1.diff": "+draft\n", "patch-2.diff": "+final\n"}
    add_task("10000000001", "COMPLETED", **files)
    add_task("10000000002", "IN_PROGRESS")
    assert "2 items and 1 past session" in run("import", tmp_path)
    assert BacklogItem.objects.get(title="Task IN_PROGRESS").status == "ready"
    session = AgentSession.objects.get(history=True)
    assert (session.item.status, session.item.latest_session) == ("done", session)
    assert session.patch.diff == "+final\n"
    client.force_login(admin.user)
    page = client.get(session.item.get_absolute_url()).text
    assert "All done" in page
    assert "+draft" in page
    assert "Imported nothing" in run("import", tmp_path)


def test_tasks_that_the_board_knows_get_no_second_row(run, add_task, tmp_path, session, remote):
    session.refresh_from_db()
    add_task(session.remote_id, "IN_PROGRESS")
    add_task("10000000001", "COMPLETED", **{"patch-1.diff": "+final\n"})
    copied = AgentSession.objects.create(
        account=session.account, remote_id="10000000001", phase="done", history=True
    )
    assert "1 duplicate" in run("import", tmp_path)
    assert AgentSession.objects.count() == 2
    assert Patch.objects.get(session=copied).session.item.title == "Task COMPLETED"


@pytest.mark.slow
def test_an_export_is_utf_8_whatever_the_terminal(tmp_path):
    (tmp_path / "backlog.md").write_text("- [ ] 日本\n- A warning quotes a box\n", encoding="utf-8")
    with Deployment(tmp_path) as board:
        assert not board.run("import", "backlog.md", PYTHONIOENCODING="ascii").stderr
        assert '"日本"' in board.run("export", "--format", "csv", PYTHONIOENCODING="ascii").stdout


def test_unknown_columns_and_words_are_named_and_can_be_mapped(run, tmp_path):
    path = tmp_path / "tasks.csv"
    path.write_text("Otsikko,Tila\nYksi,Valmis\nKaksi,Uusi\n")
    with pytest.raises(CommandError, match=r"“Otsikko”.*--column"):
        run("import", path)
    with pytest.raises(CommandError, match=r"HEADING=FIELD.*title"):
        run("import", path, "--column", "Otsikko=name")
    columns = ["--column", "Otsikko=title", "--column", "Tila=status"]
    said = run("import", path, *columns, "--dry-run")
    assert all(fact in said for fact in ("2 Idea", "Valmis (1)", "--status"))
    said = run("import", path, *columns, "--status", "Valmis=done", "--status", "uusi=Ready")
    assert "1 Ready, 1 Done" in said
