"""The whole board as a file, read a few items at a time."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from django.db.models import Prefetch, QuerySet
from pydantic import BaseModel

from backlog.formats import own
from backlog.formats.csv_export import write_csv
from backlog.formats.records import ItemRecord
from backlog.items.fields import plain_fields
from backlog.models import (
    SESSIONS_ARRIVING,
    Activity,
    AgentSession,
    BacklogItem,
    Event,
    Installation,
    Repository,
)
from backlog.states import Priority

# Small, since one session's log, screenshots and patch can run to megabytes.
CHUNK = 100

Saved = TypeVar("Saved", bound=BaseModel)


def item_keys() -> dict[int, str]:
    """What each item is called in a file. An imported one keeps the key that it came with."""
    board = Installation.load().uid.hex[:8]
    items = BacklogItem.objects.values_list("pk", "import_key").iterator()
    return {pk: key or f"board-{board}:{pk}" for pk, key in items}


def as_json() -> Iterator[str]:
    keys, sessions = item_keys(), _sessions()
    items = _items(keys, "events", Prefetch("sessions", sessions))
    loose = sessions.filter(item=None).prefetch_related("events").iterator(CHUNK)
    return own.write(
        repositories=(_copy(own.SavedRepository, each) for each in Repository.objects.all()),
        items=(_saved_item(item, keys) for item in items),
        sessions=(_saved_session(each, events=_events(each.events.all())) for each in loose),
    )


def as_csv() -> Iterator[str]:
    keys = item_keys()
    numbers = {pk: str(pk) for pk in keys}
    return write_csv(
        ItemRecord(url=item.issue_url, import_key=keys[item.pk], **_fields(item, numbers))
        for item in _items(keys)
    )


FORMATS: dict[str, Callable[[], Iterator[str]]] = {"json": as_json, "csv": as_csv}


def _items(keys: dict[int, str], *related: Any) -> Iterator[BacklogItem]:
    """In board order, without those made since the keys were read."""
    items = (
        BacklogItem.objects.select_related("repository", "assignee")
        .prefetch_related(
            "labels", Prefetch("blocked_by", BacklogItem.objects.only("pk")), *related
        )
        .order_by("status", "position", "pk")
    )
    return (item for item in items.iterator(CHUNK) if item.pk in keys)


def _sessions() -> QuerySet[AgentSession]:
    sessions = AgentSession.objects.exclude(SESSIONS_ARRIVING).select_related("repository", "patch")
    return sessions.prefetch_related("activities__screenshots").order_by("pk")


def _fields(item: BacklogItem, keys: dict[int, str]) -> dict[str, Any]:
    fields = plain_fields(item)
    parent = keys.get(fields.pop("parent_id"), "")
    return fields | {
        "parent": parent,
        "key": keys[item.pk],
        "status": item.status,
        "previous_status": item.previous_status,
        "priority": Priority(item.priority).name.lower(),
        "blocked_by": sorted(keys[pk] for pk in fields["blocked_by"] if pk in keys),
    }


def _saved_item(item: BacklogItem, keys: dict[int, str]) -> own.SavedItem:
    return _copy(
        own.SavedItem,
        item,
        **_fields(item, keys),
        events=_events(item.events.all()),
        sessions=[_saved_session(session, events=[]) for session in item.sessions.all()],
    )


def _saved_session(session: AgentSession, *, events: list[own.SavedEvent]) -> own.SavedSession:
    return _copy(
        own.SavedSession,
        session,
        repo=str(session.repository or ""),
        activities=list(map(_saved_activity, session.activities.all())),
        patch=_copy(own.SavedPatch, session.patch) if hasattr(session, "patch") else None,
        events=events,
    )


def _saved_activity(activity: Activity) -> own.SavedActivity:
    screenshots = [
        own.SavedScreenshot(mime_type=each.mime_type, content=bytes(each.content))
        for each in sorted(activity.screenshots.all(), key=lambda each: each.pk)
    ]
    return _copy(own.SavedActivity, activity, screenshots=screenshots)


def _events(events: QuerySet[Event]) -> list[own.SavedEvent]:
    return [_copy(own.SavedEvent, event) for event in events]


def _copy(saved: type[Saved], row: object, **given: object) -> Saved:
    """Each field that is not given is the row's attribute of the same name."""
    rest = {name: getattr(row, name) for name in saved.model_fields if name not in given}
    return saved(**rest, **given)
