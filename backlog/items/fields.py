"""An item's editable fields: plain values in, checked values out."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypedDict

from backlog import limits
from backlog.core.cleaning import clean_branch, clean_line, clean_repo, clean_text
from backlog.core.refusals import Invalid
from backlog.items.blockers import clean_blockers, store_blockers
from backlog.models import BacklogItem, Label, Repository, User
from backlog.states import Priority, Status


class ItemFields(TypedDict, total=False):
    """A blank `repo`, `branch` or `assignee` means none."""

    title: str
    description: str
    acceptance_criteria: Sequence[str]
    repo: str
    branch: str
    priority: int | str
    labels: Sequence[str]
    assignee: str
    blocked_by: Sequence[int]


def clean_fields(fields: ItemFields) -> dict[str, Any]:
    """Check values that need no database, so that bad input never waits for the write lock."""
    if unknown := sorted(fields.keys() - _CLEANERS.keys()):
        raise Invalid(f"An item has no field “{unknown[0]}”. Choose from: {', '.join(_CLEANERS)}.")
    return {name: _CLEANERS[name](value) for name, value in fields.items()}


def store_fields(item: BacklogItem, fields: dict[str, Any]) -> None:
    """Save cleaned values, creating the repository and labels that they name."""
    for name, value in fields.items():
        if name == "repo":
            item.repository = Repository.objects.ensure(value) if value else None
        elif name == "assignee":
            item.assignee = _find_person(value) if value else None
        elif name not in ("labels", "blocked_by"):
            setattr(item, name, value)
    item.save()
    if "labels" in fields:
        item.labels.set([_ensure_label(name) for name in fields["labels"]])
    if "blocked_by" in fields:
        store_blockers(item, fields["blocked_by"])


def clean_status(value: str) -> Status:
    if value not in Status.values:
        choices = ", ".join(Status.values)
        raise Invalid(f"There is no such status. Choose from: {choices}.", field="status")
    return Status(value)


def _clean_priority(value: int | str) -> Priority:
    for priority in Priority:
        if str(value).lower() in (str(priority.value), priority.name.lower()):
            return priority
    choices = ", ".join(Priority.names).lower()
    raise Invalid(f"There is no such priority. Choose from: {choices}.", field="priority")


def _clean_list(
    values: Sequence[str], *, field: str, each: str, limit: int, most: int
) -> list[str]:
    values = [value for value in values if value.strip()]
    if len(values) > most:
        name = field.replace("_", " ")
        raise Invalid(f"There are {len(values):,} {name}; the limit is {most}.", field=field)
    try:
        return [clean_line(value, field=each, limit=limit) for value in values]
    except Invalid as error:
        raise Invalid(str(error), field=field) from None


def _clean_labels(values: Sequence[str]) -> list[str]:
    names = _clean_list(
        values, field="labels", each="label", limit=limits.LABEL, most=limits.LABELS_COUNT
    )
    if any("," in name for name in names):
        raise Invalid("A label cannot contain a comma.", field="labels")
    return names


def _ensure_label(name: str) -> Label:
    # Not iexact, which SQLite applies to ASCII only.
    known = Label.objects.filter(name__iregex=f"^{re.escape(name)}$").first()
    return known or Label.objects.create(name=name)


def _find_person(name: str) -> User:
    if person := User.objects.filter(username__iexact=name).first():
        return person
    raise Invalid(f"There is nobody called “{name}” on this board.", field="assignee")


_CLEANERS: dict[str, Callable[[Any], object]] = {
    "title": partial(clean_line, field="title", limit=limits.TITLE, required=True),
    "description": partial(clean_text, field="description", limit=limits.DESCRIPTION),
    "acceptance_criteria": partial(
        _clean_list,
        field="acceptance_criteria",
        each="criterion",
        limit=limits.CRITERION,
        most=limits.CRITERIA_COUNT,
    ),
    "repo": lambda value: clean_repo(value) if value.strip() else "",
    "branch": clean_branch,
    "priority": _clean_priority,
    "labels": _clean_labels,
    "assignee": partial(clean_line, field="assignee", limit=limits.TITLE),
    "blocked_by": clean_blockers,
}
