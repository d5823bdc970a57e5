"""What the sender of an approval or a message saw, and whether that is still so."""

from typing import NamedTuple

from django.db.models import Q, QuerySet

from backlog import states
from backlog.core.refusals import Conflict
from backlog.models import AgentSession, Event, EventKind
from backlog.queries.listings import awaited_activity
from backlog.states import Phase

_DEEDS: dict[str, str] = {
    EventKind.MESSAGE: "sent a message",
    EventKind.APPROVED: "approved the plan",
    EventKind.DISPATCHED: "sent more work for this item",
    EventKind.MOVED: "moved this item",
    EventKind.PHASE: "stopped this session",
}


class Seen(NamedTuple):
    """A session as someone saw it. None is for what they do not say."""

    phase: str
    # The plan or question that it waited on.
    activity_id: str | None = None
    # Once it has ended, the last thing that anyone had done to it or to its item.
    deed_id: int | None = None

    @classmethod
    def of(cls, session: AgentSession) -> "Seen":
        awaited = awaited_activity(session)
        deed = None if session.is_open else last_deed(session)
        return cls(session.phase, awaited.remote_id if awaited else "", deed)

    def is_outdated(self, session: AgentSession) -> bool:
        if self.phase in states.WORKING and session.phase in states.WORKING:
            return False
        return any(
            then not in (None, now) for then, now in zip(self, Seen.of(session), strict=True)
        )

    def require_current(self, session: AgentSession) -> None:
        if self.is_outdated(session):
            raise Conflict(f"Nothing was sent: {self._news(session)}")

    def _news(self, session: AgentSession) -> str:
        label = session.profile.label
        if self.phase == session.phase == Phase.NEEDS_APPROVAL:
            return f"{label} has a newer plan. Read that first."
        if self.phase == session.phase == Phase.NEEDS_REPLY:
            return f"{label} has asked something else since. Read that first."
        now = f"the session is now “{session.badge}”. Look at it, and send again if you want to."
        deeds = _deeds(session).filter(pk__gt=self.deed_id or 0)
        if self.deed_id is None:  # Only what has put it in this phase can be news.
            turns = session.events.exclude(phase="").reverse().values_list("pk", flat=True)[1:2]
            deeds = deeds.filter(pk__gt=next(iter(turns), 0))
        deed = deeds.last()
        return f"{deed.actor} {_DEEDS[deed.kind]} first, and {now}" if deed else now


def last_deed(session: AgentSession) -> int:
    return _deeds(session).values_list("pk", flat=True).last() or 0


def _deeds(session: AgentSession) -> QuerySet[Event]:
    about = Q(item=session.item_id) if session.item_id else Q(session=session)
    deeds = Event.objects.filter(about, kind__in=_DEEDS).exclude(actor="")
    return deeds.exclude(kind=EventKind.PHASE, phase=Phase.WAITING)
