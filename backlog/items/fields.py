"""An item's editable fields. `ItemFields` declares how each is named, checked, read and stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypedDict, get_type_hints

from backlog import limits
from backlog.agents.registry import PROFILES
from backlog.core.cleaning import clean_branch, clean_line, clean_repo, clean_text
from backlog.core.refusals import Invalid
from backlog.items.blockers import clean_blockers, clean_parent, store_blockers, store_parent
from backlog.models import BacklogItem, Label, Repository, User
from backlog.states import Priority, Status


@dataclass(frozen=True)
class Field:
    wording: str
    clean: Callable[[Any], object]
    # Without these two, it is the item's column of the same name.
    read: Callable[[BacklogItem], object] | None = None
    store: Callable[[BacklogItem, Any], None] | None = None
    # Links to other items and labels can be stored only once the item is saved.
    many: bool = False
    # Someone wrote it, so the timeline keeps what an edit replaces.
    is_prose: bool = False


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


def _clean_criteria(values: Sequence[str]) -> list[str]:
    limit, most = limits.CRITERION, limits.CRITERIA_COUNT
    return _clean_list(
        values, field="acceptance_criteria", each="criterion", limit=limit, most=most
    )


def _clean_labels(values: Sequence[str]) -> list[str]:
    names = _clean_list(
        values, field="labels", each="label", limit=limits.LABEL, most=limits.LABELS_COUNT
    )
    if any("," in name for name in names):
        raise Invalid("A label cannot contain a comma.", field="labels")
    return names


def _store_repo(item: BacklogItem, name: str) -> None:
    repository = Repository.objects.ensure(name) if name else None
    if repository and repository.pk == item.repository_id and repository.name != name:
        if source := repository.sources.filter(agent__in=PROFILES).first():
            # It may accept no other spelling.
            raise Invalid(
                f"{PROFILES[source.agent].label} spells it {repository}, so those capitals stay.",
                field="repo",
            )
        _respell(repository, name)
    item.repository = repository


def _store_labels(item: BacklogItem, names: list[str]) -> None:
    had = set(item.labels.all())
    labels = [_ensure_label(name) for name in names]
    for label, name in zip(labels, names, strict=True):
        if label in had and label.name not in names:
            _respell(label, name)
    item.labels.set(labels)


def _ensure_label(name: str) -> Label:
    return Label.objects.named(name).first() or Label.objects.create(name=name)


def _respell(shared: Label | Repository, name: str) -> None:
    """Changing the capitals of what an item already has can only mean that they were wrong."""
    shared.name = name
    shared.save(update_fields=["name"])


def _store_assignee(item: BacklogItem, name: str) -> None:
    item.assignee = User.objects.named(name) if name else None
    if name and not item.assignee:
        raise Invalid(f"There is nobody called “{name}” on this board.", field="assignee")


class ItemFields(TypedDict, total=False):
    """A blank `repo`, `branch` or `assignee` means none, as does a `parent_id` of 0."""

    title: Annotated[
        str,
        Field(
            "title",
            partial(clean_line, field="title", limit=limits.TITLE, required=True),
            is_prose=True,
        ),
    ]
    description: Annotated[
        str,
        Field(
            "description",
            partial(clean_text, field="description", limit=limits.DESCRIPTION),
            is_prose=True,
        ),
    ]
    acceptance_criteria: Annotated[
        Sequence[str], Field("acceptance criteria", _clean_criteria, is_prose=True)
    ]
    repo: Annotated[
        str,
        Field(
            "repository",
            lambda value: clean_repo(value) if value.strip() else "",
            read=lambda item: item.repository.name if item.repository else "",
            store=_store_repo,
        ),
    ]
    branch: Annotated[str, Field("branch", clean_branch)]
    priority: Annotated[int | str, Field("priority", _clean_priority)]
    labels: Annotated[
        Sequence[str],
        Field(
            "labels",
            _clean_labels,
            read=lambda item: [label.name for label in item.labels.all()],
            store=_store_labels,
            many=True,
        ),
    ]
    assignee: Annotated[
        str,
        Field(
            "assignee",
            partial(clean_line, field="assignee", limit=limits.TITLE),
            read=lambda item: item.assignee.username if item.assignee else "",
            store=_store_assignee,
        ),
    ]
    blocked_by: Annotated[
        Sequence[int],
        Field(
            "blockers",
            clean_blockers,
            read=lambda item: sorted(blocker.pk for blocker in item.blocked_by.all()),
            store=store_blockers,
            many=True,
        ),
    ]
    parent_id: Annotated[int | None, Field("plan", clean_parent, store=store_parent, many=True)]


FIELDS: dict[str, Field] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(ItemFields, include_extras=True).items()
}


def clean_fields(fields: Mapping[str, object]) -> dict[str, Any]:
    """Check values that need no database, so that bad input never waits for the write lock."""
    if unknown := sorted(fields.keys() - FIELDS.keys()):
        raise Invalid(f"An item has no field “{unknown[0]}”. Choose from: {', '.join(FIELDS)}.")
    return {name: FIELDS[name].clean(value) for name, value in fields.items()}


def store_fields(item: BacklogItem, fields: dict[str, Any]) -> None:
    """Save cleaned values, creating the repository and labels that they name."""

    def store(name: str) -> None:
        if special := FIELDS[name].store:
            special(item, fields[name])
        else:
            setattr(item, name, fields[name])

    for name in fields:
        if not FIELDS[name].many:
            store(name)
    item.save()
    for name in fields:
        if FIELDS[name].many:
            store(name)


def plain_fields(item: BacklogItem) -> dict[str, Any]:
    """The editable fields, in the form that `update_item` takes them."""
    return {
        name: field.read(item) if field.read else getattr(item, name)
        for name, field in FIELDS.items()
    }
