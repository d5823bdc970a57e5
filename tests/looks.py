from backlog.models import AgentSession
from backlog.queries.queue import load_queue


def fresh(session):
    return AgentSession.objects.select_related("item", "account").get(pk=session.pk)


def standing(session):
    """The session's phase and its item's status, as they are now."""
    session = fresh(session)
    return session.phase, session.item.status


def wait_of(item):
    """What the queue says of an item now."""
    return load_queue().by_item[item.pk]
