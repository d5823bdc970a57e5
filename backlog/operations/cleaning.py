"""Checks on what people and assistants type."""

import re

from backlog import limits
from backlog.agents.protocol import Profile
from backlog.agents.registry import PROFILES
from backlog.direction import without_controls
from backlog.names import parse_repo
from backlog.operations.errors import Invalid
from backlog.storable import UNSTORABLE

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
    if name := parse_repo(value):
        return name
    raise Invalid("Give the repository as owner/name or as its GitHub URL.", field="repo")


def clean_branch(value: str) -> str:
    branch = clean_text(value, field="branch", limit=limits.BRANCH)
    if _BAD_BRANCH.search(branch):
        raise Invalid(f"“{branch}” is not a valid Git branch name.", field="branch")
    return branch


def clean_agent(value: str) -> Profile:
    if profile := PROFILES.get(value.lower()):
        return profile
    raise Invalid(f"There is no such agent. Choose from: {', '.join(PROFILES)}.", field="agent")
