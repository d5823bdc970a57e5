import io
import sys
from typing import Any

from django.core.management import CommandParser

from backlog.management.base import ProductCommand
from backlog.queries.exports import FORMATS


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
        for text in FORMATS[format]():
            self.stdout.write(text, ending="")
