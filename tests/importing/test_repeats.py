"""Which rows are the same row: within a file, in a later one, and from the first release."""

from importlib import import_module
from pathlib import Path

import pytest

from backlog.importing import import_backlog, read_path
from backlog.items.blockers import release
from backlog.items.edit import update_item
from backlog.models import BacklogItem
from tests.conftest import REPO
from tests.importing.test_importing import LINEAR, blockers, notes

# The first release imported the other files with REPO as the default, then wrote the two exports.
RELEASED = Path(__file__).parent / "released"
TWINS = {
    "a.md": "# Web\n## Docs\n- [ ] Update the docs\n# API\n## Docs\n- [ ] Update the docs\n",
    "a.csv": "Title,Labels\nUpdate the docs,web\nUpdate the docs,api\n",
    "ignored.csv": "Title,Sprint\nUpdate the docs,1\nUpdate the docs,2\n",
    "asana.csv": "Task ID,Completed At,Name\n11,2026-01-05,Fix the menu\n12,,Fix the menu\n",
}


@pytest.mark.parametrize("name", TWINS)
@pytest.mark.parametrize("repos", [(REPO, ""), ("", REPO)])
def test_rows_with_one_title_are_two_items_once_whatever_the_default(bring, name, repos):
    assert [bring(TWINS[name], name, repo=repo).items for repo in repos] == [2, 0]


def test_a_new_twin_is_told_from_the_old_ones_wherever_it_stands(bring):
    bring("Title,Labels,Status\nDocs,web,To do\nDocs,api,To do\n")
    plan = bring("Title,Labels,Status\nDocs,app,To do\nDocs,api,To do\nDocs,web,To do\n")
    assert [row.record.labels for row in plan.rows] == [["app"]]
    assert not bring("Title,Labels,Status\nDocs,app,Done\nDocs,api,Done\nDocs,web,Done\n").items


@pytest.mark.parametrize("name", ["A", "First"])
def test_a_blocker_from_an_earlier_file_is_found_by_id_or_title(bring, name):
    bring("ID,Title\nA,First\n")
    bring(f"ID,Title,Blocked by\nB,Second,{name}\n")
    assert blockers() == {("Second", "First")}


def test_a_blocker_that_could_be_either_of_two_is_a_note(bring):
    bring("ID,Title\n1,First\n")
    bring("ID,Title\n1,Another first\n")
    bring("ID,Title,Blocked by\n2,Second,1\n")
    assert not blockers()
    assert "blocked by 1" in notes("Second")[0]


def test_ids_that_a_spreadsheet_took_for_numbers(bring):
    bring("ID,Title,Blocked by\n1,One,\n2,Two,1.0\n1.2E+15,Three,\n1.2E+15,Four,\n5,Five,1.2E+15")
    assert blockers() == {("Two", "One")}


@pytest.mark.parametrize("undo", ["edit", "release"])
def test_a_fresh_export_adds_a_link_but_not_one_that_a_person_took_off(bring, member, undo):
    file = LINEAR + "ENG-1,One,,Canceled,,,,\nENG-2,Two,,Todo,,,{},\n"
    bring(file.format(""))
    two = BacklogItem.objects.get(title="Two")
    update_item(actor=member, item_id=two.pk, description="Edited here")
    assert bring(file.format("ENG-1")).additions == "1 blocker link"
    assert blockers() == {("Two", "One")}
    assert not bring(file.format("ENG-1")).additions

    if undo == "edit":
        update_item(actor=member, item_id=two.pk, blocked_by=[])
    else:
        release(actor=member, item_id=two.pk)
    assert f"#{two.pk}" in bring(file.format("ENG-1")).warnings[0]
    assert not blockers()


@pytest.mark.parametrize("export", ["board.json", "board.csv"])
def test_what_the_first_release_imported_is_recognised(admin, export):
    def bring(path, repo=""):
        return import_backlog(actor=admin, backlog=read_path(path), repo=repo).additions

    assert bring(RELEASED / export) == "9 items"
    again = {(f.name, repo): bring(f, repo) for f in RELEASED.iterdir() for repo in ("", REPO)}
    assert again == dict.fromkeys(again, "")


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("", "BadRows Plan import_backlog preview read_file read_path require_importer"),
        (".issues", "fetch_issues open_issues"),
        (".uploads", "find_upload hold_file hold_issues import_upload read_upload"),
        (".progress", "Progress unwatched"),
        (".keys", "key_for"),
    ],
)
def test_the_released_operations_keep_their_names(module, names):
    assert set(names.split()) <= set(dir(import_module(f"backlog.operations.importing{module}")))
