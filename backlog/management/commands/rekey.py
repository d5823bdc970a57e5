import sys
from getpass import getpass
from typing import Any

from django.core.management import CommandError

from backlog.admin.keys import rekey
from backlog.core import keys
from backlog.core.actors import Actor
from backlog.management.base import ProductCommand
from backlog.text.plurals import counted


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
