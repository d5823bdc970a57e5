"""A session's log, a window at a time."""

from dataclasses import dataclass

from django.db.models import Prefetch, Q, QuerySet

from backlog.agents.types import ActivityKind
from backlog.models import Activity, AgentSession, Event, EventKind, Screenshot

WINDOW = 30
EARLIER_WINDOW = 100
# How far an open page's window may grow before it starts again from the newest entries.
WIDEST_WINDOW = 300


@dataclass(frozen=True)
class Entry:
    activity: Activity
    # For a message sent from here, who sent it.
    sender: str


@dataclass(frozen=True)
class Window:
    # Oldest first.
    entries: list[Entry]
    # How many entries come before these.
    earlier: int

    @property
    def first_id(self) -> int | None:
        return self.entries[0].activity.pk if self.entries else None


def newest_window(session: AgentSession, *, since: int | None = None) -> Window:
    """An open page passes its first entry as `since`, so that nothing slides out from under it."""
    log = session.activities.all()
    first = log.filter(pk=since).only("session", "created_at").first() if since else None
    held = log.exclude(_before(first)).count() if first else 0
    return _window(session, log, held if 0 < held <= WIDEST_WINDOW else WINDOW)


def window_before(activity: Activity) -> Window:
    log = activity.session.activities.filter(_before(activity))
    return _window(activity.session, log, EARLIER_WINDOW)


def plan_outside(window: Window, session: AgentSession) -> Activity | None:
    """The latest plan, when the log has moved on so far that the window does not show it."""
    if not window.earlier or any(e.activity.kind == ActivityKind.PLAN for e in window.entries):
        return None
    return session.activities.filter(kind=ActivityKind.PLAN).last()


def _before(activity: Activity) -> Q:
    moment = activity.created_at
    return Q(created_at__lt=moment) | Q(created_at=moment, pk__lt=activity.pk)


def _window(session: AgentSession, log: QuerySet[Activity], size: int) -> Window:
    pictures = Prefetch("screenshots", Screenshot.objects.defer("content").order_by("pk"))
    activities = list(log.reverse().prefetch_related(pictures)[:size])[::-1]
    said = {each.text for each in activities if each.kind == ActivityKind.USER_MESSAGE}
    sent = list(session.events.filter(kind=EventKind.MESSAGE, text__in=said))
    entries = [Entry(each, _sender_of(each, sent)) for each in activities]
    return Window(entries, log.count() - size if len(entries) == size else 0)


def _sender_of(activity: Activity, sent: list[Event]) -> str:
    """Two people can both say "Yes", so it is whoever said it last before the agent logged it."""
    same = [event for event in sent if event.text == activity.text]
    earlier = [event for event in same if event.created_at <= activity.created_at]
    return (earlier or same[:1])[-1].actor if same else ""
