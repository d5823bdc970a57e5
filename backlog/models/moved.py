"""Lets scripts go on using the fields in `moved.FIELDS`. The product uses none of these names."""

from functools import reduce
from typing import Any, Self, TypeVar

from django.db import models

from backlog.models.polls import Poll
from backlog.moved import FIELDS

M = TypeVar("M", bound=models.Model)


class MovedLookups(models.QuerySet[M]):
    def filter(self, *conditions: Any, **lookups: Any) -> Self:
        return super().filter(*conditions, **_renamed(lookups))

    def exclude(self, *conditions: Any, **lookups: Any) -> Self:
        return super().exclude(*conditions, **_renamed(lookups))

    def update(self, **fields: Any) -> int:
        fields = _renamed(fields)
        polled = {name[6:]: fields.pop(name) for name in list(fields) if name.startswith("poll__")}
        if not polled:
            return super().update(**fields)
        ids = list(self.values_list("pk", flat=True))
        self.model._default_manager.filter(pk__in=ids).update(**fields)
        return Poll.objects.filter(pk__in=ids).update(**polled)


def with_moved_fields(model: type[M]) -> type[M]:
    for old, new in FIELDS.items():
        setattr(model, old, _attribute(*new.split("__")))
    return model


def _attribute(*path: str) -> property:
    def write(session: Any, value: object) -> None:
        if not hasattr(session, "poll"):  # It is being constructed.
            session.poll = Poll()
        setattr(reduce(getattr, path[:-1], session), path[-1], value)

    return property(lambda session: reduce(getattr, path, session), write)


def _renamed(lookups: dict[str, Any]) -> dict[str, Any]:
    parts = ((*name.partition("__"), value) for name, value in lookups.items())
    return {FIELDS.get(field, field) + gap + rest: value for field, gap, rest, value in parts}
