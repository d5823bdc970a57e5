"""What the product's commands share: a database that is ready, and one-line errors."""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError, connection, connections
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from backlog.core.busy import refusing_when_busy
from backlog.core.refusals import Refusal

MIGRATION_LOCK_ID = zlib.crc32(b"backlog-dispatcher migrations")


class ProductCommand(BaseCommand):
    # A command that needs no database, or must act before touching it, turns this off.
    migrates = True

    requires_system_checks = []
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }

    def run_from_argv(self, argv: list[str]) -> None:
        # Unlike Django's, this has the parser raise CommandError rather than print its usage.
        parser = self.create_parser(argv[0], argv[1])
        try:
            options = vars(parser.parse_args(argv[2:]))
            self.execute(*options.pop("args", ()), **options)
        except CommandError as error:
            if "--traceback" in argv:
                raise
            self.stderr.write(" ".join(str(error).split()))
            sys.exit(error.returncode)
        finally:
            connections.close_all()

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            if self.migrates:
                migrate_if_needed()
            with refusing_when_busy():
                return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(str(refusal)) from refusal
        except DatabaseError as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            place = settings.DATA_DIR if connection.vendor == "sqlite" else "DATABASE_URL"
            raise CommandError(f"Cannot use the database: {cause}. Check {place}.") from error


def migrate_if_needed() -> None:
    with migration_lock():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", interactive=False, verbosity=0)


@contextmanager
def migration_lock() -> Iterator[None]:
    """Commands that start together on a new database take turns."""
    if connection.vendor == "sqlite":
        with FileLock(settings.DATA_DIR / "migrate.lock", mode=0o600):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK_ID])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK_ID])
