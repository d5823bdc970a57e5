from django.db import models
from django.utils import timezone
from pydantic import TypeAdapter

from backlog.forge import SERVICE, gitea
from backlog.forge.types import Check, Checks, Comment, PullState, Review
from backlog.models.base import Row
from backlog.models.repositories import Repository
from backlog.text.names import pull_address

CHECK_RUNS, COMMENTS = TypeAdapter(list[Check]), TypeAdapter(list[Comment])


class GitHubAccount(models.Model):
    """The one row that holds the condition of our token, whichever the forge."""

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


class PullQuerySet(models.QuerySet["PullRequest"]):
    def ensure(self, url: str) -> "PullRequest":
        address = pull_address(url)
        assert address, "Only the URL of a pull request is ever stored."
        return self.update_or_create(
            forge=(gitea.SERVICE if address.is_gitea else SERVICE).name,
            repository=Repository.objects.ensure(address.repo),
            number=address.number,
            defaults={"url": url, "due_at": timezone.now()},
        )[0]

    def at(self, url: str) -> "PullQuerySet":
        return self.filter(url__iexact=url)


class PullRequest(Row):
    """A pull request as its forge last described it. Sessions that worked on it share the row."""

    class Told(models.TextChoices):
        READY = "ready"
        RED = "red"

    forge = models.CharField(max_length=16, default=SERVICE.name)
    repository = models.ForeignKey(Repository, models.PROTECT, related_name="pull_requests")
    number = models.PositiveIntegerField()
    url = models.TextField()

    # Who attached it to an item, if no agent named it.
    attached_by = models.CharField(max_length=200, blank=True)

    # Blank until the forge has been read.
    state = models.CharField(max_length=16, blank=True)
    draft = models.BooleanField(default=False)
    title = models.TextField(blank=True)
    base_branch = models.TextField(blank=True)
    head_branch = models.TextField(blank=True)
    head_sha = models.CharField(max_length=64, blank=True)
    conflicts = models.BooleanField(default=False)
    changed_files = models.PositiveIntegerField(default=0)
    additions = models.PositiveIntegerField(default=0)
    deletions = models.PositiveIntegerField(default=0)
    checks = models.CharField(max_length=16, default=Checks.NONE.value)
    failing_checks = models.JSONField(default=list)
    check_runs = models.JSONField(default=list)
    checks_hidden = models.BooleanField(default=False)
    # A read before this that finds no checks may only be early.
    checks_awaited_until = models.DateTimeField(null=True)
    review = models.CharField(max_length=32, default=Review.NONE.value)
    # Each standing request for changes went to the agent, and there has been a commit since.
    changes_made = models.BooleanField(default=False)
    # Whose approval is of the latest commit.
    approved_by = models.JSONField(default=list)
    # Those that are unresolved, whole and as text.
    comments = models.JSONField(default=list)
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
    # At the last read, the forge had yet to work out whether it conflicts.
    computing = models.BooleanField(default=False)
    # Its problem is its own, and not one that stops every call.
    unreadable = models.BooleanField(default=False)
    # Why the last try failed, and since when.
    problem = models.TextField(blank=True)
    problem_at = models.DateTimeField(null=True)

    # When next to decide whether to merge it, have it fixed or tell people.
    tend_at = models.DateTimeField(null=True, db_index=True)
    # Since when it has been up for review with nobody told. Until then it is in no inbox.
    news_owed_at = models.DateTimeField(null=True)
    told = models.CharField(max_length=16, choices=Told, blank=True)
    # Why there will be no more fix rounds, and why it is not getting one now.
    rounds_ended = models.TextField(blank=True)
    no_round_because = models.TextField(blank=True)
    # The agent whose next free slot its round is waiting for.
    awaits_slot_at = models.CharField(max_length=32, blank=True, db_index=True)

    objects = PullQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["repository", "number", "forge"], name="one_row_per_forges_pull"
            )
        ]

    def __str__(self) -> str:
        return f"Pull request #{self.number}"

    def get_absolute_url(self) -> str:
        return f"/pulls/{self.pk}/"

    def misses(self, branch: str) -> bool:
        """Whether it is known to go into another."""
        return bool(branch and self.base_branch) and branch != self.base_branch

    @property
    def name(self) -> str:
        return f"{self.repository}#{self.number}"

    @property
    def runs(self) -> list[Check]:
        return CHECK_RUNS.validate_python(self.check_runs)

    @property
    def unresolved(self) -> list[Comment]:
        return COMMENTS.validate_python(self.comments)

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
    def is_empty(self) -> bool:
        return bool(self.head_sha) and not self.changed_files

    @property
    def awaits_changes(self) -> bool:
        return self.has_changes_requested and not self.changes_made

    @property
    def is_red(self) -> bool:
        return self.is_open and (
            self.conflicts or self.checks == Checks.FAILING or self.awaits_changes
        )

    @property
    def is_settling(self) -> bool:
        """The forge has more to say about its latest commit."""
        if any(run["verdict"] == Checks.PENDING for run in self.check_runs):
            return True
        # Gitea never works out a draft's conflicts, and GitHub runs no checks on a conflict.
        if self.computing and not self.draft:
            return True
        return self.may_yet_get_checks and not self.conflicts

    @property
    def may_yet_get_checks(self) -> bool:
        until, seen_at = self.checks_awaited_until, self.seen_at
        return bool(until and seen_at and seen_at < until) and not self.check_runs

    @property
    def is_green(self) -> bool:
        """Nothing that we can see, or that is hidden from us, stands in the way of a merge."""
        in_the_way = self.needs_fixing or self.is_settling or self.is_empty or self.problem
        return self.is_open and self.checks in (Checks.PASSING, Checks.NONE) and not in_the_way

    @property
    def closing_note(self) -> str:
        how = "was empty, and was closed" if self.is_empty else "was closed without a merge"
        said = f" The reason given: {self.closing_comment}" if self.closing_comment else ""
        return f"{self} {how}.{said}"
