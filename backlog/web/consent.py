"""What a person is asked to consent to, and the page that a refusal for lack of it points to."""

from dataclasses import dataclass
from typing import Self

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from backlog.agents.protocol import Profile
from backlog.core.actors import Actor
from backlog.core.cleaning import clean_agent, clean_repo
from backlog.models import EgressConsent
from backlog.models.runners import ANY_HOST
from backlog.sessions.checks import consent_meaning, find_consent, hosts_asked
from backlog.sessions.consent import grant_consent
from backlog.web.helpers import actor_of, done

OUTDATED = "The runners can now reach more than you were shown. Read it again before you consent."


@dataclass(frozen=True)
class Terms:
    """A form posts back the `hosts` that it showed, and consent goes no further than those."""

    repo: str
    profile: Profile
    hosts: list[str]
    standing: EgressConsent | None

    @classmethod
    def load(cls, repo: str, profile: Profile, actor: Actor) -> Self:
        return cls(repo, profile, hosts_asked(profile, actor), find_consent(repo, profile))

    @property
    def meaning(self) -> str:
        return consent_meaning(self.repo, self.profile, self.hosts)

    @property
    def unconfined(self) -> bool:
        return ANY_HOST in self.hosts

    @property
    def additions(self) -> list[str]:
        """What the standing consent does not name."""
        agreed = self.standing.hosts if self.standing else self.hosts
        new = [host for host in self.hosts if host not in agreed]
        return ["running with no sandbox" if host == ANY_HOST else host for host in new]

    @property
    def are_agreed(self) -> bool:
        return self.standing is not None and not self.additions


def consent(request: HttpRequest, agent: str, repo: str) -> HttpResponse:
    actor, profile, repo = actor_of(request), clean_agent(agent), clean_repo(repo)
    posted = request.method == "POST"
    if posted:
        grant_consent(actor=actor, repo=repo, agent=agent, hosts=request.POST.getlist("hosts"))
    terms = Terms.load(repo, profile, actor)
    if posted and terms.are_agreed:
        return done(request, f"{repo} may now go to {profile.label}.", to=request.path)
    context = {
        "profile": profile,
        "repo": repo,
        "terms": terms,
        "problem": OUTDATED if posted else "",
    }
    return render(request, "dispatch/consent.html", context)
