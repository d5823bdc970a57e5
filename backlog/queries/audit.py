"""Who changed what may be done, and everything that people sent to an agent."""

from django.db.models import Case, Q, QuerySet, When
from django.db.models.functions import Left

from backlog.models import Event, EventKind

EXCERPT_LENGTH = 200
SENT = [EventKind.DISPATCHED, EventKind.MESSAGE, EventKind.APPROVED]
TOPICS = {
    "sent": ("Sent to agents", SENT),
    "merges": ("Merges", [EventKind.MERGE]),
    "consent": ("Consent", [EventKind.CONSENT]),
    "keys": ("Keys", [EventKind.KEY]),
    "people": ("People and roles", [EventKind.PEOPLE]),
    "tokens": ("Tokens", [EventKind.TOKEN]),
    "settings": ("Other settings", [EventKind.SETTINGS]),
}
_AUDITED = [kind for _, kinds in TOPICS.values() for kind in kinds]
# The words that went to the agent, where any did.
_WORDS = Case(
    When(superseded_prompt__gt="", then="superseded_prompt"),
    When(kind=EventKind.DISPATCHED, then="session__prompt"),
    When(kind=EventKind.MESSAGE, then="text"),
)
# The queue sends in the name of whoever queued the item.
_ANSWERABLE = Case(
    When(kind=EventKind.DISPATCHED, actor="", then="session__sent_by"), default="actor"
)


def audit_log(*, topic: str = "", person: str = "", query: str = "") -> QuerySet[Event]:
    """Newest first, each with an `excerpt` of what was sent."""
    events = _audited().annotate(excerpt=Left(_WORDS, EXCERPT_LENGTH + 1))
    if topic:
        events = events.filter(kind__in=TOPICS[topic][1])
    if person:
        events = events.filter(Q(by=person) | Q(by__startswith=f"{person} via "))
    if query:
        events = events.alias(words=_WORDS).filter(
            Q(text__icontains=query)
            | Q(session__repository__name__icontains=query)
            | Q(words__icontains=query)
        )
    events = events.defer("session__prompt", "session__pull_request_description")
    return events.order_by("-created_at", "-id")


def sent_words() -> QuerySet[Event]:
    """Prompts and messages, each with all of its `words`."""
    return _audited().annotate(words=_WORDS).filter(words__isnull=False)


def _audited() -> QuerySet[Event]:
    listed = Q(kind__in=[*SENT, EventKind.MERGE]) | Q(item=None, session=None)
    # What happened on another board proves nothing here.
    events = Event.objects.filter(listed, kind__in=_AUDITED, imported=False)
    return events.annotate(by=_ANSWERABLE).select_related("session__repository")
