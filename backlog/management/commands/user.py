import sys
from typing import Any

from django.core.management import CommandParser

from backlog.admin import roles
from backlog.core.actors import Actor
from backlog.management.base import ProductCommand
from backlog.models import Role, User
from backlog.people import passwords
from backlog.people.accounts import add_user, reset_link
from backlog.people.sign_on import allow_passwords


class Command(ProductCommand):
    help = "Add, list or deactivate people, change a role, or let someone choose a new password."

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
        role = actions.add_parser("role", help="change a person's role")
        role.add_argument("name", metavar="NAME")
        role.add_argument("role", choices=Role.values)
        for action, purpose in [
            ("deactivate", "end a person's sign-ins, tokens, unused links and queued work"),
            ("reactivate", "let a deactivated person sign in again"),
        ]:
            actions.add_parser(action, help=purpose).add_argument("name", metavar="NAME")
        switch = actions.add_parser("passwords", help="turn signing in by password on or off")
        switch.add_argument("setting", choices=["on", "off"])
        actions.add_parser("list", help="list everyone, with their role")

    def handle(self, *, action: str, name: str = "", role: str = "", **options: Any) -> None:
        actor = Actor.shell()
        match action:
            case "add":
                self._add(name, role, password_stdin=options["password_stdin"])
            case "reset":
                self._reset(name)
            case "role":
                self._show(roles.set_role(actor=actor, name=name, role=role))
            case "deactivate":
                self._show(roles.deactivate(actor=actor, name=name))
            case "reactivate":
                self._show(roles.reactivate(actor=actor, name=name))
            case "passwords":
                allow_passwords(actor=actor, allowed=options["setting"] == "on")
                self.stdout.write(f"Passwords are {options['setting']}.")
            case "list":
                for user in User.objects.all():
                    self._show(user)

    def _add(self, name: str, role: str, *, password_stdin: bool) -> None:
        password = sys.stdin.readline().rstrip("\r\n") if password_stdin else None
        user = add_user(actor=Actor.shell(), name=name, role=role, password=password)
        self.stdout.write(f"Added {user} as {user.role}.")
        if not user.has_usable_password():
            self._reset(name)

    def _reset(self, name: str) -> None:
        link = reset_link(actor=Actor.shell(), name=name)
        self.stdout.write(
            f"Within {passwords.LIFETIME.days} days, {name} can choose a password "
            f"with this one-time link: {link}"
        )

    def _show(self, user: User) -> None:
        self.stdout.write(f"{user}\t{user.role}\t{'active' if user.is_active else 'deactivated'}")
