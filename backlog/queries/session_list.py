from django.db.models import QuerySet

from backlog.models import AgentSession, Repository


def matching_sessions(
    *, agent: str = "", active: bool = False, origin: str = "", repo: str = ""
) -> QuerySet[AgentSession]:
    """Newest first. A blank filter lets everything through."""
    sessions = AgentSession.objects.open() if active else AgentSession.objects.all()
    if agent:
        sessions = sessions.filter(account=agent)
    if origin:
        sessions = sessions.filter(origin=origin)
    if repo:
        sessions = sessions.filter(repository__in=Repository.objects.named(repo))
    return (
        sessions.select_related("account", "repository")
        .defer("prompt", "pull_request_description")
        .order_by("-created_at", "-pk")
    )


def repositories_with_sessions() -> list[str]:
    used = Repository.objects.filter(pk__in=AgentSession.objects.values("repository"))
    return list(used.values_list("name", flat=True))
