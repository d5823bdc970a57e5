"""A repository's own settings."""

from backlog import limits
from backlog.models import EventKind, Repository
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.choosing import set_default_agent
from backlog.operations.cleaning import clean_repo, clean_text
from backlog.operations.enlisting import rewrite_prompt
from backlog.operations.errors import Invalid


def configure_repository(
    *,
    actor: Actor,
    repo: str,
    instructions: str,
    review_limit: int | None,
    default_agent: str | None = None,
) -> Repository:
    """A `review_limit` of None is no limit. A `default_agent` that is left out stays as it is."""
    actor.require_admin()
    name = clean_repo(repo)
    instructions = clean_text(instructions, field="instructions", limit=limits.INSTRUCTIONS)
    if review_limit is not None and not 1 <= review_limit <= limits.CAP:
        raise Invalid(
            f"The review limit must be from 1 to {limits.CAP:,}, or blank for none.",
            field="review_limit",
        )
    with change():
        repository = Repository.objects.ensure(name)
        if instructions != repository.instructions:
            _set_instructions(repository, instructions, actor)
        if review_limit != repository.review_limit:
            _set_review_limit(repository, review_limit, actor)
        if default_agent not in (None, repository.default_agent):
            agent = default_agent or repository.default_agent
            set_default_agent(actor=actor, repo=name, agent=agent, default=bool(default_agent))
            repository.refresh_from_db()
    return repository


def _set_instructions(repository: Repository, instructions: str, actor: Actor) -> None:
    repository.instructions = instructions
    repository.save(update_fields=["instructions"])
    for session in repository.sessions.waiting().select_related("item"):
        rewrite_prompt(session)
    text = f"{'Changed' if instructions else 'Removed'} the standing instructions for {repository}"
    record(EventKind.SETTINGS, text, actor=actor)


def _set_review_limit(repository: Repository, limit: int | None, actor: Actor) -> None:
    repository.review_limit = limit
    repository.save(update_fields=["review_limit"])
    text = f"Set the review limit for {repository} to {limit or 'none'}"
    record(EventKind.SETTINGS, text, actor=actor)
