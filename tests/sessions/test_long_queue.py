"""A long queue costs what a short one does, stays in step with its items, and has a limit."""

from collections import Counter
from contextlib import contextmanager

import pytest
from django.db import connection
from django.db.backends.utils import CursorWrapper
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from backlog import limits, tasks
from backlog.items.blockers import release
from backlog.items.edit import update_item
from backlog.items.move import move_item, restore_item
from backlog.models import AgentAccount, AgentSession, BacklogItem, QueueEntry, Repository
from backlog.queries.queue import load_queue
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.queue import cancel_item, queue_items, set_paused
from backlog.sessions.requeue import back_off
from backlog.sessions.send import send_all
from backlog.sessions.stop import stop_session
from backlog.states import Phase, Priority, Status
from tests.conftest import REPO
from tests.looks import wait_of
from tests.queues import entries, entries_called_for, queue_up
from tests.samples import give_session

SHORT, LONG = 110, 510
# SQLite's steps for each row added. A page may count through one index: Ready's, or the queue's.
# The board's count also compares each id with those that an import has set aside.
STEPS = {"board": 17, "item": 10, "page": 1, "tick": 1, "one more": 1, "start": 1}
# Rows held for review are passed over in an index too, up to three times for a start.
STEPS_TO_PASS_OVER = 16


@contextmanager
def counting(monkeypatch):
    """Queries, the rows that they return, and on SQLite the steps that it takes to find them."""
    cost = Counter()

    def query(execute, *arguments):
        cost["queries"] += 1
        return execute(*arguments)

    def fetchmany(self, size):
        rows = self.cursor.fetchmany(size)
        cost["rows"] += len(rows)
        return rows

    watch = getattr(connection.connection, "set_progress_handler", lambda *_: None)
    with monkeypatch.context() as patch, connection.execute_wrapper(query):
        patch.setattr(CursorWrapper, "fetchmany", fetchmany, raising=False)
        watch(lambda: cost.update(steps=10), 10)
        try:
            yield cost
        finally:
            watch(None, 0)


@pytest.mark.parametrize("hold", ["slots", "blocked", "review", "backoff", "paused"])
def test_a_longer_queue_takes_no_more_queries_or_rows(
    hold, client, member, runner, make_item, monkeypatch, time_machine
):
    """The head is Codex's and is held. Claude Code's work waits behind it."""
    time_machine.move_to(timezone.now(), tick=False)  # Or a slow run would meet a sweep.
    shop, head = Repository.objects.ensure(REPO), Repository.objects.ensure("acme/head")
    blocker = make_item() if hold == "blocked" else None
    AgentAccount.objects.update(max_concurrent=0, max_daily=500)
    AgentAccount.objects.filter(pk="codex").update(max_concurrent=hold != "slots")
    if hold == "review":
        Repository.objects.filter(pk=head.pk).update(review_limit=1)
        give_session(make_item(), Phase.NEEDS_REVIEW, repository=head)
    if hold == "backoff":
        back_off("codex", "It is busy.")
    set_paused(actor=member, paused=hold == "paused")
    client.force_login(member.user)

    def start():
        AgentAccount.objects.filter(pk="claude").update(max_concurrent=1)
        send_all("claude")
        AgentAccount.objects.filter(pk="claude").update(max_concurrent=0)

    def costs(added):
        held = queue_up(added, agent="codex", repositories=[head], priorities=[1], blocker=blocker)
        last = queue_up(added, agent="claude", repositories=[shop])[-1]
        extra, found = make_item(), {}
        tasks.tick()
        client.get(f"/items/{last.pk}/")
        actions = {
            "board": lambda: client.get("/"),
            "item": lambda: client.get(f"/items/{last.pk}/"),
            "page": lambda: client.get("/queue/"),
            "tick": tasks.tick,
            "one more": lambda: dispatch_item(
                actor=member, item_id=extra.pk, agent="claude", queue=True
            ),
            "start": start,
        }
        for name, action in actions.items():
            with counting(monkeypatch) as found[name]:
                action()
        started = AgentSession.objects.holding_a_slot()
        assert (wait_of(held[-1]).reason, len(started)) == (hold, hold != "paused")
        for session in started:
            stop_session(actor=member, session_id=session.pk)
        return found

    costs(SHORT)  # The first start has more to set up.
    short, long = costs(1), costs(LONG - SHORT)

    for name, cost in long.items():
        assert cost["queries"] == short[name]["queries"], name
        # The daily cap has one more start to count.
        assert 0 < cost["rows"] <= short[name]["rows"] + 5, name
        allowed = STEPS[name] + STEPS_TO_PASS_OVER * (hold == "review")
        assert cost["steps"] - short[name]["steps"] <= allowed * 2 * (LONG - SHORT), name


