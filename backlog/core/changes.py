"""The transaction that every visible change runs in, and the history that it leaves."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F, Subquery

from backlog.core.actors import Actor
from backlog.models import AgentSession, BacklogItem, Event, EventKind, Installation, Poll

_NEXT = F("revision") + 1


@contextmanager
def change() -> Iterator[None]:
    """Open a transaction that holds the board's one write lock, and tell open pages of it.

    Raising the revision is what takes the lock, so PostgreSQL orders changes just as SQLite
    does: what is read inside stays true until the commit. Never call an agent inside.
    """
    with transaction.atomic():
        _take_lock(board_revision=_NEXT)
        yield


@contextmanager
def change_within(session: AgentSession) -> Iterator[None]:
    """A change that only this session's page shows, such as a line in its log."""
    with write_lock():
        current = Installation.objects.filter(pk=Installation.ID).values("revision")
        Poll.objects.filter(pk=session.pk).update(revision=Subquery(current))
        yield


@contextmanager
def write_lock() -> Iterator[None]:
    """The lock alone. Pages hear only of the changes that are opened inside it."""
    with transaction.atomic():
        _take_lock()
        yield


def _take_lock(**also: object) -> None:
    installation = Installation.objects.filter(pk=Installation.ID)
    while not installation.update(revision=_NEXT, **also):
        Installation.load()


def record(
    kind: EventKind,
    text: str,
    *,
    actor: Actor | None = None,
    item: BacklogItem | None = None,
    session: AgentSession | None = None,
    phase: str = "",
    replaced: Mapping[str, str] | None = None,
    for_agent: bool | None = None,
) -> Event:
    return Event.objects.create(
        kind=kind,
        text=text,
        actor=actor.name if actor else "",
        item_id=item.pk if item else session.item_id if session else None,
        session=session,
        phase=phase,
        for_agent=for_agent,
        replaced={what: text for what, text in (replaced or {}).items() if text},
    )
