"""Which agent gets a repository's work."""

from backlog.agents.protocol import Profile
from backlog.models import EventKind, Repository
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.cleaning import clean_agent, clean_agent_on_record, clean_repo
from backlog.operations.errors import Conflict, Invalid
from backlog.queries.offers import Offers


class NoAgentNamed(Invalid):
    pass


def choose_agent(agent: str | None, repository: Repository | None) -> Profile:
    """The agent that was named, or that goes without saying, provided that it can be used."""
    offers = Offers.load()
    name = clean_agent(agent).name if agent else offers.implied_by(repository)
    if name is None and not offers.enabled:
        raise Conflict("No agent is switched on. An admin can turn one on in Settings.")
    if name is None:
        raise NoAgentNamed(
            f"Several agents are switched on, so name one as agent: {', '.join(offers.enabled)}. "
            "An admin can also give the repository a default agent in Settings.",
            field="agent",
        )
    profile = offers.profiles[name]
    if name not in offers.enabled:
        raise Conflict(f"{profile.label} is switched off. An admin can turn it on in Settings.")
    if obstacle := offers.enabled[name]:
        raise Conflict(obstacle)
    return profile


def set_default_agent(*, actor: Actor, repo: str, agent: str, default: bool) -> None:
    """Make the agent the repository's default, or stop it being that. Neither is consent."""
    actor.require_admin()
    name = clean_repo(repo)
    # One that has been retired can still be cleared.
    profile = clean_agent(agent) if default else clean_agent_on_record(agent)
    with change():
        repository = Repository.objects.ensure(name)
        if (repository.default_agent == profile.name) == default:
            return
        repository.default_agent = profile.name if default else ""
        repository.default_model = ""  # It was the other agent's.
        repository.save(update_fields=["default_agent", "default_model"])
        text = f"{profile.label} is {'now' if default else 'no longer'} the default agent"
        record(EventKind.SETTINGS, f"{text} for {repository}", actor=actor)
