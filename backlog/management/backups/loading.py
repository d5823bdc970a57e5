"""Loading a backup into an empty board, on SQLite or on PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import DataError, connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model
from django.db.utils import ConnectionHandler

from backlog.admin.restore import allow_for_lost_time
from backlog.core.actors import Actor
from backlog.core.refusals import Conflict, Invalid
from backlog.management.backups.snapshots import snapshot
from backlog.models import AgentSession, BacklogItem, Secret, User
from backlog.models.search import SearchedText

BACKUP = "backup"


def restore(*, actor: Actor, backup: Path) -> None:
    """All or nothing. The backup itself is only read."""
    with snapshot(backup, within=settings.DATA_DIR) as copy, _attached(copy):
        _bring_up_to_date(backup)
        with transaction.atomic():
            _require_an_empty_board()
            _replace_every_row()
            allow_for_lost_time(actor=actor)


@contextmanager
def _attached(file: Path) -> Iterator[None]:
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": file}
    connections[BACKUP] = ConnectionHandler({"default": {}, BACKUP: database})[BACKUP]
    try:
        yield
    finally:
        connections[BACKUP].close()
        del connections[BACKUP]


def _bring_up_to_date(backup: Path) -> None:
    executor = MigrationExecutor(connections[BACKUP])
    applied, graph = executor.loader.applied_migrations, executor.loader.graph
    if not any(app == BacklogItem._meta.app_label for app, _ in applied):
        raise Invalid(f"{backup} is not a backup of a board. Make one with `dispatcher backup`.")
    if applied.keys() - executor.loader.disk_migrations.keys():
        raise Invalid(f"{backup} comes from a newer version. Upgrade, then restore it.")
    executor.migrate(graph.leaf_nodes())


def _require_an_empty_board() -> None:
    if any(model._default_manager.exists() for model in (User, BacklogItem, AgentSession, Secret)):
        remedy = (
            f"Stop it, and move the dispatcher.sqlite3* files out of {settings.DATA_DIR}"
            if connection.vendor == "sqlite"
            else "Point DATABASE_URL at a new database"
        )
        raise Conflict(f"This board is not empty, and a restore never overwrites one. {remedy}.")


def _replace_every_row() -> None:
    """In any order, since both databases check foreign keys at the commit."""
    models = apps.get_models(include_auto_created=True)
    tables = [model._meta.db_table for model in models]
    with connection.cursor() as cursor:
        for statement in connection.ops.sql_flush(no_style(), tables):
            cursor.execute(statement)
        for model in models:
            # Triggers write these again as the items and notes arrive.
            if not issubclass(model, SearchedText):
                _copy(model)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _copy(model: type[Model]) -> None:
    """Not bulk_create, which would restamp `auto_now` fields."""
    fields, table = model._meta.concrete_fields, model._meta.db_table
    rows = model._base_manager.using(BACKUP).values_list(*(field.attname for field in fields))
    values = (
        [
            field.get_db_prep_save(value, connection)
            for field, value in zip(fields, row, strict=True)
        ]
        for row in rows.iterator(chunk_size=100)
    )
    columns = ", ".join(connection.ops.quote_name(str(field.column)) for field in fields)
    blanks = ", ".join(["%s"] * len(fields))
    try:
        with connection.cursor() as cursor:
            insert = f"INSERT INTO {table} ({columns}) VALUES ({blanks})"
            cursor.executemany(insert, values)  # type: ignore[arg-type]  # Any iterable will do.
    except DataError as error:
        cause = str(error).partition("\n")[0]
        raise Invalid(f"Nothing was restored: a row of {table} does not fit ({cause}).") from error
