"""Keeps the queue's entries in step with their sessions and items, inside the same change."""

import logging
from collections.abc import Iterable
from typing import Any

from django.db.models import Exists, F, OuterRef, QuerySet, Subquery

from backlog.core.changes import change
from backlog.models import AgentSession, BacklogItem, QueueEntry
from backlog.queries.blockers import blocker_in

logger = logging.getLogger(__name__)


def line_up(session: AgentSession) -> None:
    """Call this when a session has started or stopped waiting."""
    if session.is_waiting:
        QueueEntry.objects.filter(pk=session.item_id or 0).delete()
        _enter(AgentSession.objects.filter(pk=session.pk))
    else:
        QueueEntry.objects.filter(session=session).delete()


def follow_items(items: Iterable[BacklogItem]) -> None:
    """Call this when their priority, position or blockers have changed, or a blocker's status."""
    QueueEntry.objects.filter(item__in=items).update(**_from_item())


def repair() -> None:
    """Catch up with whatever was written straight to the tables, as a script may do."""
    waiting = AgentSession.objects.waiting().exclude(item=None)
    right = QueueEntry.objects.filter(
        Exists(waiting.filter(pk=OuterRef("session"), item=OuterRef("item"))), **_from_item()
    )
    wrong = QueueEntry.objects.exclude(pk__in=right.values("pk"))
    missing = waiting.exclude(Exists(QueueEntry.objects.filter(session=OuterRef("pk"))))
    if wrong.exists() or missing.exists():
        logger.warning("The queue was out of step with its items, and is being put right.")
        with change():
            wrong.delete()
            _enter(missing)


def _enter(sessions: QuerySet[AgentSession]) -> None:
    rows = sessions.values(
        *("item_id", "account_id", "repository_id", "sender_id", "open_pull_request"),
        session_id=F("pk"),
        **_from_item(),
    )
    QueueEntry.objects.bulk_create((QueueEntry(**row) for row in rows), batch_size=1000)


def _from_item() -> dict[str, Any]:
    item = BacklogItem.objects.filter(pk=OuterRef("item"))
    links = BacklogItem.blocked_by.through.objects.filter(from_backlogitem=OuterRef("item"))
    return {
        "priority": Subquery(item.values("priority")),
        "position": Subquery(item.values("position")),
        "blocked": Exists(links.filter(blocker_in(BacklogItem.objects.unfinished()))),
    }
