"""Which runners could take an agent's work, and if none can, why."""

from collections.abc import Collection
from dataclasses import dataclass

from django.conf import settings

from backlog.agents.protocol import Profile
from backlog.models import Runner


@dataclass(frozen=True)
class Fleet:
    """Loaded once for a page or a round, then asked about any number of tasks."""

    runners: list[Runner]

    @classmethod
    def load(cls) -> "Fleet":
        return cls(list(Runner.objects.all()))

    def serving(self, agent: str, user_id: int | None) -> list[Runner]:
        """Those that take this person's tasks: the ones online, or with none online, the rest."""
        return _preferring_online([r for r in self.runners if r.serves(agent, user_id)])

    def hosts(self, profile: Profile, user_id: int | None) -> list[str]:
        """What a consent would have to name. Without a person, that is for anyone's runner."""
        runners = self.serving(profile.name, user_id)
        if user_id is None:
            runners = _preferring_online([r for r in self.runners if profile.name in r.offers])
        reached = {host for runner in runners for host in runner.reach(profile.name)}
        return sorted(reached if runners else profile.hosts)

    def is_covered(self, agent: str, user_id: int | None, consented: Collection[str]) -> bool:
        """False if there are runners for the task, and each reaches more than was agreed to."""
        runners = self.serving(agent, user_id)
        return not runners or any(runner.reach(agent) <= set(consented) for runner in runners)

    def models(self, agent: str) -> list[str]:
        offers = (runner.offers[agent] for runner in self.runners if agent in runner.offers)
        return list(dict.fromkeys(model for offer in offers for model in offer["models"]))

    def is_online(self, agent: str) -> bool:
        return any(runner.online and agent in runner.offers for runner in self.runners)

    def obstacle(
        self, profile: Profile, user_id: int | None, consented: Collection[str] | None = None
    ) -> str:
        """Blank if a runner would take the task, now or once it has a free slot."""
        online = [runner for runner in self.serving(profile.name, user_id) if runner.online]
        if not online:
            whose = " that takes this person's tasks" if self.is_online(profile.name) else ""
            return (
                f"No runner{whose} is online for {profile.label}. Start one with “dispatcher "
                f"runner start”; an admin can add one at {settings.PUBLIC_URL}/settings/runners/"
            )
        if consented is not None:
            online = [runner for runner in online if runner.reach(profile.name) <= set(consented)]
        if not online:
            return (
                f"The runners for {profile.label} reach hosts that this repository's consent does "
                "not name. A person has to give it again."
            )
        if all(runner.problem for runner in online):
            return f"The runner {online[0]} takes no work. {online[0].problem}"
        return ""


def _preferring_online(runners: list[Runner]) -> list[Runner]:
    return [runner for runner in runners if runner.online] or runners
