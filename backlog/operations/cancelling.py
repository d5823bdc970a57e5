"""Taking work out of the queue. Unlike Stop, this never ends what has started meanwhile."""

from backlog.models import AgentSession, BacklogItem
from backlog.operations.actors import Actor
from backlog.operations.changes import change
from backlog.operations.errors import Conflict
from backlog.operations.lookups import find_item
from backlog.operations.stopping import stop_session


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
    with change():
        for session_id in AgentSession.objects.waiting().values_list("pk", flat=True):
            stop_session(actor=actor, session_id=session_id)
