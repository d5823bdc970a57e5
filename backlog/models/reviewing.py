"""What is done about a pull request from the board: comments, fixes and merges."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from backlog.models.base import Row
from backlog.models.people import User
from backlog.models.pull_requests import PullRequest


class LineComment(models.Model):
    """Its author's own, until they send it to the agent. It never goes to the forge."""

    pull_request = models.ForeignKey(PullRequest, models.CASCADE, related_name="line_comments")
    author = models.ForeignKey(User, models.CASCADE, related_name="+")
    commit = models.CharField(max_length=64)
    path = models.TextField()
    line = models.PositiveIntegerField()
    # The line is one that was removed, so its number is the base's.
    on_removed = models.BooleanField(default=False)
    # The line as it was read, by which the agent finds it after a later commit.
    code = models.TextField(blank=True)
    text = models.TextField()

    class Meta:
        ordering = ["path", "line", "id"]

    def __str__(self) -> str:
        quoted = f"\n> {self.code.strip()}" if self.code.strip() else ""
        return f"{self.place}{quoted}\n{self.text}"

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}{' (removed)' * self.on_removed}"


class Fix(Row):
    """One request to put a pull request right. A round is committed before it is sent."""

    pull_request = models.ForeignKey(PullRequest, models.CASCADE, related_name="fixes")
    commit = models.CharField(max_length=64)
    # From 1. Null when a person asked.
    round = models.PositiveIntegerField(null=True)
    asked_by = models.CharField(max_length=200)
    # Such as "failing checks (tests) and conflicts".
    about = models.TextField(blank=True)
    # The ids of the forge's comments that went with it.
    comment_ids = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["pull_request", "commit"],
                condition=Q(round__isnull=False),
                name="one_round_per_commit",
            )
        ]

    def __str__(self) -> str:
        return f"{self.asked_by}: {self.about}"


class Merge(Row):
    """The intent to merge one commit. It is committed before the call is made."""

    class When(models.TextChoices):
        # Provided that it has not turned red since its sender looked.
        NOW = "now"
        EVEN_IF_RED = "even_if_red"
        GREEN = "green"
        # The repository's policy, and nobody's own act.
        APPROVED = "approved"

    class State(models.TextChoices):
        OWED = "owed"
        MERGED = "merged"
        DROPPED = "dropped"

    pull_request = models.ForeignKey(PullRequest, models.CASCADE, related_name="merges")
    commit = models.CharField(max_length=64)
    base_branch = models.TextField()
    method = models.CharField(max_length=16)
    when = models.CharField(max_length=16, choices=When)
    sender = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    asked_by = models.CharField(max_length=200)
    state = models.CharField(max_length=16, choices=State, default=State.OWED)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now)
    # Committed just before the call. From then on it may have been merged.
    attempted_at = models.DateTimeField(null=True)
    failing_since = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    # Why the last try failed, or why it was dropped.
    problem = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["pull_request"], condition=Q(state="owed"), name="one_merge_owed_per_pull"
            )
        ]

    def __str__(self) -> str:
        return f"{self.pull_request.name} at {self.commit[:7]} into {self.base_branch}"

    @property
    def is_owed(self) -> bool:
        return self.state == self.State.OWED

    @property
    def is_unattended(self) -> bool:
        return self.when in (self.When.GREEN, self.When.APPROVED)
