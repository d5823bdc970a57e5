from backlog.models import AgentSession, BacklogItem
from backlog.operations.errors import Missing


def find_item(item_id: int) -> BacklogItem:
    items = BacklogItem.objects.select_related("repository", "latest_session__account")
    if item := items.filter(pk=item_id).first():
        return item
    raise Missing(f"There is no item {item_id}.")


def find_session(session_id: int) -> AgentSession:
    sessions = AgentSession.objects.select_related("account", "repository", "item")
    if session := sessions.filter(pk=session_id).first():
        return session
    raise Missing(f"There is no session {session_id}.")
