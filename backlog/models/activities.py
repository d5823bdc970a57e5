from django.db import models

from backlog.agents.types import ActivityKind
from backlog.models.sessions import AgentSession


class Activity(models.Model):
    """One entry of an agent's log."""

    session = models.ForeignKey(AgentSession, models.CASCADE, related_name="activities")
    remote_id = models.CharField(max_length=200)
    kind = models.CharField(max_length=16, choices=[(k.value, k.value) for k in ActivityKind])
    created_at = models.DateTimeField()
    title = models.TextField(blank=True)
    text = models.TextField(blank=True)
    # Lists of {title, description} and {command, output, exit_code}.
    steps = models.JSONField(default=list)
    commands = models.JSONField(default=list)
    # The answers that a question offers.
    choices = models.JSONField(default=list)
    changed_code = models.BooleanField(default=False)

    class Meta:
        ordering = ["created_at", "id"]
        indexes = [models.Index(fields=["session", "created_at", "id"], name="activity_order")]
        constraints = [
            models.UniqueConstraint(fields=["session", "remote_id"], name="one_row_per_activity")
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.remote_id}"


class Screenshot(models.Model):
    # SVG can carry script, so only these are kept.
    TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

    activity = models.ForeignKey(Activity, models.CASCADE, related_name="screenshots")
    mime_type = models.CharField(max_length=16)
    content = models.BinaryField()

    def __str__(self) -> str:
        return f"Screenshot {self.pk}"


class Patch(models.Model):
    """A session's changes. Agents repeat the cumulative patch, so only the latest is kept."""

    session = models.OneToOneField(AgentSession, models.CASCADE, primary_key=True)
    diff = models.TextField()
    digest = models.CharField(max_length=64)
    base_commit = models.TextField(blank=True)
    commit_message = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Patch of session {self.pk}"
