import sqlite3
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from backlog.admin.restore import allow_for_lost_time
from backlog.core import keys
from backlog.core.actors import Actor
from backlog.management.backups.loading import restore
from backlog.management.base import ProductCommand
from backlog.models import BacklogItem, Installation
from backlog.text.plurals import counted


class Command(ProductCommand):
    help = "Load a backup into an empty board, on SQLite or on PostgreSQL."

    def add_arguments(self, parser: CommandParser) -> None:
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument(
            "path", metavar="PATH", nargs="?", type=Path, help="from `dispatcher backup`"
        )
        source.add_argument(
            "--in-place",
            action="store_true",
            help="load nothing, but make safe what another tool, such as pg_restore, has loaded",
        )

    def handle(self, *, path: Path | None, **_: Any) -> None:
        if path:
            load(path)
        else:
            allow_for_lost_time(actor=Actor.shell())

        items = BacklogItem.objects.count()
        self.stdout.write(
            f"Restored the board, with {counted(items, 'item')}. "
            "Any consent, token or access that was revoked after the backup is back."
        )
        if Installation.load().queue_paused_at:
            self.stdout.write("The queue is paused. Look it over, then resume it.")
        if unreadable := keys.unreadable():
            self.stdout.write(
                f"These saved keys cannot be read here: {', '.join(unreadable)}. Run "
                "`dispatcher rekey` with the earlier encryption key, or save them again."
            )


def load(path: Path) -> None:
    try:
        if not path.is_file():
            raise CommandError(f"There is no file {path}.")
        restore(actor=Actor.shell(), backup=path)
    except OSError as error:
        raise CommandError(f"Cannot restore {path}: {error.strerror}.") from error
    except sqlite3.Error as error:
        raise CommandError(f"Cannot restore {path}: {error}.") from error
