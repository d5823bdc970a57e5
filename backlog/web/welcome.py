"""Where a new admin lands: the steps to a first dispatch, and how far the board has come."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from backlog.agents.protocol import Profile
from backlog.core import keys
from backlog.models import AgentAccount, AgentSession, BacklogItem, GitHubAccount, Origin
from backlog.queries import forge
from backlog.queries.agents import known_agents
from backlog.queries.offers import Offer, Offers
from backlog.queries.runners import Fleet
from backlog.states import Status
from backlog.web.helpers import actor_of


@dataclass(frozen=True, kw_only=True)
class Candidate:
    profile: Profile
    is_on: bool
    # A runner would take its work, or it has a key that was not rejected.
    is_ready: bool
    # What its runner or its vendor has said is wrong.
    problem: str
    # Its runner sees no key. That stops nothing, as the agent may be signed in some other way.
    key_warning: str


@dataclass(frozen=True, kw_only=True)
class Progress:
    agents: list[Candidate]
    has_runners: bool
    has_github_token: bool
    github_problem: str
    # The first that could be dispatched, and to whom.
    item: BacklogItem | None
    offer: Offer | None
    has_items: bool
    has_dispatched: bool

    @classmethod
    def load(cls, user_id: int | None) -> "Progress":
        accounts, fleet, github = AgentAccount.objects.in_bulk(), Fleet.load(), GitHubAccount.load()
        agents = [
            _candidate(accounts.get(name, AgentAccount(agent=name)), fleet, user_id)
            for name in known_agents(accounts)
        ]
        item = (
            BacklogItem.objects.idle().filter(status=Status.READY).exclude(repository=None).first()
        )
        ready = next((each.profile.name for each in agents if each.is_on and each.is_ready), None)
        return cls(
            agents=agents,
            has_runners=bool(fleet.runners),
            has_github_token=forge.has_token(),
            github_problem=github.problem,
            item=item,
            offer=Offers.load().for_item(item, ready) if item and ready else None,
            has_items=BacklogItem.objects.exists(),
            has_dispatched=AgentSession.objects.filter(origin=Origin.HERE).exists(),
        )

    @property
    def chosen(self) -> list[Candidate]:
        return [agent for agent in self.agents if agent.is_on]

    @property
    def needs_runner(self) -> bool:
        return any(agent.profile.on_runners and not agent.is_ready for agent in self.chosen)

    @property
    def done(self) -> dict[str, bool]:
        """The steps that a dispatch needs, in order."""
        return {
            "agent": bool(self.chosen),
            "connect": any(agent.is_ready and not agent.key_warning for agent in self.chosen),
            "item": bool(self.item) or self.has_dispatched,
            "dispatch": self.has_dispatched,
        }

    @property
    def next_step(self) -> str:
        return next((step for step, done in self.done.items() if not done), "")


@require_safe
def welcome(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    actor.require_admin()
    context = {"progress": Progress.load(actor.user_id), "github": forge.service()}
    return render(request, "welcome/page.html", context)


def _candidate(account: AgentAccount, fleet: Fleet, user_id: int | None) -> Candidate:
    profile = account.profile
    if profile.on_runners:
        obstacle = fleet.obstacle(profile, user_id)
        is_ready, problem = not obstacle, obstacle if fleet.is_online(profile.name) else ""
    else:
        is_ready = bool(keys.location(profile.service.name)) and not account.rejected_at
        problem = account.problem
    return Candidate(
        profile=profile,
        is_on=account.enabled,
        is_ready=is_ready,
        problem=problem,
        key_warning=fleet.key_warning(profile, user_id),
    )
