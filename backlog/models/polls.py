from django.db import models
from django.utils import timezone

from backlog.models.base import Row

# A poll whose calls are getting through.
HEALTHY = {"problem": "", "failing_since": None, "failed_reads": 0, "not_found_reads": 0}


class Poll(Row):
    """The poller's notes on one session: what to ask next, and how the asking has gone."""

    session = models.OneToOneField(
        "AgentSession", models.CASCADE, primary_key=True, related_name="poll"
    )
    read_due_at = models.DateTimeField(null=True, db_index=True)
    seen_at = models.DateTimeField(null=True)
    viewed_at = models.DateTimeField(null=True)
    # The installation's, at the last change that only this session's page shows.
    revision = models.BigIntegerField(default=0)
    activities_due = models.BooleanField(default=False, db_index=True)
    activities_read_at = models.DateTimeField(null=True)
    activity_cursor = models.TextField(blank=True)
    # Why the last read of the log failed, if it did.
    log_problem = models.TextField(blank=True)
    branch_searched_at = models.DateTimeField(null=True)

    problem = models.TextField(blank=True)
    failing_since = models.DateTimeField(null=True)
    failed_reads = models.PositiveIntegerField(default=0)
    not_found_reads = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"Poll of session {self.pk}"


class SeenTask(models.Model):
    """A task at an agent that was read in search of a lost create, so that it is read only once."""

    agent = models.CharField(max_length=32)
    remote_id = models.TextField()
    # Those in its prompt, with spaces between. Blank if no board sent it.
    markers = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "remote_id"], name="one_row_per_seen_task")
        ]

    def __str__(self) -> str:
        return f"{self.remote_id} at {self.agent}"
