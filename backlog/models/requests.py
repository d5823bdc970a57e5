from django.db import models
from django.db.models import Q
from django.utils import timezone

from backlog.models.base import Row
from backlog.models.sessions import AgentSession


class RequestQuerySet(models.QuerySet["AgentRequest"]):
    def owed(self) -> "RequestQuerySet":
        return self.filter(state=AgentRequest.State.OWED)

    def due(self, agent: str) -> "RequestQuerySet":
        return self.owed().filter(due_at__lte=timezone.now(), session__account=agent)

    def stops(self) -> "RequestQuerySet":
        return self.filter(kind=AgentRequest.Kind.STOP)

    def steering(self) -> "RequestQuerySet":
        return self.exclude(kind=AgentRequest.Kind.STOP)

    def drop(self) -> None:
        self.owed().update(state=AgentRequest.State.DROPPED)


class AgentRequest(Row):
    """Something to tell the agent about a session. It is committed before the call is made."""

    class Kind(models.TextChoices):
        APPROVAL = "approval"
        MESSAGE = "message"
        STOP = "stop"

    class State(models.TextChoices):
        OWED = "owed"
        DELIVERED = "delivered"
        DROPPED = "dropped"

    session = models.ForeignKey(AgentSession, models.CASCADE, related_name="requests")
    kind = models.CharField(max_length=16, choices=Kind)
    state = models.CharField(max_length=16, choices=State, default=State.OWED)
    # The message, or why the session was stopped.
    text = models.TextField(blank=True)
    actor = models.CharField(max_length=200, blank=True)
    # What its sender saw, by which a repeat is known.
    seen = models.TextField(blank=True)
    # The session, its log and its item as they stood, to go back to if it does not arrive.
    before = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now)
    # Why the last try failed.
    problem = models.TextField(blank=True)

    objects = RequestQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["state", "due_at"], name="requests_due")]
        constraints = [
            models.UniqueConstraint(
                fields=["session"],
                condition=Q(state="owed", kind="stop"),
                name="one_stop_owed_per_session",
            ),
            models.UniqueConstraint(
                fields=["session"],
                condition=Q(state="owed") & ~Q(kind="stop"),
                name="one_message_owed_per_session",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} for session {self.session_id}"
