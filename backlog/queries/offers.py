"""Whether an item can be dispatched, and if not, the one reason why."""

from dataclasses import dataclass

from django.conf import settings

from backlog.agents.protocol import Profile
from backlog.agents.registry import PROFILES
from backlog.models import AgentAccount, BacklogItem, Secret
from backlog.states import Status


@dataclass(frozen=True, kw_only=True)
class Offer:
    profile: Profile
    # Blank when nothing stands in the way.
    reason: str

    @property
    def label(self) -> str:
        return f"Dispatch to {self.profile.label}"


@dataclass(frozen=True)
class Offers:
    """Loaded once for a page, then asked about any number of items."""

    # The agents that are switched on, each with what keeps it from working, if anything.
    enabled: dict[str, str]

    @classmethod
    def load(cls) -> "Offers":
        accounts = AgentAccount.objects.filter(enabled=True).in_bulk()
        keyed = {*Secret.objects.values_list("name", flat=True)}
        keyed |= {service for service, key in settings.API_KEYS.items() if key}
        return cls(
            {name: _obstacle(accounts[name], keyed) for name in PROFILES if name in accounts}
        )

    def for_item(self, item: BacklogItem, agent: str | None = None) -> Offer | None:
        if item.status != Status.READY or item.has_open_session or not self.enabled:
            return None
        agent = agent or min(self.enabled, key=lambda name: bool(self.enabled[name]))
        reason = self.enabled[agent]
        if not reason and item.repository_id is None:
            reason = "Give this item a repository first."
        return Offer(profile=PROFILES[agent], reason=reason)


def _obstacle(account: AgentAccount, keyed: set[str]) -> str:
    label, service = account.profile.label, account.profile.service
    if service.name not in keyed:
        return f"{label} has no {service.key_label} yet. Add one in Settings."
    if account.rejected_at:
        return f"{label} rejected the {service.key_label}. Reconnect in Settings."
    return ""
