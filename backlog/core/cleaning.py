"""Checks on what people and assistants type."""

import re

from django.conf import settings

from backlog import limits
from backlog.agents.protocol import Capability, Profile
from backlog.agents.registry import PROFILES
from backlog.core.refusals import Invalid
from backlog.queries import forge
from backlog.queries.agents import agents_on_record, known_agents
from backlog.text.direction import without_controls
from backlog.text.storable import UNSTORABLE

# What `git check-ref-format` forbids in a branch name.
_BAD_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)")


def clean_text(value: str, *, field: str, limit: int, required: bool = False) -> str:
    name = field.replace("_", " ")
    value = value.replace("\r\n", "\n").strip()
    if len(value) > limit:
        raise Invalid(
            f"The {name} has {len(value):,} characters; the limit is {limit:,}.", field=field
        )
    if found := UNSTORABLE.search(value):
        raise Invalid(
            f"The {name} has a character that cannot be stored (U+{ord(found[0]):04X}). Remove it.",
            field=field,
        )
    if required and not value:
        raise Invalid(f"The {name} cannot be empty.", field=field)
    return value


def clean_line(value: str, *, field: str, limit: int, required: bool = False) -> str:
    """A line gets quoted among other words, so it may not steer their direction."""
    line = clean_text(without_controls(value), field=field, limit=limit, required=required)
    return " ".join(line.split())


def clean_repo(value: str) -> str:
    if name := forge.parse_repo(value):
        return name
    raise Invalid(f"Give the repository as owner/name or as its {forge.label()} URL.", field="repo")


def clean_branch(value: str) -> str:
    branch = clean_text(value, field="branch", limit=limits.BRANCH)
    if _BAD_BRANCH.search(branch):
        raise Invalid(f"“{branch}” is not a valid Git branch name.", field="branch")
    return branch


def clean_agent(value: str) -> Profile:
    if profile := PROFILES.get(value.lower()) or (agents := known_agents()).get(value.lower()):
        if forge.suits(profile):
            return profile
        raise Invalid(
            f"{profile.label} cannot work on repositories at {settings.FORGE_URL}. "
            "Choose an agent that works on a runner.",
            field="agent",
        )
    raise Invalid(f"There is no such agent. Choose from: {', '.join(agents)}.", field="agent")


def clean_agent_on_record(value: str) -> Profile:
    """For looking back, when a retired agent will do."""
    return agents_on_record().get(value.lower()) or clean_agent(value)


def clean_agent_name(value: str, *, field: str = "agent") -> str:
    """For an agent that need not be known here."""
    if re.fullmatch(r"[a-z][a-z0-9-]{0,31}", value.lower(), re.ASCII):
        return value.lower()
    raise Invalid(
        "An agent's name is up to 32 letters, digits and hyphens, starting with a letter.",
        field=field,
    )


def clean_model(value: str, profile: Profile) -> str:
    model = clean_line(value, field="model", limit=limits.MODEL)
    if model and not profile.can(Capability.CHOOSE_MODEL):
        raise Invalid(f"{profile.label} chooses its own model. Leave that out.", field="model")
    return model
