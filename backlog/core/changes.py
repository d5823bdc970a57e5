"""The transaction that every visible change runs in, and the history that it leaves."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F

from backlog.core.actors import Actor
from backlog.models import AgentSession, BacklogItem, Event, EventKind, Installation


@contextmanager
def change() -> Iterator[None]:
    """Open a transaction that holds the board's one write lock, and tell open pages of it.

    Raising the revision is what takes the lock, so PostgreSQL orders changes just as SQLite
    does: what is read inside stays true until the commit. Never call an agent inside.
    """
    with transaction.atomic():
        installation = Installation.objects.filter(pk=Installation.ID)
        while not installation.update(revision=F("revision") + 1):
            Installation.load()
        yield


def record(
    kind: EventKind,
    text: str,
    *,
    actor: Actor | None = None,
    item: BacklogItem | None = None,
    session: AgentSession | None = None,
    phase: str = "",
    replaced: Mapping[str, str] | None = None,
) -> Event:
    return Event.objects.create(
        kind=kind,
        text=text,
        actor=actor.name if actor else "",
        item_id=item.pk if item else session.item_id if session else None,
        session=session,
        phase=phase,
        replaced={what: text for what, text in (replaced or {}).items() if text},
    )
