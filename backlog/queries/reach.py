"""Which repositories an agent can reach, and which it may."""

from dataclasses import dataclass

from backlog.agents.protocol import Profile
from backlog.models import EgressConsent, Repository, Source
from backlog.queries.agents import known_agents


@dataclass(frozen=True, kw_only=True)
class Reach:
    repo: str
    source: Source | None
    consent: EgressConsent | None
    default_agent: Profile | None


def reach_of(agent: str) -> list[Reach]:
    """Those with consent come first, and are listed even when no longer connected."""
    sources = Source.objects.filter(agent=agent).select_related("repository").defer("branches")
    consents = EgressConsent.objects.filter(agent=agent).select_related("repository")
    connected = {source.repository.name: source for source in sources}
    allowed = {consent.repository.name: consent for consent in consents}
    defaults = dict(
        Repository.objects.exclude(default_agent="").values_list("name", "default_agent")
    )
    preferring = {repo for repo, default in defaults.items() if default == agent}
    profiles = known_agents()
    return [
        Reach(
            repo=repo,
            source=connected.get(repo),
            consent=allowed.get(repo),
            default_agent=profiles.get(defaults.get(repo, "")),
        )
        for repo in sorted(
            {*connected, *allowed, *preferring}, key=lambda r: (r not in allowed, r.lower())
        )
    ]
