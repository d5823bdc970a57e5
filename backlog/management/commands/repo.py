from typing import Any

from django.core.management import CommandParser

from backlog.admin.repositories import set_for_agents, set_for_issues, set_for_pull_requests
from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.management.base import ProductCommand
from backlog.models import MergePolicy


class Command(ProductCommand):
    help = "Change a repository's settings. What is not named stays as it is."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["set"])
        parser.add_argument("repo", metavar="OWNER/REPO")
        parser.add_argument("--setup", metavar="COMMAND", help="run before the agent; '' for none")
        parser.add_argument("--check", metavar="COMMAND", help="run on its work; '' for none")
        parser.add_argument("--model", metavar="MODEL", help="for the default agent; '' for none")
        parser.add_argument("--fix-rounds", metavar="N", type=int, help="when red; 0 for none")
        parser.add_argument("--bots", metavar="NAMES", help="whose comments a round may send")
        parser.add_argument("--merge", choices=MergePolicy.values, help="who merges")
        parser.add_argument("--watch-label", metavar="LABEL", help="of issues; '' for none")
        parser.add_argument("--watch-as", choices=["idea", "ready"], help="where those arrive")
        parser.add_argument("--issue-comments", choices=["on", "off"], help="with the status")

    def handle(self, *, repo: str, **options: Any) -> None:
        actor, bots = Actor.shell(), options["bots"]
        with change():
            set_for_pull_requests(
                actor=actor,
                repo=repo,
                fix_rounds=options["fix_rounds"],
                trusted_bots=None if bots is None else bots.split(","),
                merge_policy=options["merge"],
            )
            column, comments = options["watch_as"], options["issue_comments"]
            set_for_issues(
                actor=actor,
                repo=repo,
                watch_label=options["watch_label"],
                watch_as_ready=None if column is None else column == "ready",
                comments_on_issues=None if comments is None else comments == "on",
            )
            repository = set_for_agents(
                actor=actor,
                repo=repo,
                default_model=options["model"],
                setup_command=options["setup"],
                check_command=options["check"],
            )
        self.stdout.write(
            f"{repository}\n"
            f"  Setup: {repository.setup_command or 'none'}\n"
            f"  Check: {repository.check_command or 'none'}\n"
            f"  Model: {repository.default_model or 'the choice of the agent'}\n"
            f"  Fix rounds: {repository.fix_rounds or 'none'}\n"
            f"  Bots: {', '.join(repository.trusted_bots) or 'none'}\n"
            f"  Merge: {repository.merge_policy}\n"
            f"  Watched label: {repository.watch_label or 'none'}\n"
            f"  Issues arrive as: {'ready' if repository.watch_as_ready else 'idea'}\n"
            f"  Issue comments: {'on' if repository.comments_on_issues else 'off'}"
        )
