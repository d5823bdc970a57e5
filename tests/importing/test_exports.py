import csv
import io
import json

import pytest
from django.utils import timezone

from backlog.core.refusals import Forbidden, Invalid
from backlog.formats.records import MAX_BYTES
from backlog.importing import BadRows, import_backlog, read_file, read_path
from backlog.importing.exports import as_csv, as_json
from backlog.items.edit import add_note, create_item
from backlog.items.move import move_item
from backlog.models import (
    Activity,
    AgentAccount,
    AgentSession,
    BacklogItem,
    EgressConsent,
    Installation,
    Label,
    Patch,
    PullRequest,
    Repository,
    User,
)
from backlog.queries.audit import audit_log
from backlog.queries.inbox import inbox_count
from backlog.sessions.consent import grant_consent
from backlog.sessions.steer import send_message
from tests.conftest import REPO
from tests.importing.conftest import JIRA

DIFF = "--- a/cart.py\n+++ b/cart.py\n@@ -1 +1 @@\n-old\n+new\n"
WHEN = "2026-03-01T09:00:00Z"
SESSION = {"agent": "jules", "phase": "done", "created_at": WHEN, "phase_since": WHEN}


def start_afresh():
    for model in (AgentSession, BacklogItem, PullRequest, Label, Repository, Installation):
        model.objects.all().delete()


def export_of(**item):
    return json.dumps({"format_version": 1, "items": [{"title": "One", **item}]})


def without_session_ids(export):
    """A session's number is not kept, but what points at it must follow."""
    document = json.loads(export)
    for item in document["items"]:
        places = {session.pop("id"): n for n, session in enumerate(item["sessions"])}
        item["latest_session_id"] = places.get(item["latest_session_id"])
        for event in item["events"]:
            event["session_id"] = places.get(event["session_id"])
    for session in document["sessions"]:
        number = session.pop("id")
        assert all(event.pop("session_id") == number for event in session["events"])
    return document


@pytest.fixture
def board(bring, member, jules, dispatch, tick):
    """Some of everything: imported, typed, archived, failed, delivered, started elsewhere."""
    bring(JIRA, repo=REPO)
    BacklogItem.objects.filter(title="Ship the checkout").delete()
    Repository.objects.update(instructions="Run the tests.", review_limit=2)
    item = create_item(
        actor=member,
        title="=SUM(A1) größer 日本",
        description='-1, "two";\n\nthree',
        acceptance_criteria=["+one", "'two"],
        labels=["@web", "cart"],
        repo=REPO,
        branch="dev",
        priority="high",
        assignee="member",
    )
    add_note(actor=member, item_id=item.pk, text="A note")
    dispatch(item)
    jules.sessions[-1].fail()
    tick(2)
    dispatch(item)
    jules.sessions[-1].propose_plan()
    jules.sessions[-1].approve_plan()
    jules.sessions[-1].complete(patch=DIFF)
    jules.add_session(prompt="Tidy up", repo=REPO).complete(patch=DIFF)
    tick(15)
    shelved = create_item(
        actor=member, title="Shelved", description="- [ ] Not a criterion", status="done"
    )
    move_item(actor=member, item_id=shelved.pk, status="archived")
    create_item(actor=member, title="First in Ready", blocked_by=[item.pk])
    assert AgentSession.objects.count() == 3
    assert Patch.objects.count() == 2


def test_json_gives_the_same_board_as_history_without_consent(board, bring, member, jules, tick):
    export = "".join(as_json())
    start_afresh()
    assert bring(export, "board.json").additions == "5 items and 3 past sessions"
    assert without_session_ids("".join(as_json())) == without_session_ids(export)
    assert not EgressConsent.objects.exists()
    assert not AgentSession.objects.filter(history=False).exists()
    assert not AgentSession.objects.using_quota().exists()
    assert inbox_count() == 0
    highest = BacklogItem.objects.latest("pk").pk
    assert create_item(actor=member, title="Next").pk > highest


def test_csv_has_no_formula_and_reads_back_unchanged(board, bring):
    export = "".join(as_csv())
    cells = [cell for row in csv.reader(io.StringIO(export)) for cell in row]
    assert "'=SUM(A1) größer 日本" in cells
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    start_afresh()
    assert bring(export).items == 5
    assert "".join(as_csv()) == export


def test_an_export_adds_nothing_to_its_own_board_or_to_a_copy(board, bring):
    files = {"board.json": "".join(as_json()), "board.csv": "".join(as_csv())}
    assert not any(bring(text, name).additions for name, text in files.items())
    start_afresh()
    bring(files["board.json"], "board.json")
    assert not any(bring(text, name).additions for name, text in files.items())
    assert [row.key for row in bring(JIRA).rows] == ["jira:SHOP-1"]


def test_an_export_holds_no_secret(board, member, jules):
    export = "".join(as_json())
    assert jules.key not in export
    assert not any(person.password in export for person in User.objects.all())


def test_an_open_session_arrives_stopped_and_is_never_followed(
    bring, item, session, remote, jules, tick
):
    export = "".join(as_json())
    start_afresh()
    bring(export, "board.json")
    remote.complete()
    tick(15)
    item, session = BacklogItem.objects.get(), AgentSession.objects.get()
    assert (item.status, session.phase, session.history) == ("ready", "stopped", True)
    assert "still open" in item.events.last().text
    assert len(jules.sessions) == 1


