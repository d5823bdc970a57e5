"""Keeps the queue's entries in step with their sessions and items, inside the same change."""

import logging
from collections.abc import Iterable
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from backlog.core.changes import change
from backlog.models import AgentSession, BacklogItem, QueueEntry
from backlog.queries.blockers import blocker_in

# Each of an entry's fields, and where its session has the original.
_COPIED = {
    "item_id": "item",
    "priority": "item__priority",
    "position": "item__position",
    "blocked": "blocked",
    "session_id": "pk",
    "account_id": "account",
    "repository_id": "repository",
    "sender_id": "sender",
    "open_pull_request": "open_pull_request",
}
_BATCH = 1000

Row = tuple[Any, ...]

logger = logging.getLogger(__name__)


def line_up(session: AgentSession) -> None:
    """Call this when a session has started or stopped waiting."""
    if session.is_waiting:
        _store(_rows_for(AgentSession.objects.filter(pk=session.pk)))
    else:
        QueueEntry.objects.filter(session=session).delete()


def follow_items(items: Iterable[BacklogItem]) -> None:
    """Call this when their priority, position or blockers have changed, or a blocker's status."""
    item = BacklogItem.objects.filter(pk=OuterRef("item"))
    QueueEntry.objects.filter(item__in=items).update(
        priority=Subquery(item.values("priority")),
        position=Subquery(item.values("position")),
        blocked=_is_blocked(),
    )


def repair() -> None:
    """Catch up with whatever was written straight to the tables, as a script may do."""
    if any(_differences()):
        with change():
            wrong, missing = _differences()
            item_ids = [item_id for item_id, *_ in wrong]
            QueueEntry.objects.filter(pk__in=item_ids).delete()
            _store(missing)
        if wrong or missing:
            logger.warning("The queue was out of step with its items, and has been put right.")


def _differences() -> tuple[set[Row], set[Row]]:
    stored = set(QueueEntry.objects.order_by().values_list(*_COPIED))
    right = _rows_for(AgentSession.objects.waiting())
    return stored - right, right - stored


def _rows_for(sessions: QuerySet[AgentSession]) -> set[Row]:
    sessions = sessions.exclude(item=None).annotate(blocked=_is_blocked())
    return set(sessions.values_list(*_COPIED.values()))


def _store(rows: set[Row]) -> None:
    QueueEntry.objects.bulk_create(
        (QueueEntry(**dict(zip(_COPIED, row, strict=True))) for row in rows),
        batch_size=_BATCH,
        update_conflicts=True,
        unique_fields=["item"],
        update_fields=[name for name in _COPIED if name != "item_id"],
    )


def _is_blocked() -> Exists:
    links = BacklogItem.blocked_by.through.objects.filter(from_backlogitem=OuterRef("item"))
    return Exists(links.filter(blocker_in(BacklogItem.objects.unfinished())))
