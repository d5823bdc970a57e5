from typing import Any

from django.core.management import CommandParser

from backlog.core.actors import Actor
from backlog.core.cleaning import clean_agent, clean_repo
from backlog.management.base import ProductCommand
from backlog.management.commands.agent import AGENTS
from backlog.sessions.checks import consent_meaning
from backlog.sessions.consent import grant_consent, revoke_consent


class Command(ProductCommand):
    help = "Allow a repository's contents to go to an agent, or withdraw that."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["grant", "revoke"])
        parser.add_argument("repo", metavar="OWNER/REPO")
        parser.add_argument("--agent", required=True, help=AGENTS)

    def handle(self, *, action: str, repo: str, agent: str, **_: Any) -> None:
        actor, repo, profile = Actor.shell(), clean_repo(repo), clean_agent(agent)
        if action == "grant":
            consent = grant_consent(actor=actor, repo=repo, agent=agent)
            self.stdout.write(consent_meaning(repo, profile))
            self.stdout.write(f"Consent given by {consent.granted_by}. It lasts until revoked.")
        elif revoke_consent(actor=actor, repo=repo, agent=agent):
            self.stdout.write(
                f"Consent revoked: nothing more from {repo} goes to {profile.label}. "
                "Sessions that have started go on until they are stopped."
            )
        else:
            self.stdout.write(f"{repo} has no consent for {profile.label}. Nothing changed.")
