"""What tools return about items."""

from datetime import datetime
from typing import Any, Self

from django.conf import settings
from pydantic import BaseModel, Field

from backlog.items.fields import plain_fields
from backlog.mcp import excerpts
from backlog.mcp.excerpts import cut
from backlog.mcp.shapes.base import Untrusted
from backlog.mcp.shapes.sessions import Session
from backlog.models import BacklogItem
from backlog.queries.items import timeline
from backlog.queries.queue import Queue
from backlog.states import Priority

LATEST_EVENTS = 50


class Item(BaseModel):
    id: int
    title: str
    status: str
    priority: str
    repo: str | None
    url: str
    parent_id: int | None = Field(description="The plan that it is a step of.")
    session: Session | None = Field(description="Its latest session.")

    @classmethod
    def of(cls, item: BacklogItem, *, queue: Queue | None = None, **more: Any) -> Self:
        latest = item.latest_session
        fields: dict[str, Any] = {
            "id": item.pk,
            "title": cut(item.title, excerpts.ECHO, "get_item"),
            "status": item.status,
            "priority": Priority(item.priority).name.lower(),
            "repo": item.repository.name if item.repository else None,
            "url": settings.PUBLIC_URL + item.get_absolute_url(),
            "parent_id": item.parent_id,
            "session": Session.of(latest, queue=queue) if latest else None,
        }
        return cls(**fields | more)


class Happening(BaseModel):
    kind: str
    text: str
    actor: str = Field(description="Blank when it was the agent or the board.")
    created_at: datetime


class ItemDetail(Item, Untrusted):
    description: str
    acceptance_criteria: list[str]
    labels: list[str]
    branch: str
    assignee: str
    blocked_by: list[int] = Field(description="Items to be done first, whether or not they are.")
    issue_url: str | None = Field(description="The issue that it was imported from.")
    step_ids: list[int] = Field(description="Its steps, if it is a plan.")
    events: list[Happening] = Field(description="The latest, oldest first.")
    earlier_events: int = Field(description="How many more there are, on the page at url.")

    @classmethod
    def of(cls, item: BacklogItem, **more: Any) -> Self:
        fields, history = plain_fields(item), timeline(item, most=LATEST_EVENTS)
        del fields["repo"], fields["priority"]
        fields["issue_url"] = item.issue_url or None
        fields["step_ids"] = list(item.steps.order_by("pk").values_list("pk", flat=True))
        events = [
            Happening(
                kind=event.kind,
                text=cut(event.text, excerpts.PART, "the item's url"),
                actor=event.actor,
                created_at=event.created_at,
            )
            for event in history.events
        ]
        return super().of(item, events=events, earlier_events=history.earlier, **fields, **more)
