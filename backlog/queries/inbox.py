"""All that needs a person, longest wait first.

A kind of entry is a query in `_waits`, a loader in `_LOADERS` if it is about something new,
and a template, templates/inbox/kinds/KIND.html.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import CharField, Exists, F, OuterRef, Prefetch, Q, QuerySet, Subquery, Value
from django.db.models.functions import Cast, Coalesce, Greatest
from django.utils import timezone

from backlog import states
from backlog.agents.protocol import Capability
from backlog.agents.registry import PROFILES
from backlog.agents.types import ActivityKind
from backlog.models import Activity, AgentAccount, AgentSession, BacklogItem, Origin, Patch
from backlog.queries.blockers import stranded_items
from backlog.states import Phase, Status

PAGE = 25
LONG_QUIET = timedelta(minutes=30)


@dataclass(frozen=True, kw_only=True)
class AboutSession:
    session: AgentSession
    # The plan or the question that it waits on.
    request: Activity | None


class Entry(NamedTuple):
    kind: str
    # Names the subject, whichever kind of entry it has at the moment.
    id: str
    since: datetime
    about: AboutSession | AgentAccount | BacklogItem

    @property
    def template(self) -> str:
        return f"inbox/kinds/{self.kind}.html"


def inbox_count() -> int:
    sql, parameters = _timeless_sql()
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT COUNT(*) FROM ({sql}) AS entries", parameters)
        timeless: int = cursor.fetchone()[0]
    return timeless + _quiet().count()


def inbox_entries(*, offset: int = 0) -> list[Entry]:
    everything = _union({"quiet": _quiet(), **_waits()})
    rows = list(everything.order_by("since", "key")[offset : offset + PAGE])
    found = {
        subject: load([key for _, about, key, _ in rows if about == subject])
        for subject, load in _LOADERS.items()
    }
    return [
        Entry(kind, f"{subject}-{key}", since, found[subject][key])
        for kind, subject, key, since in rows
    ]


@cache
def _timeless_sql() -> tuple[str, tuple[Any, ...]]:
    """Every page counts the inbox, and Django takes far longer to write this than it runs."""
    return _union(_waits()).query.sql_with_params()


def _union(kinds: dict[str, QuerySet[Any]]) -> QuerySet[Any]:
    """One query, in which each kind can use its own index."""
    first, *rest = (_rows(kind, rows) for kind, rows in kinds.items())
    return first.union(*rest, all=True)


def _rows(kind: str, rows: QuerySet[Any]) -> QuerySet[Any]:
    named: QuerySet[Any] = rows.annotate(
        entry=Value(kind), subject=Value(rows.model._meta.model_name), key=Cast("pk", CharField())
    ).values_list("entry", "subject", "key", "since")
    return named


def _visible() -> QuerySet[AgentSession]:
    # Our own open session holds its item even if someone archives it at the agent.
    unshelved = Q(archived=False) | Q(origin=Origin.HERE, phase__in=states.OPEN)
    # Stop may archive a session, and a stopped follow-up leaves a pull request to review.
    unshelved |= Q(phase=Phase.STOPPED, still_alive=False)
    return AgentSession.objects.filter(unshelved, history=False, dismissed=False)


def _quiet() -> QuerySet[Any]:
    last_heard = Greatest("phase_since", Coalesce("last_activity_at", "phase_since"))
    # Silence means nothing from an agent that keeps no log.
    mute = [name for name, profile in PROFILES.items() if not profile.can(Capability.ACTIVITIES)]
    working = _visible().filter(phase__in=states.WORKING).exclude(account__in=mute)
    return working.annotate(since=last_heard).filter(since__lte=timezone.now() - LONG_QUIET)


def _waits() -> dict[str, QuerySet[Any]]:
    """The rows of each kind that does not depend on the time, with `since`. None is in two."""
    sessions = _visible().annotate(since=F("phase_since"))
    has_result = Q(item__isnull=False) | Q(phase=Phase.NEEDS_REVIEW) | Q(_has_patch())
    in_use = Q(enabled=True) | Q(Exists(AgentSession.objects.open().filter(account=OuterRef("pk"))))
    rejected = AgentAccount.objects.filter(in_use, rejected_at__isnull=False)
    # A follow-up that is cut short leaves its item in Review.
    undecided = [Status.READY, Status.REVIEW]
    followed_up = Q(item__isnull=False) & ~Q(pull_request_url="")
    return {
        "plan": sessions.filter(phase=Phase.NEEDS_APPROVAL),
        "question": sessions.filter(phase=Phase.NEEDS_REPLY),
        "paused": sessions.filter(phase=Phase.PAUSED),
        "failure": sessions.filter(_left_in(undecided, [Phase.FAILED]), still_alive=False),
        "alive": sessions.filter(still_alive=True),
        "review": sessions.filter(
            _left_in([Status.REVIEW], (*states.COMPLETED, Phase.MERGED, Phase.STOPPED)),
            ~Q(phase=Phase.NEEDS_REVIEW) | Q(pull_request__news_owed_at=None),
            ~Q(phase=Phase.MERGED) | Q(item__moved_by_person=False),
            ~Q(phase=Phase.STOPPED) | followed_up,
            has_result,
            still_alive=False,
        ),
        "stranded": stranded_items(),
        "key": rejected.annotate(since=F("rejected_at")),
    }


def _left_in(statuses: Collection[Status], phases: Collection[Phase]) -> Q:
    """Ended so, and either its item's latest with the item still in such a column, or itemless."""
    items = BacklogItem.objects.filter(status__in=statuses, latest_session__isnull=False)
    if Status.READY in statuses:  # It holds the whole queue, so these are fewer to start from.
        items = items.filter(latest_session__in=AgentSession.objects.filter(phase__in=phases))
    loose = AgentSession.objects.filter(item=None, history=False, deleted=False)
    ids = items.values("latest_session").union(loose.values("pk"), all=True)
    return Q(pk__in=ids) & _only(phases)


