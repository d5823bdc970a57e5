from typing import Any

from django.core.management import CommandParser

from backlog.admin.repositories import set_for_agents
from backlog.core.actors import Actor
from backlog.management.base import ProductCommand


class Command(ProductCommand):
    help = "Change a repository's settings. What is not named stays as it is."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["set"])
        parser.add_argument("repo", metavar="OWNER/REPO")
        parser.add_argument("--setup", metavar="COMMAND", help="run before the agent; '' for none")
        parser.add_argument("--check", metavar="COMMAND", help="run on its work; '' for none")
        parser.add_argument("--model", metavar="MODEL", help="for the default agent; '' for none")

    def handle(self, *, repo: str, **options: Any) -> None:
        repository = set_for_agents(
            actor=Actor.shell(),
            repo=repo,
            default_model=options["model"],
            setup_command=options["setup"],
            check_command=options["check"],
        )
        self.stdout.write(
            f"{repository}\n"
            f"  Setup: {repository.setup_command or 'none'}\n"
            f"  Check: {repository.check_command or 'none'}\n"
            f"  Model: {repository.default_model or 'the choice of the agent'}"
        )
