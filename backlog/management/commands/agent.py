from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from backlog.admin.agents import add_agent, set_caps, set_enabled, set_recipient
from backlog.agents.registry import PROFILES, RUNNER_PROFILES
from backlog.core import keys
from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.management.base import ProductCommand
from backlog.queries.runners import Fleet

AGENTS = f"{', '.join(RUNNER_PROFILES | PROFILES)}, or one that was added"
RECIPIENT = "whose model it uses, as people are told when they consent"


class Command(ProductCommand):
    help = "Turn an agent on or off, set its caps, or add an ACP agent."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        enable = actions.add_parser("enable", help="let people dispatch to it")
        enable.add_argument("--concurrent", type=int, metavar="N", help="most sessions at once")
        enable.add_argument("--daily", type=int, metavar="N", help="most dispatches in 24 hours")
        enable.add_argument("--recipient", metavar="WHO", help=RECIPIENT)
        add = actions.add_parser("add", help="add any other ACP agent, for runners to offer")
        add.add_argument("agent", metavar="NAME")
        add.add_argument("--label", required=True, help="its name on the board")
        add.add_argument("--recipient", required=True, metavar="WHO", help=RECIPIENT)
        disable = actions.add_parser("disable", help="send it nothing new")
        for action in (enable, disable):
            action.add_argument("agent", metavar="AGENT", help=AGENTS)

    def handle(self, *, action: str, agent: str, **options: Any) -> None:
        if action == "enable":
            self.enable(agent, options["concurrent"], options["daily"], options["recipient"])
        elif action == "add":
            self.add(agent, options["label"], options["recipient"])
        else:
            self.disable(agent)

    def add(self, name: str, label: str, recipient: str) -> None:
        actor = Actor.shell()
        account = add_agent(actor=actor, name=name, label=label, recipient=recipient)
        self.stdout.write(
            f"Added {account}. Give its command under [agents.{account.agent}] in a runner's "
            f"settings, then run `dispatcher agent enable {account.agent}`."
        )

    def enable(
        self, agent: str, concurrent: int | None, daily: int | None, recipient: str | None
    ) -> None:
        actor = Actor.shell()
        with change():  # All or nothing.
            if recipient is not None:
                set_recipient(actor=actor, agent=agent, recipient=recipient)
            set_caps(actor=actor, agent=agent, concurrent=concurrent, daily=daily)
            account = set_enabled(actor=actor, agent=agent, enabled=True)
        self.stdout.write(
            f"{account} is on: {account.max_concurrent} at once, {account.max_daily} in 24 hours."
        )
        service = account.profile.service
        if account.profile.on_runners:
            if not (fleet := Fleet.load()).is_online(account.agent):
                self.stdout.write(fleet.obstacle(account.profile, None))
        elif keys.location(service.name) is None:
            self.stdout.write(
                f"It has no {service.key_label} yet. Set {service.key_variable} for the server, "
                f"or save one at {settings.PUBLIC_URL}/settings/"
            )

    def disable(self, agent: str) -> None:
        account = set_enabled(actor=Actor.shell(), agent=agent, enabled=False)
        self.stdout.write(f"{account} is off.")
        if count := account.sessions.open().count():
            self.stdout.write(
                f"Its open sessions ({count}) are still followed. "
                f"To stop them, go to {settings.PUBLIC_URL}/settings/"
            )
