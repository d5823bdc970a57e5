"""Plain lists of sessions, activities and sources, for a reader to page through."""

from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import Q, QuerySet
from django.db.models.functions import Left

from backlog import states
from backlog.agents.types import ActivityKind
from backlog.models import (
    SESSIONS_ARRIVING,
    Activity,
    AgentAccount,
    AgentSession,
    Patch,
    Repository,
    Source,
)
from backlog.states import Phase

_AWAITED: dict[str, ActivityKind] = {
    Phase.NEEDS_APPROVAL: ActivityKind.PLAN,
    Phase.NEEDS_REPLY: ActivityKind.AGENT_MESSAGE,
}


def sessions(
    *, active_only: bool = False, repo: str = "", agent: str = ""
) -> QuerySet[AgentSession]:
    found = AgentSession.objects.open() if active_only else AgentSession.objects.all()
    found = found.exclude(SESSIONS_ARRIVING)
    if repo:
        found = found.filter(repository__in=Repository.objects.named(repo))
    if agent:
        found = found.filter(account=agent)
    found = found.select_related("account", "repository", "pull_request", "poll")
    return found.prefetch_related("other_pull_requests")


def stuck_sessions() -> QuerySet[AgentSession]:
    return sessions(active_only=True).filter(phase__in=states.WAITS_ON_PERSON, archived=False)


def session_known_as(reference: str) -> AgentSession | None:
    """By our id or page, or by the agent's id, name or URL. A bare number is ours first."""
    ours = reference.removeprefix(f"{settings.PUBLIC_URL}/sessions/").rstrip("/")
    if ours.isdecimal() and (session := sessions().filter(pk=int(ours)).first()):
        return session
    try:
        remote_id = urlsplit(reference).path.rstrip("/").rpartition("/")[2]
    except ValueError:
        return None
    started = sessions().exclude(remote_id="")
    # Naming the agents lets the index find an id. Only a URL has to be looked for in every row.
    by_id = started.filter(
        account__in=AgentAccount.objects.all(), remote_id__in=[reference, remote_id]
    )
    return by_id.first() or started.filter(url=reference).first()


def awaited_activity(session: AgentSession) -> Activity | None:
    """The plan or question that the session wants an answer to."""
    kind = _AWAITED.get(session.phase)
    return session.activities.filter(kind=kind).last() if kind else None


def activities_from(first: Activity) -> QuerySet[Activity]:
    moment = first.created_at
    return first.session.activities.filter(
        Q(created_at__gt=moment) | Q(created_at=moment, pk__gte=first.pk)
    )


def patch_opening(session: AgentSession, length: int) -> str:
    """The first characters of a patch, which may run to megabytes."""
    patches = Patch.objects.filter(session=session)
    return patches.values_list(Left("diff", length), flat=True).first() or ""


def sources(*, agents: list[str], query: str = "") -> QuerySet[Source]:
    found = Source.objects.filter(agent__in=agents, repository__name__icontains=query)
    return found.select_related("repository").prefetch_related("repository__consents")


def standings(session_ids: list[int]) -> dict[int, AgentSession]:
    """Just enough of each session for its badge, and to tell whether it is still moving."""
    found = AgentSession.objects.select_related("account", "poll", "pull_request")
    fields: tuple[str, ...] = ("phase", "history", "poll__activities_due", "account__rejected_at")
    fields += ("account__label", "account__recipient", "phase_since", "pull_request")
    return found.only(*fields).in_bulk(session_ids)
