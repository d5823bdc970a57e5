import sys
from getpass import getpass
from typing import Any

from django.core.management import CommandError

from backlog.management.base import ProductCommand
from backlog.operations import keys
from backlog.operations.actors import Actor
from backlog.operations.rekeying import rekey
from backlog.plurals import counted


class Command(ProductCommand):
    help = "Re-encrypt saved API keys, given the earlier encryption key on standard input."

    def handle(self, **_: Any) -> None:
        earlier = (
            getpass("The earlier encryption key: ") if sys.stdin.isatty() else sys.stdin.read()
        )
        count = rekey(actor=Actor.shell(), earlier=earlier.strip())
        self.stdout.write(f"Re-encrypted {counted(count, 'saved key')}.")
        if unreadable := keys.unreadable():
            raise CommandError(
                f"These saved keys still cannot be read: {', '.join(unreadable)}. "
                "Try another encryption key, or save them again in Settings."
            )