def _only(phases: Collection[Phase]) -> Q:
    """In the negative, or SQLite would start from every session that ever ended in these."""
    return ~Q(phase__in=[phase for phase in Phase if phase not in phases])


def _has_patch() -> Exists:
    return Exists(Patch.objects.filter(session=OuterRef("pk")))


def _load_sessions(keys: Iterable[str]) -> dict[str, AboutSession]:
    sessions = (
        AgentSession.objects.filter(pk__in=keys)
        .select_related("account", "repository", "item", "pull_request__repository", "poll")
        .prefetch_related("other_pull_requests", "pull_request__fixes", "pull_request__merges")
        .annotate(has_patch=_has_patch())
    )
    requests = Activity.objects.filter(
        Q(pk__in=_latest(sessions.filter(phase=Phase.NEEDS_APPROVAL), ActivityKind.PLAN))
        | Q(pk__in=_latest(sessions.filter(phase=Phase.NEEDS_REPLY), ActivityKind.AGENT_MESSAGE))
    )
    asked = {activity.session_id: activity for activity in requests}
    return {
        str(each.pk): AboutSession(session=each, request=asked.get(each.pk)) for each in sessions
    }


def _load_items(keys: Iterable[str]) -> dict[str, BacklogItem]:
    abandoned = Prefetch("blocked_by", BacklogItem.objects.abandoned(), to_attr="abandoned")
    items = BacklogItem.objects.filter(pk__in=keys).select_related("repository", "latest_session")
    return {str(item.pk): item for item in items.prefetch_related(abandoned)}


def _latest(sessions: QuerySet[AgentSession], kind: ActivityKind) -> QuerySet[Any, Any]:
    newest = Activity.objects.filter(session=OuterRef("pk"), kind=kind).reverse().values("pk")[:1]
    return sessions.annotate(newest=Subquery(newest)).values("newest")


_LOADERS: dict[str, Callable[[list[str]], dict[str, Any]]] = {
    "agentsession": _load_sessions,
    "backlogitem": _load_items,
    "agentaccount": lambda keys: AgentAccount.objects.in_bulk(keys),
}
