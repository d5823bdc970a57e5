"""Our copy of the repositories that each agent can reach."""

from django.utils import timezone

from backlog.agents.errors import AgentError, AuthError, NotFound
from backlog.agents.protocol import Profile
from backlog.agents.types import RemoteSource
from backlog.connections.agents import asking, calling, explain, likely_cause
from backlog.connections.forge import calling_forge
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_agent
from backlog.core.refusals import AgentRefused
from backlog.models import AgentAccount, EventKind, Repository, Source
from backlog.text.names import parse_repo


def refresh_sources(*, actor: Actor, agent: str) -> int:
    """Replace our copy with the agent's own list, and tell how many repositories it has."""
    actor.require_admin()
    return _replace_sources(actor, clean_agent(agent))


def ensure_sources(*, actor: Actor, profile: Profile) -> None:
    """Load the agent's list if nobody has yet."""
    if profile.on_runners:
        unlisted = Repository.objects.exclude(sources__agent=profile.name)
        sources = [Source(repository=each, agent=profile.name) for each in unlisted]
        Source.objects.bulk_create(sources, ignore_conflicts=True)
    elif AgentAccount.load(profile.name).sources_loaded_at is None:
        _replace_sources(actor, profile)


def _replace_sources(actor: Actor, profile: Profile) -> int:
    account = AgentAccount.load(profile.name)
    with asking(profile) as client:
        listed = [remote for remote in client.list_sources() if parse_repo(remote.repo)]
    with change():
        kept = {_store(Repository.objects.ensure(r.repo), profile, r).pk for r in listed}
        Source.objects.filter(agent=profile.name).exclude(pk__in=kept).delete()
        account.sources_loaded_at = timezone.now()
        account.save(update_fields=["sources_loaded_at"])
        record(EventKind.SETTINGS, f"Loaded the repositories from {profile.label}", actor=actor)
    return len(kept)


def load_source(repository: Repository, profile: Profile) -> Source | None:
    """Ask about one repository. If nobody can say, give what we were last told."""
    if remote := _ask_agent(repository, profile):
        if not remote.default_branch:
            remote = _ask_forge(repository) or remote
        with change():
            return _store(repository, profile, remote)
    known = repository.sources.filter(agent=profile.name).first()
    if not (known and known.default_branch) and (remote := _ask_forge(repository)):
        # Not saved: a stored source means that the agent can reach it.
        return Source(repository=repository, agent=profile.name, **_facts(remote))
    return known


def _ask_agent(repository: Repository, profile: Profile) -> RemoteSource | None:
    account = AgentAccount.load(profile.name)
    if account.is_backing_off:
        return None
    try:
        with calling(profile) as client:
            return client.get_source(repository.name)
    except NotFound as error:
        with change():
            repository.sources.filter(agent=profile.name).delete()
        raise AgentRefused(
            f"{repository} is not connected to {profile.label}. Connect it at "
            f"{profile.sources_url}, then try again. {likely_cause(profile, error)}".strip()
        ) from error
    except AgentError as error:
        account.refresh_from_db()
        if isinstance(error, AuthError) and account.rejected_at:
            raise AgentRefused(explain(profile, error)) from error
        return None


def _ask_forge(repository: Repository) -> RemoteSource | None:
    """With no token or no access, a person names the branch."""
    try:
        with calling_forge() as forge:
            return forge.get_repository(repository.name)
    except AgentError:
        return None


def _store(repository: Repository, profile: Profile, remote: RemoteSource) -> Source:
    # People type names in any case, and an agent may accept only its own spelling.
    if remote.repo != repository.name and remote.repo.lower() == repository.name.lower():
        repository.name = remote.repo
        repository.save(update_fields=["name"])
    return Source.objects.update_or_create(
        repository=repository, agent=profile.name, defaults=_facts(remote)
    )[0]


def _facts(remote: RemoteSource) -> dict[str, object]:
    return {
        "default_branch": remote.default_branch,
        "branches": list(remote.branches),
        "is_private": remote.is_private,
    }
