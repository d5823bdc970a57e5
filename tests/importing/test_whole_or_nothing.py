"""An import is saved in many transactions, and must still look like one."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from backlog import tasks
from backlog.core.refusals import Conflict, Missing
from backlog.importing import amending, recovery, turns, uploads
from backlog.importing.exports import as_csv, as_json
from backlog.items.edit import create_item, update_item
from backlog.models import AgentSession, BacklogItem, Event, Import, Label, Repository, Upload
from backlog.queries import listings
from backlog.sessions.queue import queue_items
from backlog.sessions.steer import send_message
from tests.conftest import REPO
from tests.importing.conftest import JIRA
from tests.importing.test_exports import DIFF, SESSION, WHEN, without_session_ids
from tests.importing.test_importing import blockers, titles
from tests.processes import Deployment

NOTE = {"kind": "note", "text": "A note", "created_at": WHEN}
LOG = [{"remote_id": "1", "kind": "progress", "created_at": WHEN}]
MOMENTS = {"created_at": WHEN, "moved_at": WHEN, "events": [NOTE]}


def entry(name, **fields):
    return {"key": f"jira:{name}", "title": name, **MOMENTS, **fields}


def export(*items, **lists):
    return json.dumps({"format_version": 1, "items": items, **lists})


EARLIER = export(entry("A"), entry("B"), sessions=[SESSION | {"remote_id": "loose"}])
EVERYTHING = export(
    entry("A", blocked_by=["jira:C"]),
    entry("B", blocked_by=["jira:A"]),
    entry(
        "C",
        repo="acme/new",
        labels=["new"],
        blocked_by=["jira:D"],
        latest_session_id=1,
        sessions=[SESSION | {"id": 1, "activities": LOG, "patch": {"diff": DIFF}}],
    ),
    entry("D", latest_session_id=2, sessions=[SESSION | {"id": 2, "remote_id": "loose"}]),
    sessions=[SESSION | {"remote_id": "other"}],
    repositories=[{"name": "acme/new", "instructions": "Run the tests."}],
)


class Killed(BaseException):
    pass


@contextmanager
def killed_before_turn(number):
    """From then on it writes nothing, as if its process had gone."""
    take, taken = turns.Turns.take, count(1)

    def take_or_die(self):
        if next(taken) == number:
            raise Killed
        return take(self)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(turns.Turns, "take", take_or_die)
        patch.setattr(recovery, "settle", lambda run: None)
        yield


def board():
    document = without_session_ids("".join(as_json()))
    for item in document["items"]:
        item["events"] = [event["text"] for event in item["events"]]
    return document


def midway(action):
    return lambda stage, *_: stage == "Saving" and action()


def test_a_crash_at_any_turn_leaves_all_of_it_or_none(bring, monkeypatch):
    monkeypatch.setattr(amending, "_LINK_BYTES", turns.PORTION_BYTES)  # One item in each turn.
    bring(EARLIER, "board.json")
    before, outcomes = board(), []
    for number in count(1):
        with transaction.atomic():
            try:
                with killed_before_turn(number):
                    bring(EVERYTHING, "board.json")
                break
            except Killed:
                shown = titles()
            tasks.tick()
            assert not Import.objects.exists()
            assert shown == titles() == [i.title for i in BacklogItem._base_manager.order_by("pk")]
            assert Label.objects.count() == ("C" in shown)
            outcomes.append(board())
            transaction.set_rollback(True)

    assert blockers() == {("A", "C"), ("B", "A"), ("C", "D")}
    assert BacklogItem.objects.get(title="D").latest_session.item.title == "D"
    after = board()
    for each in (after, *outcomes):
        for item in each["items"]:  # PostgreSQL's rollback does not give numbers back.
            del item["id"]
            item["events"] = [text.partition("#")[0] for text in item["events"]]
    for item in before["items"]:
        del item["id"]
    undone = outcomes.count(before)
    assert 0 < undone < len(outcomes)
    assert outcomes[undone:] == [after] * (len(outcomes) - undone)


def test_the_next_import_clears_up_and_takes_the_same_numbers(bring, item):
    with pytest.raises(Killed), killed_before_turn(5):
        bring(JIRA, repo="acme/new")
    hidden = set(BacklogItem._base_manager.values_list("pk", flat=True))
    assert len(hidden) == 4

    assert bring(JIRA).items == 3
    assert set(BacklogItem.objects.values_list("pk", flat=True)) == hidden
    assert not Repository.objects.named("acme/new").exists()


def test_nothing_of_it_can_be_seen_or_started_until_it_is_whole(bring, member, client, dispatch):
    def look():
        item, session = BacklogItem._base_manager.get(), AgentSession.objects.get()
        for attempt in (
            lambda: dispatch(item),
            lambda: send_message(actor=member, session_id=session.pk, message="Go on"),
        ):
            with pytest.raises(Missing):
                attempt()
        assert queue_items(actor=member, item_ids=[item.pk]).skipped.keys() == {item.pk}
        assert "Arriving" not in client.get("/").text + "".join(as_csv())
        assert not listings.sessions().exists()
        tasks.tick()  # It must not take a live import for a crash.

    client.force_login(member.user)
    text = export(entry("Arriving", repo=REPO, status="ready", sessions=[SESSION]))
    looked = []
    bring(text, "board.json", progress=midway(lambda: looked.append(look())))
    assert looked
    assert "Arriving" in client.get("/").text
    assert dispatch(BacklogItem.objects.get()).is_open


def test_a_colleagues_item_outlives_an_import_that_is_undone(bring, member):
    def add_then_interrupt():
        create_item(actor=member, title="Mine", labels=["WEB"], repo="acme/new")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bring(JIRA, repo="acme/new", progress=midway(add_then_interrupt))
    mine = BacklogItem._base_manager.get()
    assert (mine.title, mine.repository.name) == ("Mine", "acme/new")
    assert [*mine.labels.all()] == [*Label.objects.all()] == [Label.objects.get(name="web")]
    assert create_item(actor=member, title="Next").pk == mine.pk + 1


def test_a_colleagues_blockers_stand_and_close_no_cycle(bring, member):
    bring("ID,Title\nA,A\nB,B\nC,C\nD,D\n")
    a, b, _, d = BacklogItem.objects.order_by("position")

    def edit():
        update_item(actor=member, item_id=b.pk, blocked_by=[a.pk])

    text = "ID,Title,Blocked by\nA,A,N\nB,B,D\nC,C,D\nD,D,\nN,N,B\n"
    bring(text, progress=midway(edit))
    assert blockers() == {("B", "A"), ("N", "B"), ("C", d.title)}


def test_an_import_that_was_taken_for_dead_writes_no_more(bring):
    with pytest.raises(Conflict, match="taken for a crash"):
        bring(JIRA, progress=midway(lambda: recovery.settle(Import.objects.get())))
    assert not any(model._base_manager.exists() for model in (BacklogItem, Event, Import))


@pytest.mark.django_db(transaction=True)
def test_a_double_click_imports_once(member, tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "PART_BYTES", 100)
    (tmp_path / "jira.csv").write_text(JIRA)
    with (tmp_path / "jira.csv").open("rb") as file:
        upload = uploads.hold_file(actor=member, name="jira.csv", file=file)
    assert upload.parts.count() == len(JIRA) // 100
    together = threading.Barrier(2, timeout=30)

    def click(_):
        together.wait()
        try:
            return uploads.import_upload(actor=member, upload=upload, skip_bad_rows=False).additions
        except Missing as refusal:
            return str(refusal)
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        first, second = sorted(pool.map(click, range(2)))
    assert (first, "imported already" in second) == ("3 items", True)
    assert (BacklogItem._base_manager.count(), Upload.objects.count()) == (3, 0)


def test_no_turn_writes_more_than_a_portion_of_text(bring, monkeypatch):
    monkeypatch.setattr(turns, "PORTION_BYTES", 10_000)
    take, written = turns.Turns.take, []

    @contextmanager
    def measured(self):
        before = text_stored()
        with take(self):
            yield
        written.append(text_stored() - before)

    def text_stored():
        descriptions = BacklogItem._base_manager.values_list("description", flat=True)
        notes = Event.objects.filter(kind="note").values_list("text", flat=True)
        return len("".join([*descriptions, *notes]))

    monkeypatch.setattr(turns.Turns, "take", measured)
    long = "x" * 5_000
    rows = [{"title": f"{n}", "description": long} for n in range(10)]
    bring(json.dumps([*rows, {"title": "Discussed", "comments": [long] * 10}]), "a.json")
    assert (sum(written), max(written)) == (100_000, 10_000)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL queues its writers")
def test_busy_turns_leave_a_gap_that_a_waiting_writer_cannot_miss(db, monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(turns, "time", clock := Clock())
    writer, gaps = turns.Turns(Import.objects.create()), []
    for _ in range(9):
        released = clock.now
        with writer.take():
            gaps.append(clock.now - released > 0.1)
            clock.now += 0.1
    assert gaps == [False, False, False, True, False, False, True, False, False]


def test_an_update_to_many_items_takes_a_few_queries(bring):
    def file(blocker):
        return "ID,Title,Blocked by\nX,X,\n" + "".join(f"{n},{n},{blocker}\n" for n in range(600))

    bring(file(""))
    with CaptureQueriesContext(connection) as queries:
        assert bring(file("X")).additions == "600 blocker links"
    assert len(blockers()) == 600
    assert len(queries) < 70


@pytest.mark.slow
def test_a_command_that_is_killed_leaves_nothing_to_see(tmp_path):
    (tmp_path / "a.csv").write_text("Title\n" + "".join(f"Item {n}\n" for n in range(30_000)))
    with Deployment(tmp_path, PYTHONUNBUFFERED="1") as deployment:
        command = deployment.start([*deployment.program, "import", "a.csv"])
        command.wait_for("Saving 2,500")
        assert command.stop(signal.SIGKILL) == -signal.SIGKILL
        assert json.loads(deployment.run("export").stdout)["items"] == []

        (tmp_path / "a.csv").write_text("Title\nItem 0\n")
        assert "Imported 1 item" in deployment.run("import", "a.csv").stdout
        assert [item["id"] for item in json.loads(deployment.run("export").stdout)["items"]] == [1]
