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
    # Until then, what is left of the rate limit is not spent on following pull requests.
    reserved_until = models.DateTimeField(null=True)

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

    @property
    def is_on_reserve(self) -> bool:
        return self.reserved_until is not None and self.reserved_until > timezone.now()


class KeptAnswer(models.Model):
    """One of GitHub's answers with its ETag. Losing it costs only a request's worth of quota."""

    # A digest of the API's address, the token and the path.
    key = models.CharField(max_length=64, primary_key=True)
    size = models.PositiveIntegerField()
    used_at = models.DateTimeField(default=timezone.now)
    content = models.BinaryField()

    def __str__(self) -> str:
        return self.key


class PullWatch(models.Model):
    """What we last saw of a repository, for as long as it has pull requests to follow."""

    repository = models.OneToOneField(
        Repository, models.CASCADE, primary_key=True, related_name="pull_watch"
    )
    due_at = models.DateTimeField(default=timezone.now)
    # By GitHub's clock: the last change to a pull request, and the last push to any branch.
    newest = models.DateTimeField(null=True)
    pushed_at = models.DateTimeField(null=True)
    # The latest commit of each branch that an open pull request would be merged into.
    tips = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"Pull requests of {self.repository}"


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
    # How the repository's list last showed it, and when we last found anything new.
    stamp = models.CharField(max_length=32, blank=True)
    changed_at = models.DateTimeField(default=timezone.now)
    # At the last read, GitHub had yet to work out whether it conflicts.
    computing = models.BooleanField(default=False)
    # Its problem is its own, and not one that stops every call.
    unreadable = models.BooleanField(default=False)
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
