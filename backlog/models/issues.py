from hashlib import sha256

from django.db import models
from django.utils import timezone

from backlog.models.base import Row
from backlog.models.items import BacklogItem
from backlog.models.repositories import Repository


class LinkedIssue(Row):
    """An item's issue as it was last read, by which an edit there is told from an edit here."""

    item = models.OneToOneField(BacklogItem, models.CASCADE, primary_key=True, related_name="issue")
    forge = models.CharField(max_length=16)
    repository = models.ForeignKey(Repository, models.PROTECT, related_name="issues")
    number = models.PositiveIntegerField()

    title = models.TextField()
    description = models.TextField(blank=True)
    is_closed = models.BooleanField(default=False)
    # Its author has write access.
    is_trusted = models.BooleanField(default=False)
    # From people with write access, each as "NAME: TEXT".
    comments = models.JSONField(default=list)
    # It has changed where the item has been edited too, and a person has yet to choose.
    differs = models.BooleanField(default=False)
    # Its closing is what archived the item, so its reopening brings that back.
    archived_item = models.BooleanField(default=False)

    # Our one comment on it. One that someone has deleted is not made again.
    comment_id = models.PositiveBigIntegerField(null=True)
    comment_text = models.TextField(blank=True)
    comment_deleted = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"

    @property
    def digest(self) -> str:
        return sha256(f"{self.title}\n{self.description}".encode()).hexdigest()[:16]


class IssueWatch(Row):
    """Where we have got to in a repository's issues."""

    repository = models.OneToOneField(
        Repository, models.CASCADE, primary_key=True, related_name="issue_watch"
    )
    due_at = models.DateTimeField(default=timezone.now)
    # The forge and the label that `since` holds for.
    scope = models.TextField(blank=True)
    # By the forge's clock: the last change that was taken in.
    since = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Issues of {self.repository}"
