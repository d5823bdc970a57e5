import sqlite3
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connection
from django.utils import timezone

from backlog.management.backups.snapshots import back_up
from backlog.management.base import ProductCommand, migrate_if_needed
from backlog.text.plurals import counted


class Command(ProductCommand):
    help = "Save a consistent copy of the SQLite database, even while the board runs."
    migrates = False  # A backup made for an upgrade must hold the board as it was.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "path", metavar="PATH", type=Path, help="a new file, or a folder for a dated one"
        )

    def handle(self, *, path: Path, **_: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError(
                "This board is on PostgreSQL. Back it up with: "
                'pg_dump --format custom --file PATH "$DATABASE_URL"'
            )
        if not connection.introspection.table_names():
            migrate_if_needed()
        try:
            target = new_file(path)
            items = back_up(target)
        except OSError as error:
            raise CommandError(f"Cannot write {path}: {error.strerror}.") from error
        except sqlite3.Error as error:
            raise CommandError(f"Cannot back up to {path}: {error}.") from error

        key = (
            "DISPATCHER_ENCRYPTION_KEY"
            if settings.ENCRYPTION_KEY_GIVEN
            else settings.DATA_DIR / "encryption.key"
        )
        self.stdout.write(
            f"Saved the board in {settings.DATA_DIR}, with {counted(items, 'item')}, "
            f"to {target}.\n"
            f"Keep {key} too, somewhere else: the API keys in a backup cannot be read without it. "
            "Keys in the keychain or the environment are not in a backup."
        )


def new_file(path: Path) -> Path:
    if path.is_dir():
        path /= f"dispatcher-{timezone.now():%Y%m%dT%H%M%SZ}.sqlite3"
    if path.exists():
        raise CommandError(f"{path} exists, and a backup never overwrites. Choose another name.")
    return path
