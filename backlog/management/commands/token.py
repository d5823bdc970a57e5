from typing import Any

from django.core.management import CommandParser

from backlog.core.actors import Actor
from backlog.management.base import ProductCommand
from backlog.models import Token
from backlog.people import tokens
from backlog.people.accounts import find_user


class Command(ProductCommand):
    help = "Create, list or revoke the tokens that assistants use."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new token that acts as a person")
        create.add_argument("name", metavar="NAME")
        create.add_argument("--read-only", action="store_true", help="allow reading only")
        create.add_argument("--label", default="", help="shown on timelines: NAME via LABEL")
        actions.add_parser("list", help="list every token, with its id and last use")
        revoke = actions.add_parser("revoke", help="revoke a token")
        revoke.add_argument("token_id", metavar="ID", type=int)

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "create":
            self._create(options["name"], options["label"], options["read_only"])
        elif action == "revoke":
            token = tokens.revoke_token(actor=Actor.shell(), token_id=options["token_id"])
            self.stdout.write(f"Revoked the token “{token.label}” of {token.user}.")
        else:
            self._list()

    def _create(self, name: str, label: str, read_only: bool) -> None:
        user = find_user(name)
        self.stdout.write(
            tokens.create_token(actor=Actor.shell(), user=user, label=label, read_only=read_only)
        )

    def _list(self) -> None:
        for token in Token.objects.select_related("user"):
            access = "read-only" if token.read_only else "read-write"
            used = f"used {token.used_at:%Y-%m-%d %H:%M} UTC" if token.used_at else "never used"
            self.stdout.write(f"{token.pk}\t{token.user}\t{token.label}\t{access}\t{used}")
