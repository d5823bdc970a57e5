import sys
from typing import Any

from django.core.management import CommandParser

from backlog.management.base import ProductCommand
from backlog.models import Role
from backlog.operations import links, people
from backlog.operations.actors import Actor


class Command(ProductCommand):
    help = "Add a person, or let one choose a new password."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="add a person")
        add.add_argument("name", metavar="NAME")
        add.add_argument("--role", required=True, choices=Role.values)
        add.add_argument(
            "--password-stdin",
            action="store_true",
            help="read their password from standard input instead of printing a link",
        )
        reset = actions.add_parser("reset", help="print a one-time link for a new password")
        reset.add_argument("name", metavar="NAME")

    def handle(self, *, action: str, name: str, **options: Any) -> None:
        actor = Actor.shell()
        if action == "add":
            password = sys.stdin.readline().rstrip("\r\n") if options["password_stdin"] else None
            user = people.add_user(actor=actor, name=name, role=options["role"], password=password)
            self.stdout.write(f"Added {user} as {user.role}.")
            if user.has_usable_password():
                return
        link = people.reset_link(actor=actor, name=name)
        self.stdout.write(
            f"Within {links.LIFETIME.days} days, {name} can choose a password "
            f"with this one-time link: {link}"
        )
