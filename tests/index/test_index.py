"""The index follows every write, outlives migrations, and spares a search the other items."""

import uuid
from urllib.parse import urlsplit

import psycopg
import pytest
from django.core.management import call_command
from django.db import connection, migrations, models
from django.db.migrations.loader import MigrationLoader
from django.test.utils import CaptureQueriesContext

from backlog import index
from backlog.items.edit import add_note, update_item
from backlog.models import BacklogItem, Event, EventKind, ItemText, NoteText
from backlog.queries.board import PAGE, Filters, columns
from backlog.states import Status
from backlog.text.folding import fold
from tests import requirements
from tests.processes import Deployment
from tests.queries.test_search import found

BEFORE_THE_INDEX = """
from django.db import connection
from django.db.migrations.loader import MigrationLoader
apps = MigrationLoader(connection).project_state(("backlog", "0006_log_problems_and_notices")).apps
item = apps.get_model("backlog", "BacklogItem").objects.create(title="CAFÉ Задача")
apps.get_model("backlog", "Event").objects.create(item=item, kind="note", text="Flaky")
"""
SEARCH = """
from backlog.queries.board import Filters, matching
print([matching(Filters(q=q)).count() for q in ("cafe ЗАДАЧА flaky", "tea")])
"""


def test_it_follows_an_item_however_that_is_written(member):
    [item] = BacklogItem.objects.bulk_create([BacklogItem(title="first")])
    words, rows = ["first", "second", "third", "fourth", "fifth"], BacklogItem.objects.all()

    def known():
        # The index itself, or the reading that follows would hide what it failed to forget.
        indexed = [word for word in words if index.candidates(ItemText.objects.all(), [[word]])]
        assert indexed == [word for word in words if found(word)]
        return indexed

    assert known() == ["first"]
    update_item(actor=member, item_id=item.pk, title="second")
    assert known() == ["second"]
    item.title = "third"
    item.save()
    assert known() == ["third"]
    rows.update(description="fourth")
    assert known() == ["third", "fourth"]
    item.acceptance_criteria = ["fifth"]
    rows.bulk_update([item], ["description", "acceptance_criteria"])
    assert known() == ["third", "fifth"]
    rows.delete()
    assert known() == []


def test_it_follows_a_note_however_that_is_written(item, make_item):
    Event.objects.bulk_create([Event(item=item, kind=EventKind.NOTE, text="first")])
    assert found("first") == [item.pk]
    Event.objects.update(text="second", item=(other := make_item()))
    assert (found("first"), found("second")) == ([], [other.pk])
    other.delete()
    assert not NoteText.objects.exists()


def test_a_restored_board_is_searched(transactional_db, member, item, tmp_path):
    if connection.vendor != "sqlite":
        pytest.skip("`dispatcher backup` is for SQLite")
    add_note(actor=member, item_id=item.pk, text="Flaky")
    call_command("backup", tmp_path / "board.sqlite3")
    call_command("flush", interactive=False)
    assert found("cart") == []
    call_command("restore", tmp_path / "board.sqlite3")
    assert found("cart flaky") == [item.pk]


@pytest.mark.parametrize("model", [BacklogItem, Event])
def test_it_outlives_a_migration_that_remakes_a_table(transactional_db, member, item, model):
    state = MigrationLoader(connection).project_state()
    migration = migrations.Migration("later", "backlog")
    field = models.IntegerField(db_default=0)
    migration.operations = [migrations.AddField(model.__name__, "added", field)]
    with connection.schema_editor() as editor:
        migration.apply(state.clone(), editor)
        editor.execute("UPDATE backlog_backlogitem SET title = 'Migrated'")
    try:
        call_command("migrate", verbosity=0)
        assert (found("migrated"), found("cart")) == ([item.pk], [])
        update_item(actor=member, item_id=item.pk, title="Edited")
        add_note(actor=member, item_id=item.pk, text="Flaky")
        assert found("edited flaky") == [item.pk]
    finally:
        with connection.schema_editor() as editor:
            migration.unapply(state, editor)
        call_command("migrate", verbosity=0)


def test_the_database_folds_text_as_python_does(db):
    scripts = [*range(1, 0x700), *range(0x1E00, 0x2070), *range(0x3040, 0x3100), 0xAC01, 0xFB01]
    texts = ["".join(map(chr, scripts[at : at + 8])) for at in range(0, len(scripts), 8)]
    assert index.folded(texts) == list(map(fold, texts))


def work_of(query):
    """Steps of SQLite's machine, or rows that PostgreSQL reads, to fill a column."""

    def search():
        columns(sizes={Status.IDEA: PAGE}, filters=Filters(q=query))

    if connection.vendor == "sqlite":
        steps = []
        connection.connection.set_progress_handler(lambda: steps.append(1), 10)
        search()
        connection.connection.set_progress_handler(None, 0)
        return len(steps)
    with CaptureQueriesContext(connection) as queries:
        search()
    with connection.cursor() as cursor:
        plans = [
            cursor.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {query['sql']}").fetchone()[0][0]
            for query in queries
            if "backlog_itemtext" in query["sql"] or "backlog_notetext" in query["sql"]
        ]
    return sum(rows_read(plan["Plan"]) for plan in plans)


def rows_read(node):
    own = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
    return own + sum(map(rows_read, node.get("Plans", [])))


def test_a_search_does_no_more_work_for_the_items_that_it_does_not_find(member, make_item):
    def add(count):
        items = BacklogItem.objects.bulk_create(BacklogItem(title="Other") for _ in range(count))
        Event.objects.bulk_create(Event(item=i, kind=EventKind.NOTE, text="Other") for i in items)

    item = make_item("Café menu 购物车", status=Status.IDEA)
    add_note(actor=member, item_id=item.pk, text="Flaky")
    queries = ["cafe", "afe", "menu flaky", '"cafe menu"', "购", "me", "nowhere"]
    add(500)
    before = {query: work_of(query) for query in queries}
    add(1500)
    grown = {query: work_of(query) - before[query] for query in queries}
    # Reading the new items would take 1,500 rows, or about 900 tens of steps.
    assert max(grown.values()) < 100, grown


def upgrade_and_search(deployment):
    def shell(script):
        return deployment.run("shell", "--no-imports", "--command", script).stdout

    deployment.run("migrate", "backlog", "0006")
    shell(BEFORE_THE_INDEX)
    deployment.run("migrate")
    return shell(SEARCH).strip()


@pytest.mark.slow
def test_an_upgrade_indexes_what_is_there(tmp_path):
    with Deployment(tmp_path) as deployment:
        assert upgrade_and_search(deployment) == "[1, 0]"


@pytest.mark.slow
def test_a_role_that_may_only_create_tables_upgrades_a_database_in_the_c_locale(tmp_path):
    name, server = f"test_dispatcher_{uuid.uuid4().hex}", urlsplit(requirements.postgresql())
    with psycopg.connect(server.geturl(), autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'test'")
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING UTF8 LOCALE 'C'")
        try:
            database = server._replace(path=f"/{name}")
            with psycopg.connect(database.geturl()) as owner:
                owner.execute(f"GRANT CREATE ON SCHEMA public TO {name}")
            url = database._replace(netloc=f"{name}:test@{server.netloc.rpartition('@')[2]}")
            with Deployment(tmp_path, DATABASE_URL=url.geturl()) as deployment:
                assert upgrade_and_search(deployment) == "[1, 0]"
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
            admin.execute(f"DROP ROLE {name}")
