from django.db import models
from django.db.models import F, Q
from django.utils import timezone

# The target of the notices that go to the webhook. Any other target is a channel's id.
WEBHOOK = "webhook"


class Topic(models.TextChoices):
    NEEDS_YOU = "needs_you", "Needs you"
    READY = "ready", "Ready for review"
    RED = "red", "Pull request red"
    MERGED = "merged", "Merged"
    FAILED = "failed", "Failed"
    MENTION = "mention", "Mentioned"
    KEY_REJECTED = "key_rejected", "Key rejected"


class Channel(models.Model):
    """Somewhere that people hear from us. Its URL is in the key store."""

    name = models.CharField(max_length=60)
    service = models.CharField(max_length=100)
    topics = models.JSONField(default=list)
    # With one, it hears only of that person's items and mentions.
    owner = models.OneToOneField("User", models.CASCADE, null=True, related_name="channel")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def possible_topics(self) -> list[Topic]:
        left_out = Topic.KEY_REJECTED if self.owner_id else Topic.MENTION
        return [topic for topic in Topic if topic != left_out]

    @property
    def target(self) -> str:
        return str(self.pk)

    @property
    def key_name(self) -> str:
        return f"channel-{self.pk}"


class NoticeQuerySet(models.QuerySet["Notice"]):
    def overtaken(self) -> "NoticeQuerySet":
        """Those whose news no longer holds, or has been acted on."""
        return self.filter(
            Q(session__phase_since__gt=F("created_at"))
            | Q(session__item__moved_by_person=True, session__item__moved_at__gt=F("created_at"))
            | Q(account__isnull=False, account__rejected_at=None)
        )


class Notice(models.Model):
    """One message for one target: a row of the outbox, and then the record of how it went."""

    target = models.CharField(max_length=20, db_index=True)
    payload = models.JSONField()
    # What it tells of: a session's phase, or an account's rejected key.
    session = models.ForeignKey("AgentSession", models.CASCADE, null=True, related_name="+")
    account = models.ForeignKey("AgentAccount", models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    # Null once it has been delivered, given up on or overtaken.
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    attempts = models.PositiveIntegerField(default=0)
    attempted_at = models.DateTimeField(null=True)
    # Why the last attempt failed.
    problem = models.TextField(blank=True)

    objects = NoticeQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Notice {self.pk} for {self.target}"
