from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field

from backlog.agents.protocol import Profile
from backlog.connections.sources import ensure_sources, load_source
from backlog.core.cleaning import clean_repo
from backlog.core.refusals import Missing, Refusal
from backlog.mcp import arguments as a
from backlog.mcp.calls import caller
from backlog.models import AgentAccount, Repository, Source
from backlog.queries import listings
from backlog.queries.offers import Offers
from backlog.queries.runners import Fleet
from backlog.queries.usage import usage_of
from backlog.sessions.checks import choose_agent


class Reachable(BaseModel):
    repo: str
    agent: str
    default_branch: str | None
    consent: bool = Field(description="Whether a person has allowed it to go to this agent.")
    default_agent: bool = Field(description="Whether its items go to this agent if none is named.")

    @classmethod
    def of(cls, source: Source, fleet: Fleet, **more: Any) -> Self:
        consents = [each for each in source.repository.consents.all() if each.agent == source.agent]
        user_id = caller.get().user_id
        return cls(
            repo=source.repository.name,
            agent=source.agent,
            default_branch=source.default_branch or None,
            consent=any(fleet.is_covered(each, user_id) for each in consents),
            default_agent=source.repository.default_agent == source.agent,
            **more,
        )


class ReachableDetail(Reachable):
    branches: list[str]
    visibility: str = Field(description="private, public or unknown.")


class Sources(BaseModel):
    sources: list[Reachable]
    next_page_token: str | None


class AgentUsage(BaseModel):
    agent: str
    enabled: bool
    connection: str = Field(
        description="off, no_key, no_runner, reconnect_required, failing or connected."
    )
    problem: str
    slots: int
    slots_used: int
    daily: int = Field(description="The cap for any 24 hours.")
    daily_used: int
    daily_frees_at: datetime | None
    counters: dict[str, int]


class Usages(BaseModel):
    agents: list[AgentUsage]


def list_sources(
    agent: a.Agent = None,
    query: Annotated[str | None, Field(description="Part of a repository's name.")] = None,
    page_size: a.PageSize = 30,
    page_token: a.PageToken = None,
) -> Sources:
    """List the repositories that agents can reach, each with its default branch and whether a
    person has consented to its going to that agent."""
    profiles = _load_sources(agent)
    found = listings.sources(
        agents=[profile.name for profile in profiles], query=a.clean_reference(query, "query")
    )
    rows, token = a.newest_first(found, page_size, page_token)
    fleet = Fleet.load()
    return Sources(sources=[Reachable.of(row, fleet) for row in rows], next_page_token=token)


def get_source(repo: a.Repo, agent: a.Agent = None) -> ReachableDetail:
    """Read one repository as an agent sees it: its branches, default branch, visibility and
    consent."""
    name = clean_repo(repo)
    profile = choose_agent(agent, Repository.objects.named(name).first())
    ensure_sources(actor=caller.get(), profile=profile)
    repository = Repository.objects.named(name).first()
    source = repository and repository.sources.filter(agent=profile.name).first()
    if repository and not (source and source.branches):
        source = load_source(repository, profile)
    if not source and profile.on_runners:
        raise Missing(f"{name} is not on this board yet. Create an item for it.")
    if not source:
        raise Missing(
            f"{name} is not among {profile.label}'s repositories. Connect it at "
            f"{profile.sources_url}, then have an admin reload them in Settings."
        )
    visibility = {True: "private", False: "public", None: "unknown"}[source.is_private]
    return ReachableDetail.of(source, Fleet.load(), branches=source.branches, visibility=visibility)


def get_usage() -> Usages:
    """For each agent: whether it is connected, how many slots and how much of the daily quota are
    used, and how many sessions have ever been dispatched, completed and failed."""
    offers = Offers.load()
    return Usages(agents=[_usage(AgentAccount.load(name), offers) for name in offers.profiles])


def _load_sources(agent: str | None) -> list[Profile]:
    """One agent's trouble is an error only when no other has answered."""
    names = [agent] if agent else [*Offers.load().enabled]
    profiles, refusals = [], []
    for name in names or [""]:
        try:
            profile = choose_agent(name, None)
            ensure_sources(actor=caller.get(), profile=profile)
        except Refusal as refusal:
            refusals.append(refusal)
        else:
            profiles.append(profile)
    if not profiles:
        raise refusals[0]
    return profiles


def _usage(account: AgentAccount, offers: Offers) -> AgentUsage:
    obstacle = offers.enabled.get(account.agent, "")
    if account.enabled and account.profile.on_runners:
        obstacle = Fleet.load().obstacle(account.profile, caller.get().user_id)
    usage = usage_of(account)
    return AgentUsage(
        agent=account.agent,
        enabled=account.enabled,
        connection=_connection(account, obstacle),
        problem=obstacle or account.problem,
        counters={
            "session.dispatched": account.dispatched_count,
            "session.completed": account.completed_count,
            "session.failed": account.failed_count,
        },
        slots=usage.slots,
        slots_used=usage.slots_used,
        daily=usage.daily,
        daily_used=usage.daily_used,
        daily_frees_at=usage.daily_frees_at,
    )


def _connection(account: AgentAccount, obstacle: str) -> str:
    if not account.enabled:
        return "off"
    if account.rejected_at:
        return "reconnect_required"
    if obstacle:
        return "no_runner" if account.profile.on_runners else "no_key"
    return "failing" if account.problem else "connected"
