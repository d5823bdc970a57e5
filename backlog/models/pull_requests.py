from django.db import models
from django.utils import timezone

from backlog.forge.types import Checks, PullState, Review
from backlog.models.repositories import Repository


class GitHubAccount(models.Model):
    """The one row that holds the condition of our GitHub token."""

    ID = 1

    connected_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)
    problem_at = models.DateTimeField(null=True)
    backoff_until = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return "GitHub"

    @classmethod
    def load(cls) -> "GitHubAccount":
        return cls.objects.get_or_create(pk=cls.ID)[0]

    @classmethod
    def note(cls, **fields: object) -> None:
        cls.objects.update_or_create(pk=cls.ID, defaults=fields)

    @property
    def is_backing_off(self) -> bool:
        return self.backoff_until is not None and self.backoff_until > timezone.now()


class PullRequest(models.Model):
    """A pull request as GitHub last described it. Sessions that worked on it share the row."""

    repository = models.ForeignKey(Repository, models.PROTECT, related_name="pull_requests")
    number = models.PositiveIntegerField()
    url = models.TextField()

    # Blank until GitHub has been read.
    state = models.CharField(max_length=16, blank=True)
    draft = models.BooleanField(default=False)
    base_branch = models.TextField(blank=True)
    conflicts = models.BooleanField(default=False)
    changed_files = models.PositiveIntegerField(default=0)
    additions = models.PositiveIntegerField(default=0)
    deletions = models.PositiveIntegerField(default=0)
    checks = models.CharField(max_length=16, default=Checks.NONE.value)
    failing_checks = models.JSONField(default=list)
    review = models.CharField(max_length=32, default=Review.NONE.value)
    review_comments = models.JSONField(default=list)
    closing_comment = models.TextField(blank=True)
    opened_at = models.DateTimeField(default=timezone.now)
    merged_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)

    # The poller's bookkeeping. Nothing is due once it is merged, or has long been closed.
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    tried_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(null=True)
    # Why the last try failed, and since when.
    problem = models.TextField(blank=True)
    problem_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["repository", "number"], name="one_row_per_pull")
        ]

    def __str__(self) -> str:
        return f"Pull request #{self.number}"

    @property
    def is_open(self) -> bool:
        return self.state == PullState.OPEN

    @property
    def has_changes_requested(self) -> bool:
        return self.review == Review.CHANGES_REQUESTED

    @property
    def needs_fixing(self) -> bool:
        return self.is_open and (
            self.conflicts or self.checks == Checks.FAILING or self.has_changes_requested
        )

    @property
    def closing_note(self) -> str:
        said = f" The closing comment: {self.closing_comment}" if self.closing_comment else ""
        return f"{self} was closed without a merge.{said}"
