import io
import os
import sys
from typing import Any

from django.core.management import CommandError, CommandParser

from backlog.formats.records import MAX_BYTES
from backlog.importing.exports import FORMATS
from backlog.management.base import ProductCommand


class Command(ProductCommand):
    help = "Write the whole board to standard output."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--format",
            choices=list(FORMATS),
            default="json",
            help="json (the default) has everything; csv has the items, for a spreadsheet",
        )

    def handle(self, *, format: str, **_: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # The same bytes whatever the terminal's encoding and the system's line ending.
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        size = 0
        try:
            for text in FORMATS[format]():
                self.stdout.write(text, ending="")
                size += len(text.encode())
            self.stdout.flush()
        except OSError as error:
            # Or Python would try to flush it again on its way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise CommandError(f"The export is incomplete: {error.strerror}.") from error
        if format == "csv" and size > MAX_BYTES:
            self.stderr.write(
                f"The export is complete, but larger than the {MAX_BYTES // 2**20} MB "
                "that one import can take. To move the board, export it as JSON."
            )
