"""Whether an item can be dispatched, to whom, and if not, the one reason why."""

from dataclasses import dataclass

from django.conf import settings

from backlog.agents.protocol import Profile
from backlog.models import AgentAccount, BacklogItem, Repository, Secret
from backlog.queries.agents import known_agents
from backlog.states import Status


@dataclass(frozen=True, kw_only=True)
class Offer:
    profile: Profile
    # Blank when nothing stands in the way.
    reason: str
    # Another agent would do as well, so this one is only where the dialog starts.
    undecided: bool = False

    @property
    def label(self) -> str:
        return "Dispatch…" if self.undecided else f"Dispatch to {self.profile.label}"


@dataclass(frozen=True)
class Offers:
    """Loaded once for a page, then asked about any number of items."""

    # The agents that are switched on, each with what keeps it from working, if anything.
    enabled: dict[str, str]
    profiles: dict[str, Profile]

    @classmethod
    def load(cls) -> "Offers":
        accounts = AgentAccount.objects.in_bulk()
        keyed = {*Secret.objects.values_list("name", flat=True)}
        keyed |= {service for service, key in settings.API_KEYS.items() if key}
        profiles = known_agents(accounts)
        on = [accounts[name] for name in profiles if name in accounts and accounts[name].enabled]
        return cls({account.agent: _obstacle(account, keyed) for account in on}, profiles)

    @property
    def usable(self) -> list[str]:
        return [name for name, obstacle in self.enabled.items() if not obstacle]

    def by_agent(self) -> list[Offer]:
        return [
            Offer(profile=self.profiles[name], reason=why) for name, why in self.enabled.items()
        ]

    def for_item(self, item: BacklogItem, preferred: str | None = None) -> Offer | None:
        """The preferred agent, else the repository's default, else any that can be used."""
        if item.status != Status.READY or item.has_open_session or not self.enabled:
            return None
        candidates = self.usable or list(self.enabled)
        wishes = [name for name in (preferred, _default_of(item.repository)) if name in candidates]
        agent = wishes[0] if wishes else candidates[0]
        reason = self.enabled[agent]
        if not reason and item.repository_id is None:
            reason = "Give this item a repository first."
        undecided = not wishes and len(candidates) > 1
        return Offer(profile=self.profiles[agent], reason=reason, undecided=undecided)

    def implied_by(self, repository: Repository | None) -> str | None:
        """The agent that goes without saying: the only one that is on, or the default."""
        if len(self.enabled) == 1:
            return next(iter(self.enabled))
        default = _default_of(repository)
        return default if default in self.enabled else None


def _default_of(repository: Repository | None) -> str:
    return repository.default_agent if repository else ""


def _obstacle(account: AgentAccount, keyed: set[str]) -> str:
    label, service = account.profile.label, account.profile.service
    if service.name not in keyed and not account.profile.on_runners:
        return f"{label} has no {service.key_label} yet. Add one in Settings."
    if account.rejected_at:
        return f"{label} rejected the {service.key_label}. Reconnect in Settings."
    return ""