@pytest.fixture
def three(queue, member, make_item):
    """Queued, with tied positions, in a queue that is paused."""
    set_paused(actor=member, paused=True)
    queue(*(items := [make_item(f"Item {n}") for n in range(3)]))
    return items


def test_entries_follow_all_that_people_do(three, member, make_item):
    (a, b, c), blocker = three, make_item()

    def do(operation, item, **arguments):
        operation(actor=member, item_id=item.pk, **arguments)
        assert entries() == entries_called_for()
        return [(entry.item, entry.blocked) for entry in QueueEntry.objects.all()]

    do(move_item, c, status=Status.READY, after_id=a.pk)
    assert [wait.session.item for wait in load_queue().waits] == [a, c, b]
    assert do(update_item, b, priority=Priority.HIGH)[0] == (b, False)
    assert do(update_item, b, blocked_by=[blocker.pk])[0] == (b, True)
    assert do(move_item, blocker, status=Status.DONE)[0] == (b, False)
    assert do(move_item, blocker, status=Status.ARCHIVED)[0] == (b, False)
    assert do(restore_item, blocker)[0] == (b, False)
    assert do(move_item, blocker, status=Status.READY)[0] == (b, True)
    assert do(move_item, blocker, status=Status.ARCHIVED)[0] == (b, True)
    assert do(release, b)[0] == (b, False)
    assert do(cancel_item, b) == [(a, False), (c, False)]


def test_a_blocker_that_a_script_adds_holds_the_item_at_once(three, member, make_item, jules, tick):
    three[0].blocked_by.add(make_item())
    set_paused(actor=member, paused=False)
    tick()

    assert [task.title for task in jules.sessions] == ["Item 1", "Item 2"]
    assert wait_of(three[0]).reason == "blocked"


def test_the_hourly_task_catches_up_with_a_script(three, caplog):
    a, b, c = three
    tasks.remove_expired()
    assert "out of step" not in caplog.text
    BacklogItem.objects.filter(pk=c.pk).update(priority=Priority.URGENT)
    a.sessions.update(phase=Phase.STOPPED)
    QueueEntry.objects.filter(item=b).delete()

    tasks.remove_expired()

    assert [wait.session.item for wait in load_queue().waits] == [c, b]
    assert "out of step" in caplog.text


def test_a_selection_fills_the_queue_and_skips_the_rest(three, member, make_item, monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_COUNT", 4)
    fits, idea = make_item(), make_item(status=Status.IDEA)

    queued = queue_items(actor=member, item_ids=[fits.pk, idea.pk])

    assert [session.item for session in queued.sessions] == [fits]
    assert "The queue is full: it holds at most 4 items." in queued.skipped[idea.pk]
    assert BacklogItem.objects.get(pk=idea.pk).status == Status.IDEA
    assert dispatch_item(actor=member, item_id=make_item().pk).phase == Phase.QUEUED


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_an_upgrade_keeps_the_queue(three, make_item):
    three[0].blocked_by.add(make_item())
    three[1].blocked_by.add(make_item(status=Status.ARCHIVED, previous_status=Status.DONE))
    BacklogItem.objects.filter(pk=three[2].pk).update(priority=Priority.HIGH, position=7)
    give_session(make_item(), Phase.WAITING, history=True)
    latest = MigrationExecutor(connection).loader.graph.leaf_nodes()

    MigrationExecutor(connection).migrate([("backlog", "0006_log_problems_and_notices")])
    MigrationExecutor(connection).migrate(latest)

    assert entries() == entries_called_for()
    assert [entry.blocked for entry in QueueEntry.objects.all()] == [False, True, False]
