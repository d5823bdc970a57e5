"""The agents that this board can dispatch to."""

from backlog.agents.protocol import Profile
from backlog.agents.registry import PROFILES, RUNNER_PROFILES
from backlog.models import AgentAccount
from backlog.queries import forge


def known_agents(accounts: dict[str, AgentAccount] | None = None) -> dict[str, Profile]:
    """By name, in the order that pages list them. Pass `accounts` if they are loaded already."""
    if accounts is None:
        accounts = AgentAccount.objects.exclude(recipient="").in_bulk()
    added = sorted(name for name, account in accounts.items() if account.is_custom)
    in_the_cloud = [name for name, profile in PROFILES.items() if forge.suits(profile)]
    return {
        name: accounts.get(name, AgentAccount(agent=name)).profile
        for name in (*RUNNER_PROFILES, *added, *in_the_cloud)
    }


def agents_on_record() -> dict[str, Profile]:
    """Those too that are retired, but whose sessions are still here."""
    accounts = AgentAccount.objects.in_bulk()
    return known_agents(accounts) | {name: each.profile for name, each in accounts.items()}
