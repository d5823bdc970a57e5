"""Long queues for the tests and the benchmark, and what a queue's entries should be."""

from itertools import cycle

from django.db.models import OuterRef, Subquery

from backlog.core import line
from backlog.core.status import bottom_of
from backlog.models import AgentSession, BacklogItem, QueueEntry
from backlog.states import Phase, Status


def queue_up(count, *, agent, repositories, priorities=(5,), blocker=None, **fields):
    """Queue so many new items at the bottom of Ready, and give them."""
    bottom = bottom_of(Status.READY)
    items = BacklogItem.objects.bulk_create(
        BacklogItem(
            title=f"Queued {number}",
            status=Status.READY,
            position=bottom + number,
            repository=repository,
            priority=priority,
        )
        for number, repository, priority in zip(
            range(count), cycle(repositories), cycle(priorities)
        )
    )
    if blocker:
        blocker.blocks.add(*items)
    AgentSession.objects.bulk_create(
        AgentSession(
            account_id=agent,
            item=item,
            repository=item.repository,
            branch="main",
            title=item.title,
            phase=Phase.WAITING,
            queued_at=item.created_at,
            **fields,
        )
        for item in items
    )
    latest = AgentSession.objects.filter(item=OuterRef("pk")).values("pk")
    added = BacklogItem.objects.filter(status=Status.READY, position__gte=bottom)
    added.update(latest_session=Subquery(latest))
    line.repair()
    return items


def entries():
    return [
        (e.priority, e.position, e.item_id, e.blocked, e.session_id, *_terms(e))
        for e in QueueEntry.objects.all()
    ]


def entries_called_for():
    return sorted(
        (s.item.priority, s.item.position, s.item_id, _is_blocked(s.item), s.pk, *_terms(s))
        for s in AgentSession.objects.waiting().select_related("item")
    )


def _is_blocked(item):
    return item.blocked_by.unfinished().exists()


def _terms(row):
    return row.account_id, row.repository_id, row.sender_id, row.open_pull_request
