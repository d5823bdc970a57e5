from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from backlog import limits

# In place of an owner's name: the runners that work for everyone.
SHARED = ""


class MergePolicy(models.TextChoices):
    MANUAL = "manual", "A person merges"
    APPROVED = "approved", "The board merges once it is approved and green"


class RepositoryQuerySet(models.QuerySet["Repository"]):
    def named(self, name: str) -> "RepositoryQuerySet":
        """GitHub's names are case-insensitive."""
        return self.alias(lowered=Lower("name")).filter(lowered=name.lower())

    def ensure(self, name: str) -> "Repository":
        return self.named(name).get_or_create(defaults={"name": name})[0]


class Repository(models.Model):
    name = models.CharField(max_length=limits.REPOSITORY)
    default_agent = models.CharField(max_length=32, blank=True)
    # For the default agent only. Blank for the agent's own choice.
    default_model = models.TextField(blank=True)
    # Run by a runner, in its sandbox: one before the agent starts, the other on what it has done.
    setup_command = models.TextField(blank=True)
    check_command = models.TextField(blank=True)
    # Added to the prompt of every dispatch.
    instructions = models.TextField(blank=True)
    # The queue starts nothing that could put more pull requests than this up for review.
    review_limit = models.PositiveIntegerField(null=True)
    # How often a red pull request goes back to its agent unasked. Null until an admin has chosen.
    fix_rounds = models.PositiveIntegerField(null=True)
    # Their comments are sent unread, as are those of people with write access.
    trusted_bots = models.JSONField(default=list)
    merge_policy = models.CharField(max_length=16, choices=MergePolicy, default=MergePolicy.MANUAL)
    # Open issues with this label become items, in that column.
    watch_label = models.CharField(max_length=limits.LABEL, blank=True)
    watch_as_ready = models.BooleanField(default=False)
    # Whether a linked issue gets a comment that says how its item stands.
    comments_on_issues = models.BooleanField(default=False)
    # Whether any check has ever been seen on one of its pull requests.
    has_checks = models.BooleanField(default=False)

    objects = RepositoryQuerySet.as_manager()

    class Meta:
        ordering = [Lower("name")]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_repository_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    @property
    def own_name(self) -> str:
        return self.name.partition("/")[2]

    def model_for(self, agent: str) -> str:
        return self.default_model if agent == self.default_agent else ""


class Source(models.Model):
    """A repository that an agent can reach, as it last told us."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="sources")
    agent = models.CharField(max_length=32)
    default_branch = models.TextField(blank=True)
    branches = models.JSONField(default=list)
    is_private = models.BooleanField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["repository", "agent"], name="one_source_per_agent")
        ]

    def __str__(self) -> str:
        return f"{self.repository} at {self.agent}"


class EgressConsent(models.Model):
    """A person's word that a repository may go to an agent. Revoking deletes it; Events remain."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="consents")
    agent = models.CharField(max_length=32)
    # For an agent on runners: all that the person was told it could reach, on any runner.
    hosts = models.JSONField(default=list)
    # By owner's name: what was agreed for that person's personal runners, and for no others.
    personal_hosts = models.JSONField(default=dict)
    granted_by = models.CharField(max_length=200)
    granted_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["repository", "agent"], name="one_consent_per_agent")
        ]

    def __str__(self) -> str:
        return f"{self.repository} to {self.agent}"

    @property
    def reach(self) -> dict[str, list[str]]:
        """Hosts, by whose runners they were agreed for."""
        return {**({SHARED: self.hosts} if self.hosts else {}), **self.personal_hosts}

    def hosts_for(self, whose: str) -> set[str]:
        return {*self.hosts, *self.personal_hosts.get(whose, [])}
