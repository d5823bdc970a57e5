"""Which runners could take an agent's work, and if none can, why."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.conf import settings

from backlog.agents.protocol import Profile
from backlog.models import EgressConsent, Runner, User
from backlog.models.repositories import SHARED


@dataclass(frozen=True)
class Fleet:
    """Loaded once for a page or a round, then asked about any number of tasks."""

    runners: list[Runner]

    @classmethod
    def load(cls) -> "Fleet":
        return cls(list(Runner.objects.select_related("owner")))

    def serving(self, agent: str, user_id: int | None) -> list[Runner]:
        """Those that take this person's tasks: the ones online, or with none online, the rest."""
        return _preferring_online([r for r in self.runners if r.serves(agent, user_id)])

    def reach(self, profile: Profile, person: User | None) -> dict[str, set[str]]:
        """What a consent would have to name, by whose runners. With no person, for everyone's."""
        if person:
            runners = self.serving(profile.name, person.pk)
        else:
            runners = _preferring_online([r for r in self.runners if profile.name in r.offers])
        if not runners and profile.hosts:
            return {SHARED: set(profile.hosts)}
        reach: dict[str, set[str]] = {}
        for runner in runners:
            reach.setdefault(runner.whose, set()).update(runner.reach(profile.name))
        return reach

    def is_covered(self, consent: EgressConsent, user_id: int | None) -> bool:
        """False if there are runners for the task, and each reaches more than was agreed to."""
        runners = self.serving(consent.agent, user_id)
        return not runners or any(runner.is_within(consent) for runner in runners)

    def unconfined(
        self, consents: Iterable[EgressConsent | None], user_id: int | None
    ) -> list[Runner]:
        """Those with no sandbox that may take this person's work, now or once they are back."""
        given = list(filter(None, consents))
        return [
            runner
            for runner in self.runners
            if not runner.sandboxed
            and any(runner.serves(each.agent, user_id) and runner.is_within(each) for each in given)
        ]

    def models(self, agent: str) -> list[str]:
        offers = (runner.offers[agent] for runner in self.runners if agent in runner.offers)
        return list(dict.fromkeys(model for offer in offers for model in offer["models"]))

    def is_online(self, agent: str) -> bool:
        return any(runner.online and agent in runner.offers for runner in self.runners)

    def obstacle(
        self, profile: Profile, user_id: int | None, consent: EgressConsent | None = None
    ) -> str:
        """Blank if a runner would take the task, now or once it has a free slot."""
        online = [runner for runner in self.serving(profile.name, user_id) if runner.online]
        if not online:
            but = ", except personal ones that take only their owners' tasks"
            but = but if self.is_online(profile.name) else ""
            return (
                f"No runner is online for {profile.label}{but}. Start one with “dispatcher "
                f"runner start”; an admin can add one at {settings.PUBLIC_URL}/settings/runners/"
            )
        if consent:
            online = [runner for runner in online if runner.is_within(consent)]
        if not online:
            return (
                f"The runners for {profile.label} reach hosts that this repository's consent does "
                "not name. A person has to give it again."
            )
        if all(runner.problem for runner in online):
            return f"The runner {online[0]} takes no work. {online[0].problem}"
        return ""

    def key_warning(self, profile: Profile, user_id: int | None) -> str:
        """Never an obstacle, since a runner cannot tell every way of being signed in."""
        for runner in self.serving(profile.name, user_id):
            if runner.online and (key := runner.offers[profile.name].get("missing_key")):
                return (
                    f"The runner {runner} has no `{key}`. Unless {profile.label} is signed in some "
                    "other way, tasks will fail there. Set it in the runner's environment, and "
                    "restart the runner."
                )
        return ""


def _preferring_online(runners: list[Runner]) -> list[Runner]:
    return [runner for runner in runners if runner.online] or runners