def test_a_queued_item_is_not_said_to_have_gone_on(bring):
    bring(export_of(status="ready", sessions=[SESSION | {"phase": "waiting"}]), "board.json")
    assert "Queue it again" in BacklogItem.objects.get().events.last().text


def test_a_follow_up_is_audited_without_the_imported_past(bring, member, session, remote, tick):
    remote.complete()
    tick(2)
    export = "".join(as_json())
    start_afresh()
    bring(export, "board.json")
    assert not audit_log(topic="sent")
    grant_consent(actor=member, repo=REPO, agent="jules")
    send_message(actor=member, session_id=AgentSession.objects.get().pk, message="Add a test")
    assert [event.text for event in audit_log(topic="sent")] == ["Add a test"]


def test_a_path_takes_our_export_at_any_size(item, admin, tmp_path):
    path = tmp_path / "board.json"
    path.write_text("".join(as_json()) + " " * MAX_BYTES)
    start_afresh()
    with pytest.raises(Invalid, match="dispatcher import"):
        read_file(path.name, path.read_bytes())
    assert import_backlog(actor=admin, backlog=read_path(path)).items == 1


def test_discovery_does_not_take_up_an_imported_session(bring, jules, tick):
    remote = jules.add_session(repo=REPO)
    now = timezone.now().isoformat()
    session = SESSION | {"remote_id": remote.id, "phase": "running", "created_at": now}
    bring(export_of(sessions=[session]), "board.json")
    tick(2)
    assert AgentAccount.load("jules").scanned_at
    assert AgentSession.objects.get().history


def test_on_a_board_in_use_items_are_renumbered_and_settings_stand(bring, item):
    Repository.objects.update(instructions="Ours")
    document = json.loads(export_of(id=item.pk))
    document["repositories"] = [{"name": REPO, "instructions": "Theirs"}]
    bring(json.dumps(document), "board.json")
    assert BacklogItem.objects.get(title="One").pk != item.pk
    assert Repository.objects.get().instructions == "Ours"


def test_only_an_admin_imports_history(bring, member):
    with pytest.raises(Forbidden, match="Only an admin"):
        bring(export_of(), "board.json", actor=member)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"format_version": 2, "items": []}, "format version 2.*Upgrade"),
        ({"items": []}, "format_version"),
        ({"format_version": 1, "items": 3}, "not a list"),
    ],
)
def test_json_that_is_not_ours_to_read_is_refused(bring, document, cause):
    with pytest.raises(Invalid, match=cause):
        bring(json.dumps(document), "board.json")


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ({"status": "later"}, "Entry 1 of “items”, status"),
        ({"title": "a\0b"}, "cannot be stored"),
        ({"created_at": "0001-01-01T00:00:00+14:00"}, "created_at"),
        ({"events": [{"kind": "odd", "text": "", "created_at": WHEN}]}, "no kind of event “odd”"),
        ({"sessions": [SESSION | {"agent": "No One"}]}, "name"),
        ({"sessions": [SESSION | {"phase": "odd"}]}, "no phase “odd”"),
        ({"sessions": [SESSION | {"pull_request_url": "https://example.com"}]}, "not a pull"),
    ],
)
def test_a_damaged_entry_is_a_bad_row(bring, item, cause):
    with pytest.raises(BadRows, match=cause):
        bring(export_of(**item), "board.json")


def test_what_no_database_can_store_is_replaced_in_a_log(bring):
    command = {"command": "cat", "output": "a\0b\ud800"}
    activity = {"remote_id": "1", "kind": "progress", "created_at": WHEN, "commands": [command]}
    bring(export_of(sessions=[SESSION | {"activities": [activity]}]), "board.json")
    assert Activity.objects.get().commands[0]["output"] == "a\ufffdb\ufffd"


def test_csv_numbers_its_items_and_a_finished_archived_blocker_blocks_nothing(bring, member):
    first = create_item(actor=member, title="First", status="done")
    second = create_item(actor=member, title="Second", status="ready", blocked_by=[first.pk])
    move_item(actor=member, item_id=first.pk, status="archived")
    export = "".join(as_csv())
    rows = csv.DictReader(io.StringIO(export.lstrip("\ufeff")))
    assert [(row["ID"], row["Blocked by"]) for row in rows] == [
        (str(first.pk), ""),
        (str(second.pk), str(first.pk)),
    ]
    start_afresh()
    bring(export)
    blocked_by = BacklogItem.objects.get(pk=second.pk).blocked_by
    assert blocked_by.get().status == "archived"
    assert not blocked_by.unfinished().exists()


def test_json_keeps_screenshots(bring):
    activity = {"remote_id": "1", "kind": "progress", "created_at": WHEN}
    bring(export_of(sessions=[SESSION | {"activities": [activity]}]), "board.json")
    Activity.objects.get().screenshots.create(mime_type="image/png", content=bytes(range(256)))
    export = "".join(as_json())
    assert json.loads(export)["format_version"] == 1
    start_afresh()
    with pytest.raises(BadRows, match="screenshot"):
        bring(export.replace("image/png", "image/svg+xml"), "board.json")
    bring(export, "board.json")
    screenshot = Activity.objects.get().screenshots.get()
    assert (screenshot.mime_type, bytes(screenshot.content)) == ("image/png", bytes(range(256)))
