from django.db.models import QuerySet

from backlog.models import AgentSession, Repository
from backlog.queries import listings


def matching_sessions(
    *, agent: str = "", active: bool = False, origin: str = "", repo: str = ""
) -> QuerySet[AgentSession]:
    """Newest first. A blank filter lets everything through."""
    sessions = listings.sessions(active_only=active, repo=repo, agent=agent)
    if origin:
        sessions = sessions.filter(origin=origin)
    return sessions.defer("prompt", "pull_request_description").order_by("-created_at", "-pk")


def repositories_with_sessions() -> list[str]:
    used = Repository.objects.filter(pk__in=AgentSession.objects.values("repository"))
    return list(used.values_list("name", flat=True))
