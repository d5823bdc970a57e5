"""All that needs a person: first what unblocks the most work, and then the longest wait.

A kind of entry is a query in `_waits`, a loader in `_LOADERS` if it is about something new,
and a template, templates/inbox/kinds/KIND.html.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import (
    BigIntegerField,
    CharField,
    Exists,
    F,
    Func,
    OuterRef,
    Prefetch,
    Q,
    QuerySet,
    Subquery,
    Value,
)
from django.db.models.functions import Cast, Coalesce, Greatest
from django.utils import timezone

from backlog import states
from backlog.agents.protocol import Capability
from backlog.agents.registry import PROFILES
from backlog.agents.types import ActivityKind
from backlog.models import (
    Activity,
    AgentAccount,
    AgentSession,
    BacklogItem,
    Dismissal,
    Mention,
    Origin,
    Patch,
    User,
)
from backlog.queries.blockers import stranded_items, waiting_behind
from backlog.states import Phase, Status

PAGE = 25
LONG_QUIET = timedelta(minutes=30)
MOST_UNBLOCKED = 100
SESSION = "agentsession"

_NONE = Cast(Value(None), BigIntegerField())
# Each subject's item and owner.
_PLACES: dict[str, tuple[F | Func, F | Func]] = {
    SESSION: (F("item"), Coalesce("item__assignee", "sender", output_field=BigIntegerField())),
    "backlogitem": (F("pk"), F("assignee")),
    "agentaccount": (_NONE, _NONE),
    "mention": (F("note__item"), F("user")),
}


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
    about: AboutSession | AgentAccount | BacklogItem | Mention
    item_id: int | None = None
    owner: str = ""
    # How many items wait for its item, directly or through others. It stops at MOST_UNBLOCKED.
    unblocks: int = 0

    @property
    def template(self) -> str:
        return f"inbox/kinds/{self.kind}.html"


class _Row(NamedTuple):
    kind: str
    subject: str
    key: str
    since: datetime
    item_id: int | None
    owner_id: int | None


class Inbox:
    """One person's, or with none, the part that everyone shares."""

    def __init__(self, person: User | None = None) -> None:
        self._person = person
        kinds = {"quiet": _quiet(), **_waits()}
        dismissed: set[str] = set()
        if person:
            kinds["mention"] = person.mentions.annotate(since=F("note__created_at"))
            dismissals = person.dismissals.standing().values_list("session", flat=True)
            dismissed = set(map(str, dismissals))
        rows = map(_Row._make, _union(kinds, placed=True))
        self._rows = [row for row in rows if row.subject != SESSION or row.key not in dismissed]

    def count(self, *, mine: bool = False) -> int:
        return len(self._shown(mine))

    def entries(self, *, mine: bool = False, offset: int = 0, size: int = PAGE) -> list[Entry]:
        rows = self._shown(mine)
        held_up = {row.item_id for row in rows if row.item_id and row.kind != "mention"}
        counts = waiting_behind(held_up, most=MOST_UNBLOCKED)

        def unblocks(row: _Row) -> int:
            return 0 if row.kind == "mention" else counts.get(row.item_id or 0, 0)

        rows = sorted(rows, key=lambda row: (-unblocks(row), row.since, row.key))
        rows = rows[offset : offset + size]
        found = {
            subject: load([row.key for row in rows if row.subject == subject])
            for subject, load in _LOADERS.items()
        }
        owners = User.objects.filter(pk__in={row.owner_id for row in rows if row.owner_id})
        names: dict[int | None, str] = dict(owners.values_list("pk", "username"))
        return [
            Entry(
                row.kind,
                f"{row.subject}-{row.key}",
                row.since,
                about,
                item_id=row.item_id,
                owner=names.get(row.owner_id, ""),
                unblocks=unblocks(row),
            )
            for row in rows
            if (about := found[row.subject].get(row.key))
        ]

    def _shown(self, mine: bool) -> list[_Row]:
        """What has no owner is nobody's, except a rejected key, which is each admin's."""
        if not (mine and (person := self._person)):
            return self._rows
        return [
            row
            for row in self._rows
            if row.owner_id == person.pk or (row.kind == "key" and person.is_admin)
        ]


def inbox_count() -> int:
    """Of the part that everyone shares."""
    sql, parameters = _timeless_sql()
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT COUNT(*) FROM ({sql}) AS entries", parameters)
        timeless: int = cursor.fetchone()[0]
    return timeless + _quiet().count()


def personal_differences() -> dict[int, int]:
    """For each person whose inbox is not the shared one, how many more entries it has."""
    mentions = Mention.objects.values_list("user", Value(0))
    personal = list(
        mentions.union(Dismissal.objects.standing().values_list("user", "session"), all=True)
    )
    listed = {0} | (_listed_sessions() if any(session for _, session in personal) else set())
    differences: dict[int, int] = {}
    for person, session in personal:
        if session in listed:
            differences[person] = differences.get(person, 0) + (-1 if session else 1)
    return differences


def inbox_entries(*, offset: int = 0) -> list[Entry]:
    return Inbox().entries(offset=offset)


def _listed_sessions() -> set[int]:
    with connection.cursor() as cursor:
        cursor.execute(*_timeless_sql())
        timeless = {int(key) for _, subject, key, _ in cursor.fetchall() if subject == SESSION}
    return timeless | set(_quiet().values_list("pk", flat=True))


@cache
def _timeless_sql() -> tuple[str, tuple[Any, ...]]:
    """Every page counts the inbox, and Django takes far longer to write this than it runs."""
    return _union(_waits()).query.sql_with_params()


def _union(kinds: dict[str, QuerySet[Any]], *, placed: bool = False) -> QuerySet[Any]:
    """One query, in which each kind can use its own index. `placed` adds the item and the owner."""
    first, *rest = (_rows(kind, rows, placed) for kind, rows in kinds.items())
    return first.union(*rest, all=True)


def _rows(kind: str, rows: QuerySet[Any], placed: bool) -> QuerySet[Any]:
    subject = str(rows.model._meta.model_name)
    columns = {"entry": Value(kind), "subject": Value(subject), "key": Cast("pk", CharField())}
    places = dict(zip(("on_item", "whose"), _PLACES[subject], strict=True)) if placed else {}
    named: QuerySet[Any] = rows.annotate(**columns, **places).values_list(
        *columns, "since", *places
    )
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


def _load_mentions(keys: Iterable[str]) -> dict[str, Mention]:
    mentions = Mention.objects.filter(pk__in=keys).select_related("note__item__repository")
    return {str(mention.pk): mention for mention in mentions}


def _latest(sessions: QuerySet[AgentSession], kind: ActivityKind) -> QuerySet[Any, Any]:
    newest = Activity.objects.filter(session=OuterRef("pk"), kind=kind).reverse().values("pk")[:1]
    return sessions.annotate(newest=Subquery(newest)).values("newest")


_LOADERS: dict[str, Callable[[list[str]], dict[str, Any]]] = {
    SESSION: _load_sessions,
    "mention": _load_mentions,
    "backlogitem": _load_items,
    "agentaccount": lambda keys: AgentAccount.objects.in_bulk(keys),
}
