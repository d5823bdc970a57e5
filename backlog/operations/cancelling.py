"""Taking work out of the queue. Unlike Stop, this never ends what has started meanwhile."""

from backlog.models import AgentSession, BacklogItem
from backlog.operations.actors import Actor
from backlog.operations.changes import change
from backlog.operations.errors import Conflict
from backlog.operations.lookups import find_item
from backlog.operations.stopping import call_off, stop_session

# So many to a change, so that a long queue never holds the write lock for long.
BATCH = 50


def cancel_item(*, actor: Actor, item_id: int) -> BacklogItem:
    actor.require_member()
    with change():
        item = find_item(item_id)
        if session := item.sessions.waiting().first():
            stop_session(actor=actor, session_id=session.pk)
        elif item.has_open_session:
            raise Conflict(f"#{item.pk} has already started. To end it, choose Stop on its page.")
        else:
            raise Conflict(f"#{item.pk} is not in the queue.")
    return item


def cancel_all(*, actor: Actor) -> None:
    actor.require_member()
    waiting = AgentSession.objects.waiting().select_related("item", "repository", "account")
    ids = list(waiting.values_list("pk", flat=True))
    for start in range(0, len(ids), BATCH):
        with change():
            for session in waiting.filter(pk__in=ids[start : start + BATCH]):
                call_off(session, actor=actor)
