from collections.abc import Collection

from django.conf import settings

from backlog import limits
from backlog.core.refusals import Invalid, Missing
from backlog.models import SESSIONS_ARRIVING, AgentSession, BacklogItem, PullRequest
from backlog.states import Status


def find_item(item_id: int) -> BacklogItem:
    items = BacklogItem.objects.select_related("repository", "latest_session__account", "issue")
    if item := items.filter(pk=item_id).first():
        return item
    raise Missing(f"There is no item {item_id}.")


def find_items(item_ids: Collection[int]) -> list[BacklogItem]:
    """A selection, in the order that the board shows it."""
    if not 0 < len(item_ids) <= limits.SELECTION_COUNT:
        raise Invalid(f"Select from 1 to {limits.SELECTION_COUNT} items, not {len(item_ids):,}.")
    found = BacklogItem.objects.select_related("repository", "latest_session").in_bulk(item_ids)
    if unknown := set(item_ids) - found.keys():
        raise Missing(f"There is no item {min(unknown)}.")
    return sorted(
        found.values(), key=lambda item: (Status.values.index(item.status), item.position, item.pk)
    )


def find_session(session_id: int) -> AgentSession:
    sessions = AgentSession.objects.select_related("account", "repository", "item", "poll")
    if session := sessions.exclude(SESSIONS_ARRIVING).filter(pk=session_id).first():
        return session
    raise Missing(f"There is no session {session_id}.")


def find_pull(pull_id: int) -> PullRequest:
    pulls = PullRequest.objects.filter(forge=settings.FORGE).select_related("repository")
    if pull := pulls.filter(pk=pull_id).first():
        return pull
    raise Missing("There is no such pull request on this board's forge.")
