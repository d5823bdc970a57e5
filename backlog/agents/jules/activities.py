"""Reading a session's log a page at a time, without ever skipping an entry."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel, ValidationError

from backlog.agents.errors import InvalidResponse
from backlog.agents.http import BadRequest, parse
from backlog.agents.jules import translate, wire
from backlog.agents.jules.client import SERVICE, JulesClient
from backlog.agents.types import ActivityKind, ActivityPage, RemoteActivity

log = logging.getLogger(SERVICE.name)

# The time filter is exclusive, activities can share a time, and we keep six of its nine digits.
OVERLAP = timedelta(milliseconds=1)


class Cursor(BaseModel):
    # A page token is only good with the filter that made it, so `after` moves on the last page.
    after: datetime | None = None
    token: str = ""
    newest: datetime | None = None

    def without_token(self) -> "Cursor":
        return Cursor(after=self.newest - OVERLAP if self.newest else None, newest=self.newest)


def read_page(client: JulesClient, session_id: str, cursor: str) -> ActivityPage:
    position = Cursor.model_validate_json(cursor) if cursor else Cursor()
    try:
        page = client.list_activities(session_id, after=position.after, token=position.token)
    except BadRequest:
        if not position.token:
            raise
        # A stored token can expire. The time of the last entry read leads to the same place.
        position = position.without_token()
        page = client.list_activities(session_id, after=position.after)

    activities = []
    for index, entry in enumerate(page.activities):
        written_at = _time_of(entry)
        if written_at:
            position.newest = max(written_at, position.newest or written_at)
        try:
            sent = parse(wire.Activity, entry, sender=SERVICE.label, at=f"activities[{index}]")
        except InvalidResponse as problem:
            log.warning("jules activity unreadable in session %s: %s", session_id, problem)
            if stand_in := _stand_in(entry, problem, written_at or position.newest):
                activities.append(stand_in)
        else:
            activities.append(translate.activity(sent))

    # A token that comes back unchanged would have the caller read this page for ever.
    position.token = page.next_page_token if page.next_page_token != position.token else ""
    if not position.token:
        position = position.without_token()
    return ActivityPage(
        activities=tuple(activities),
        cursor=position.model_dump_json(exclude_defaults=True) if position != Cursor() else "",
        has_more=bool(position.token),
    )


def _time_of(entry: object) -> datetime | None:
    with suppress(ValidationError):
        return wire.Dated.model_validate(entry).create_time
    return None


def _stand_in(
    entry: object, problem: InvalidResponse, written_at: datetime | None
) -> RemoteActivity | None:
    """Show a malformed entry as what it is, if it has an id to be stored under."""
    with suppress(ValidationError):
        return RemoteActivity(
            id=wire.Resource.model_validate(entry).id,
            kind=ActivityKind.OTHER,
            created_at=written_at or datetime.now(UTC),
            text=str(problem),
        )
    return None
