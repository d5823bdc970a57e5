from django.db import models
from django.utils import timezone

from backlog.models.items import BacklogItem
from backlog.models.sessions import AgentSession
from backlog.states import Phase


class EventKind(models.TextChoices):
    CREATED = "created"
    EDITED = "edited"
    MOVED = "moved"
    NOTE = "note"
    DISPATCHED = "dispatched"
    APPROVED = "approved"
    # The text is a message to the agent, exactly as it was sent.
    MESSAGE = "message"
    # The session entered `phase`.
    PHASE = "phase"
    # Anything else worth knowing about a session.
    SESSION = "session"
    MERGE = "merge"
    CONSENT = "consent"
    KEY = "key"
    SETTINGS = "settings"
    PEOPLE = "people"
    TOKEN = "token"


class Event(models.Model):
    """Something that happened. With an item, it is a line on that item's timeline."""

    item = models.ForeignKey(BacklogItem, models.CASCADE, null=True, related_name="events")
    session = models.ForeignKey(AgentSession, models.CASCADE, null=True, related_name="events")
    kind = models.CharField(max_length=16, choices=EventKind)
    phase = models.CharField(max_length=16, choices=Phase, blank=True)
    text = models.TextField()
    # What a dispatch sent, if its session went back to the queue and has another prompt now.
    superseded_prompt = models.TextField(blank=True)
    # The text that an edit replaced or cleared, by what each field is called.
    replaced = models.JSONField(default=dict)
    # Whether a note goes into the item's prompt. Null where nobody was asked, and then it does not.
    for_agent = models.BooleanField(null=True)
    # Who did it, as shown. Blank when it was the agent or the poller.
    actor = models.CharField(max_length=200, blank=True)
    # It happened on another board, and came here in an export.
    imported = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["kind", "id"], name="events_by_kind")]

    def __str__(self) -> str:
        return self.text
