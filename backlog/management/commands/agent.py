from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from backlog.agents.registry import PROFILES
from backlog.management.base import ProductCommand
from backlog.operations import accounts, keys
from backlog.operations.actors import Actor


class Command(ProductCommand):
    help = "Turn an agent on or off, and set its caps."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        enable = actions.add_parser("enable", help="let people dispatch to it")
        enable.add_argument("--concurrent", type=int, metavar="N", help="most sessions at once")
        enable.add_argument("--daily", type=int, metavar="N", help="most dispatches in 24 hours")
        disable = actions.add_parser("disable", help="send it nothing new")
        for action in (enable, disable):
            action.add_argument("agent", metavar="AGENT", help=", ".join(PROFILES))

    def handle(self, *, action: str, agent: str, **options: Any) -> None:
        if action == "enable":
            self.enable(agent, concurrent=options["concurrent"], daily=options["daily"])
        else:
            self.disable(agent)

    def enable(self, agent: str, *, concurrent: int | None, daily: int | None) -> None:
        actor = Actor.shell()
        accounts.set_caps(actor=actor, agent=agent, concurrent=concurrent, daily=daily)
        account = accounts.set_enabled(actor=actor, agent=agent, enabled=True)
        self.stdout.write(
            f"{account} is on: {account.max_concurrent} at once, {account.max_daily} in 24 hours."
        )
        service = account.profile.service
        if keys.location(service.name) is None:
            self.stdout.write(
                f"It has no {service.key_label} yet. Set {service.key_variable} for the server, "
                f"or save one at {settings.PUBLIC_URL}/settings/"
            )

    def disable(self, agent: str) -> None:
        account = accounts.set_enabled(actor=Actor.shell(), agent=agent, enabled=False)
        self.stdout.write(f"{account} is off.")
        if count := account.sessions.open().count():
            self.stdout.write(
                f"Its open sessions ({count}) are still followed. "
                f"To stop them, go to {settings.PUBLIC_URL}/settings/"
            )
