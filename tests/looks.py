from backlog.models import AgentSession


def fresh(session):
    return AgentSession.objects.select_related("item", "account").get(pk=session.pk)


def standing(session):
    """The session's phase and its item's status, as they are now."""
    session = fresh(session)
    return session.phase, session.item.status
