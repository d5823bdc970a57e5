"""Which repositories an agent can reach, and which it may."""

from dataclasses import dataclass

from backlog.models import EgressConsent, Source


@dataclass(frozen=True, kw_only=True)
class Reach:
    repo: str
    source: Source | None
    consent: EgressConsent | None


def reach_of(agent: str) -> list[Reach]:
    """Those with consent come first, and are listed even when no longer connected."""
    sources = Source.objects.filter(agent=agent).select_related("repository").defer("branches")
    consents = EgressConsent.objects.filter(agent=agent).select_related("repository")
    connected = {source.repository.name: source for source in sources}
    allowed = {consent.repository.name: consent for consent in consents}
    repos = sorted({*connected, *allowed}, key=lambda repo: (repo not in allowed, repo.lower()))
    return [Reach(repo=r, source=connected.get(r), consent=allowed.get(r)) for r in repos]
