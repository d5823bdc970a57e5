"""A repository's own settings."""

import re
from collections.abc import Mapping, Sequence

from django.utils import timezone

from backlog import limits
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import (
    clean_agent,
    clean_agent_on_record,
    clean_line,
    clean_model,
    clean_repo,
    clean_text,
)
from backlog.core.refusals import Invalid
from backlog.forge.types import PullState
from backlog.models import EventKind, IssueWatch, MergePolicy, Repository
from backlog.sessions.dispatch import rewrite_prompt


def configure_repository(
    *,
    actor: Actor,
    repo: str,
    instructions: str,
    review_limit: int | None,
    default_agent: str | None = None,
    default_model: str | None = None,
    setup_command: str | None = None,
    check_command: str | None = None,
    fix_rounds: int | None = None,
    trusted_bots: Sequence[str] | None = None,
    merge_policy: str | None = None,
    watch_label: str | None = None,
    watch_as_ready: bool | None = None,
    comments_on_issues: bool | None = None,
) -> Repository:
    """A `review_limit` of None is no limit. Whatever else is left out stays as it is."""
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
        set_for_pull_requests(
            actor=actor,
            repo=name,
            fix_rounds=fix_rounds,
            trusted_bots=trusted_bots,
            merge_policy=merge_policy,
        )
        set_for_issues(
            actor=actor,
            repo=name,
            watch_label=watch_label,
            watch_as_ready=watch_as_ready,
            comments_on_issues=comments_on_issues,
        )
        return set_for_agents(
            actor=actor,
            repo=name,
            default_model=default_model,
            setup_command=setup_command,
            check_command=check_command,
        )


def set_for_agents(
    *,
    actor: Actor,
    repo: str,
    default_model: str | None = None,
    setup_command: str | None = None,
    check_command: str | None = None,
) -> Repository:
    """What is left out stays as it is, and a blank removes it."""
    actor.require_admin()
    name = clean_repo(repo)
    commands = {"setup_command": setup_command, "check_command": check_command}
    given = {
        field: clean_text(command, field=field, limit=limits.COMMAND)
        for field, command in commands.items()
        if command is not None
    }
    with change():
        repository = Repository.objects.ensure(name)
        if default_model is not None:
            given["default_model"] = _clean_default_model(default_model, repository)
        for field, value in given.items():
            if value != getattr(repository, field):
                setattr(repository, field, value)
                repository.save(update_fields=[field])
                what = f"the {field.replace('_', ' ')} for {repository}"
                text = f"Set {what} to: {value}" if value else f"Removed {what}"
                record(EventKind.SETTINGS, text, actor=actor)
    return repository


def set_for_pull_requests(
    *,
    actor: Actor,
    repo: str,
    fix_rounds: int | None = None,
    trusted_bots: Sequence[str] | None = None,
    merge_policy: str | None = None,
) -> Repository:
    """What is left out stays as it is. Open pull requests are looked at afresh."""
    actor.require_admin()
    name = clean_repo(repo)
    if fix_rounds is not None and not 0 <= fix_rounds <= limits.FIX_ROUNDS_COUNT:
        raise Invalid(
            f"Fix rounds must be from 0, for none, to {limits.FIX_ROUNDS_COUNT}.",
            field="fix_rounds",
        )
    if merge_policy not in (None, *MergePolicy.values):
        raise Invalid(f"Choose from: {', '.join(MergePolicy.values)}.", field="merge_policy")
    bots = None if trusted_bots is None else _clean_bots(trusted_bots)
    given = {"fix_rounds": fix_rounds, "trusted_bots": bots, "merge_policy": merge_policy}
    with change():
        repository = Repository.objects.ensure(name)
        if _store(repository, given, actor):
            repository.pull_requests.filter(state=PullState.OPEN).update(tend_at=timezone.now())
    return repository


def set_for_issues(
    *,
    actor: Actor,
    repo: str,
    watch_label: str | None = None,
    watch_as_ready: bool | None = None,
    comments_on_issues: bool | None = None,
) -> Repository:
    """What is left out stays as it is. A blank label ends the watch, and its items stay."""
    actor.require_admin()
    name = clean_repo(repo)
    label = watch_label and clean_line(watch_label, field="watch_label", limit=limits.LABEL)
    if label and "," in label:
        raise Invalid("Name one label, without a comma.", field="watch_label")
    given = {
        "watch_label": label,
        "watch_as_ready": watch_as_ready,
        "comments_on_issues": comments_on_issues,
    }
    with change():
        repository = Repository.objects.ensure(name)
        if _store(repository, given, actor):
            IssueWatch.objects.filter(pk=repository.pk).update(due_at=timezone.now(), problem="")
    return repository


def _store(repository: Repository, given: Mapping[str, object], actor: Actor) -> bool:
    """Say whether anything has changed."""
    changed = {k: v for k, v in given.items() if v is not None and v != getattr(repository, k)}
    for field, value in changed.items():
        setattr(repository, field, value)
        repository.save(update_fields=[field])
        if isinstance(value, bool):
            value = "on" if value else "off"
        shown = ", ".join(value) if isinstance(value, list) else value
        text = f"Set {field.replace('_', ' ')} for {repository} to {shown or 'none'}"
        record(EventKind.SETTINGS, text, actor=actor)
    return bool(changed)


def _clean_bots(names: Sequence[str]) -> list[str]:
    bots = list(dict.fromkeys(filter(None, (name.strip().lstrip("@") for name in names))))
    if len(bots) > limits.BOTS_COUNT:
        raise Invalid(f"List {limits.BOTS_COUNT} bots at most.", field="trusted_bots")
    if not all(re.fullmatch(r"[\w.-]{1,64}(\[bot\])?", bot, re.ASCII) for bot in bots):
        raise Invalid(
            "Give each bot's name as the forge shows it, such as review-helper[bot].",
            field="trusted_bots",
        )
    return bots


def _clean_default_model(model: str, repository: Repository) -> str:
    if not model.strip():
        return ""
    if not repository.default_agent:
        raise Invalid(
            "Choose a default agent too, since a model is one agent's.", field="default_model"
        )
    try:
        return clean_model(model, clean_agent(repository.default_agent))
    except Invalid as error:
        raise Invalid(str(error), field="default_model") from None


def _set_instructions(repository: Repository, instructions: str, actor: Actor) -> None:
    replaced = {"instructions": repository.instructions}
    repository.instructions = instructions
    repository.save(update_fields=["instructions"])
    for session in repository.sessions.waiting().select_related("item"):
        rewrite_prompt(session)
    text = f"{'Changed' if instructions else 'Removed'} the standing instructions for {repository}"
    record(EventKind.SETTINGS, text, actor=actor, replaced=replaced)


def _set_review_limit(repository: Repository, limit: int | None, actor: Actor) -> None:
    repository.review_limit = limit
    repository.save(update_fields=["review_limit"])
    text = f"Set the review limit for {repository} to {limit or 'none'}"
    record(EventKind.SETTINGS, text, actor=actor)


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
