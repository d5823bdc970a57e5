"""What a person is asked to consent to, wherever they are asked."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Self
from urllib.parse import urlencode

from django.utils.text import get_text_list

from backlog.agents.protocol import Profile
from backlog.models import EgressConsent, Repository, User
from backlog.models.repositories import SHARED
from backlog.models.runners import ANY_HOST
from backlog.queries.runners import Fleet


@dataclass(frozen=True)
class Terms:
    """All that consent would allow for one person's tasks, including what it allows already."""

    repo: str
    profile: Profile
    standing: EgressConsent | None
    # Hosts, by whose runners may reach them. A person is listed only if theirs reach further.
    reach: dict[str, set[str]]
    # The person's name, where personal runners make the terms differ from person to person.
    whom: str

    @classmethod
    def load(cls, repo: str, profile: Profile, person: User | None) -> Self:
        """Without a person, they are for everyone's tasks."""
        fleet = Fleet.load() if profile.on_runners else Fleet([])
        name = person.username if person else ""
        differ = any(runner.owner_id and profile.name in runner.offers for runner in fleet.runners)
        standing, needed = find_consent(repo, profile), fleet.reach(profile, person)
        return cls(repo, profile, standing, needed, name if differ else "")._with_standing(name)

    def in_full(self) -> Self:
        """With what stands for other people's runners too."""
        return self._with_standing()

    def _with_standing(self, only: str = "") -> Self:
        reach = {whose: set(hosts) for whose, hosts in self.reach.items()}
        for whose, hosts in self.standing.reach.items() if self.standing else ():
            if not only or whose in (SHARED, only):
                reach.setdefault(whose, set()).update(hosts)
        shared = reach.get(SHARED)
        further = {
            whose: hosts | (shared or set())
            for whose, hosts in sorted(reach.items())
            if whose == SHARED or shared is None or hosts - shared
        }
        return replace(self, reach=further)

    @property
    def seal(self) -> str:
        """A form posts this back, to prove that these are the terms that it showed.

        It is blank for an agent in a vendor's cloud, whose terms cannot change.
        """
        if not self.profile.on_runners:
            return ""
        shown = [self.repo.lower(), self.profile.name, self.profile.recipient, self.reach]
        return sha256(json.dumps(shown, default=sorted).encode()).hexdigest()

    @property
    def path(self) -> str:
        """Of the page that shows these very terms to whoever opens it."""
        query = f"?{urlencode({'for': self.whom})}" if self.whom else ""
        return f"/consent/{self.profile.name}/{self.repo}/{query}"

    @property
    def meaning(self) -> str:
        label, recipient = self.profile.label, self.profile.recipient or "its model's vendor"
        sends = f"Dispatching to {label} sends the contents of {self.repo} to {recipient}."
        return f"{sends} {self.confinement}" if self.profile.on_runners else sends

    @property
    def confinement(self) -> str:
        if not self.reach:
            return "Its hosts are not known until a runner offers it. Consent is asked again then."
        if list(self.reach) == [SHARED]:
            return f"It {_runs(self.reach[SHARED])}."
        return " ".join(
            f"On {_runners_of(whose)}, it {_runs(hosts)}." for whose, hosts in self.reach.items()
        )

    @property
    def unconfined(self) -> bool:
        return any(ANY_HOST in hosts for hosts in self.reach.values())

    @property
    def additions(self) -> list[str]:
        """What the standing consent does not allow."""
        if self.standing is None:
            return []
        new = {
            host
            for whose, hosts in self.reach.items()
            for host in hosts - self.standing.hosts_for(whose)
        }
        return ["running with no sandbox" if host == ANY_HOST else host for host in sorted(new)]

    @property
    def are_agreed(self) -> bool:
        return self.standing is not None and not self.additions


def find_consent(repo: str, profile: Profile) -> EgressConsent | None:
    named = Repository.objects.named(repo)
    return EgressConsent.objects.filter(repository__in=named, agent=profile.name).first()


def _runners_of(whose: str) -> str:
    return "shared runners" if whose == SHARED else f"{whose}'s personal runners"


def _runs(hosts: Collection[str]) -> str:
    if ANY_HOST in hosts:
        return "may run with no sandbox, where it can reach any host"
    if not hosts:
        return "runs in a sandbox that can reach no host"
    return f"runs in a sandbox that can reach only {get_text_list([*sorted(hosts)], 'and')}"
