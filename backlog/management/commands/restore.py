import sqlite3
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from django.template.defaultfilters import pluralize

from backlog.management.backups.loading import restore
from backlog.management.base import ProductCommand
from backlog.models import BacklogItem, Installation
from backlog.operations import keys
from backlog.operations.actors import Actor


class Command(ProductCommand):
    help = "Load a backup into an empty board, on SQLite or on PostgreSQL."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", metavar="PATH", type=Path, help="from `dispatcher backup`")

    def handle(self, *, path: Path, **_: Any) -> None:
        try:
            if not path.is_file():
                raise CommandError(f"There is no file {path}.")
            restore(actor=Actor.shell(), backup=path)
        except OSError as error:
            raise CommandError(f"Cannot restore {path}: {error.strerror}.") from error
        except sqlite3.Error as error:
            raise CommandError(f"Cannot restore {path}: {error}.") from error

        items = BacklogItem.objects.count()
        self.stdout.write(
            f"Restored the board, with {items:,} item{pluralize(items)}. "
            "Any consent, token or access that was revoked after the backup is back."
        )
        if Installation.load().queue_paused_at:
            self.stdout.write("The queue is paused. Look it over, then resume it.")
        if unreadable := keys.unreadable():
            self.stdout.write(
                f"These saved keys cannot be read here: {', '.join(unreadable)}. Run "
                "`dispatcher rekey` with the earlier encryption key, or save them again."
            )
