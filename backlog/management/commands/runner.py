from typing import Any

from django.core.management import CommandError, CommandParser

from backlog.core.actors import Actor
from backlog.fleet import runners
from backlog.management.base import ProductCommand
from backlog.models import Runner


class Command(ProductCommand):
    help = "Add, list or remove runners, or start or check one on this machine."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="print a new runner's token")
        add.add_argument("name", metavar="NAME")
        add.add_argument("--owner", default="", metavar="PERSON", help="take only their tasks")
        actions.add_parser("list", help="list every runner, with its agents and last contact")
        remove = actions.add_parser("remove", help="end a runner's access")
        remove.add_argument("name", metavar="NAME")
        # Listed for --help. The `dispatcher` script runs these two before Django starts.
        actions.add_parser("start", help="work for the board at DISPATCHER_URL")
        actions.add_parser("check", help="say what a runner on this machine lacks")

    def handle(self, *, action: str, **options: Any) -> None:
        actor = Actor.shell()
        if action == "add":
            name, owner = options["name"], options["owner"]
            self.stdout.write(runners.add_runner(actor=actor, name=name, owner=owner))
        elif action == "remove":
            runner = runners.find_runner(options["name"])
            runners.remove_runner(actor=actor, runner_id=runner.pk)
            self.stdout.write(f"Removed {runner}. Its token no longer works.")
        elif action == "list":
            for runner in Runner.objects.select_related("owner"):
                self.stdout.write("\t".join(_columns(runner)))
        else:
            raise CommandError(f"Run it as `dispatcher runner {action}`.")


def _columns(runner: Runner) -> list[str]:
    named = [runner.name, f"personal: {runner.owner}" if runner.owner else "shared"]
    if runner.seen_at is None:
        return [*named, "never seen"]
    return [
        *named,
        "online" if runner.online else "offline",
        ", ".join(runner.offers) or "no agents",
        f"{runner.slots_used} of {runner.slots} slots",
        "sandbox" if runner.sandboxed else "no sandbox",
        f"seen {runner.seen_at:%Y-%m-%d %H:%M} UTC",
    ]
