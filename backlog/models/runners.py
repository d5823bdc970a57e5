from django.db import models
from django.db.models import F
from django.db.models.functions import Lower
from django.utils import timezone

from backlog.models.accounts import AgentAccount
from backlog.models.base import Row
from backlog.models.people import User
from backlog.models.repositories import SHARED, EgressConsent, Repository
from backlog.runner.messages import ENDINGS, Check, Stage

# Among the hosts of a consent: the agent may run with no sandbox, and so reach anything.
ANY_HOST = "*"
# A job's stage until a runner claims it. The other stages are the runner's own.
OFFERED = "offered"


class RunnerQuerySet(models.QuerySet["Runner"]):
    def ring(self) -> None:
        """Have them check in now."""
        self.update(bell=F("bell") + 1)


class Runner(models.Model):
    """A machine of the team's that works for this board. Only the hash of its token is kept."""

    NAME_LIMIT = 60

    name = models.CharField(max_length=NAME_LIMIT)
    # A personal runner takes only this person's tasks.
    owner = models.ForeignKey(User, models.CASCADE, null=True, related_name="runners")
    token_hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    bell = models.BigIntegerField(default=0)

    # What it said when it last checked in.
    seen_at = models.DateTimeField(null=True)
    online = models.BooleanField(default=False)
    instance = models.UUIDField(null=True)
    version = models.TextField(blank=True)
    sandboxed = models.BooleanField(default=True)
    slots = models.PositiveIntegerField(default=0)
    slots_used = models.PositiveIntegerField(default=0)
    # By agent: {version, hosts, models, missing_key}.
    offers = models.JSONField(default=dict)
    problem = models.TextField(blank=True)

    objects = RunnerQuerySet.as_manager()

    class Meta:
        ordering = [Lower("name")]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_runner_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def whose(self) -> str:
        return self.owner.username if self.owner else SHARED

    def serves(self, agent: str, user_id: int | None) -> bool:
        return agent in self.offers and self.owner_id in (None, user_id)

    def reach(self, agent: str) -> set[str]:
        """The hosts that a consent has to name before this runner gets the agent's work."""
        return {*self.offers[agent]["hosts"], *([] if self.sandboxed else [ANY_HOST])}

    def is_within(self, consent: EgressConsent | None) -> bool:
        return consent is not None and self.reach(consent.agent) <= consent.hosts_for(self.whose)


class JobQuerySet(models.QuerySet["Job"]):
    def offered(self) -> "JobQuerySet":
        return self.filter(stage=OFFERED)

    def claimed(self) -> "JobQuerySet":
        return self.filter(stage__in=[stage for stage in Stage if stage not in ENDINGS])

    def brief(self) -> "JobQuerySet":
        return self.defer("prompt", "log", "diff")


class Job(Row):
    """A task for the runners. It is to its session what a vendor's own record would be."""

    # Its session's marker, so that a task that is sent twice is one job.
    id = models.UUIDField(primary_key=True)
    account = models.ForeignKey(AgentAccount, models.PROTECT, related_name="jobs")
    repository = models.ForeignKey(Repository, models.PROTECT, related_name="jobs")
    # Who asked for the latest work, which decides whose personal runner may do it.
    sender = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    title = models.TextField()
    prompt = models.TextField()
    base_branch = models.TextField(blank=True)
    branch = models.TextField()
    model = models.TextField(blank=True)
    require_plan_approval = models.BooleanField(default=False)
    open_pull_request = models.BooleanField(default=True)

    # The latest claim. A follow-up offers the job again, and its claim outranks the one before.
    stage = models.CharField(max_length=16, default=OFFERED, db_index=True)
    runner = models.ForeignKey(Runner, models.SET_NULL, null=True, related_name="jobs")
    claim = models.PositiveIntegerField(default=0)
    reported = models.PositiveIntegerField(default=0)
    follow_up = models.TextField(blank=True)
    # A list of {approves, text, answers}, numbered from 1.
    instructions = models.JSONField(default=list)

    # What its runners have reported. `log` holds only what the session has yet to copy.
    log = models.JSONField(default=list)
    logged = models.PositiveIntegerField(default=0)
    todo = models.JSONField(default=list)
    diff = models.TextField(blank=True)
    base_commit = models.TextField(blank=True)
    model_used = models.TextField(blank=True)
    # By claim: {tokens, cost_usd}, each where the agent reports it.
    spent = models.JSONField(default=dict)
    pushed = models.BooleanField(default=False)
    # What the agent said of each claim that changed the code, and of the latest whatever it did.
    summary = models.TextField(blank=True)
    last_words = models.TextField(blank=True)
    check_result = models.CharField(max_length=16, default=Check.NOT_RUN.value)
    failure = models.TextField(blank=True)
    blame = models.CharField(max_length=16, blank=True)

    # A pull request is owed from `pull_owed_at` until it is opened, revised or given up on.
    pull_owed_at = models.DateTimeField(null=True)
    pull_due_at = models.DateTimeField(null=True, db_index=True)
    pull_url = models.TextField(blank=True)
    pull_problem = models.TextField(blank=True)

    objects = JobQuerySet.as_manager()

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def has_ended(self) -> bool:
        return self.stage in ENDINGS

    @property
    def is_claimed(self) -> bool:
        return not self.has_ended and self.stage != OFFERED

    @property
    def tokens(self) -> int | None:
        known = [each["tokens"] for each in self.spent.values() if "tokens" in each]
        return sum(known) if known else None

    @property
    def cost_usd(self) -> float | None:
        known = [each["cost_usd"] for each in self.spent.values() if "cost_usd" in each]
        return round(sum(known), 6) if known else None
