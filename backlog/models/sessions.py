import uuid
from collections.abc import Iterable
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.db import models, transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from backlog import states
from backlog.agents.protocol import Profile
from backlog.agents.registry import BY_HAND, PROFILES, RUNNER_PROFILES
from backlog.models.accounts import AgentAccount
from backlog.models.base import Row
from backlog.models.inbox import Dismissal
from backlog.models.items import BacklogItem
from backlog.models.moved import MovedLookups, with_moved_fields
from backlog.models.people import User
from backlog.models.polls import Poll
from backlog.models.pull_requests import PullRequest
from backlog.models.repositories import Repository
from backlog.states import Phase
from backlog.text.names import pull_address

QUOTA_WINDOW = timedelta(hours=24)
# A session that is neither steered nor given up on.
AT_REST = {"steered_at": None, "watch_until": None, "still_alive": False}


def _in(phases: tuple[Phase, ...]) -> Q:
    return Q(phase__in=[phase.value for phase in phases])


class Origin(models.TextChoices):
    HERE = "here"
    ELSEWHERE = "elsewhere"


# Started elsewhere, and using nothing of the account: a chat, until a branch shows it to be a task.
CHATS = Q(
    origin=Origin.ELSEWHERE,
    account__in=[name for name, profile in PROFILES.items() if profile.lists_chats],
    head_branch="",
)
# Started elsewhere and over, though it ended with a question.
LEFT_ASKING = Q(
    origin=Origin.ELSEWHERE,
    account__in=[name for name, profile in PROFILES.items() if profile.asks_by_ending],
    phase=Phase.NEEDS_REPLY,
)


class SessionQuerySet(MovedLookups["AgentSession"]):
    def bulk_create(self, objs: Iterable["AgentSession"], *more: Any, **options: Any) -> list[Any]:
        polls = [getattr(session, "poll", None) or Poll(session=session) for session in objs]
        sessions = super().bulk_create([poll.session for poll in polls], *more, **options)
        Poll.objects.bulk_create(polls)
        return sessions

    def open(self) -> "SessionQuerySet":
        return self.filter(phase__in=states.OPEN, history=False)

    def waiting(self) -> "SessionQuerySet":
        return self.filter(phase=Phase.WAITING, history=False)

    def in_doubt(self) -> "SessionQuerySet":
        """Waiting, after a refusal of a kind that sometimes starts the task anyway."""
        return self.waiting().filter(attempted_at__isnull=False)

    def holding_a_slot(self) -> "SessionQuerySet":
        holding = self.filter(phase__in=states.HOLDS_SLOT, history=False, archived=False)
        # Anyone's word that someone else's task is of no concern frees its slot.
        dismissals = Dismissal.objects.standing().filter(session=OuterRef("pk"))
        set_aside = Q(Q(dismissed=True) | Q(Exists(dismissals)), origin=Origin.ELSEWHERE)
        return holding.exclude(set_aside).exclude(CHATS | LEFT_ASKING)

    def using_quota(self) -> "SessionQuerySet":
        return self.filter(counted_at__gt=timezone.now() - QUOTA_WINDOW).exclude(CHATS)

    def unsent(self) -> "SessionQuerySet":
        """Dispatched, with no request made yet that may have reached the agent."""
        return self.filter(phase=Phase.SENDING, attempted_at=None, history=False)

    def unconfirmed(self) -> "SessionQuerySet":
        """Sent, and never answered for certain. The task may exist, so it is searched for."""
        return (self.open() | self.given_up()).filter(remote_id="", attempted_at__isnull=False)

    def given_up(self) -> "SessionQuerySet":
        """Ended here, though the agent may yet have something to show for them."""
        return self.filter(watch_until__gt=timezone.now())

    def polls(self) -> models.QuerySet[Poll]:
        return Poll.objects.filter(session__in=self.values("pk"))


@with_moved_fields
class AgentSession(Row):
    """One attempt at an item by one agent."""

    account = models.ForeignKey(AgentAccount, models.PROTECT, related_name="sessions")
    item = models.ForeignKey(BacklogItem, models.PROTECT, null=True, related_name="sessions")
    origin = models.CharField(max_length=16, choices=Origin, default=Origin.HERE)
    created_at = models.DateTimeField(default=timezone.now)
    # Only a record, whatever its phase: never sent, polled, counted or announced.
    history = models.BooleanField(default=False)

    # What was sent, exactly, and by whom.
    repository = models.ForeignKey(Repository, models.PROTECT, null=True, related_name="sessions")
    branch = models.TextField(blank=True)
    # Nobody chose the branch, so it follows the repository's default until it is sent.
    uses_default_branch = models.BooleanField(default=False)
    title = models.TextField(blank=True)
    prompt = models.TextField(blank=True)
    marker = models.UUIDField(default=uuid.uuid4, unique=True)
    require_plan_approval = models.BooleanField(default=False)
    open_pull_request = models.BooleanField(default=True)
    # The one that was asked for, or else the one that the agent says it used.
    model = models.TextField(blank=True)
    sender = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    sent_by = models.CharField(max_length=200, blank=True)
    # It carries on with an earlier session's pull request, and is no dispatch of its own.
    is_follow_up = models.BooleanField(default=False)
    # Committed just before the create call. From then on the task may exist at the agent.
    attempted_at = models.DateTimeField(null=True)
    # When it took a share of the daily cap; cleared if it provably never started.
    counted_at = models.DateTimeField(null=True, db_index=True)

    # Set if it came through the queue, to which it returns when the agent cannot take it yet.
    queued_at = models.DateTimeField(null=True)
    # What its sender wrote in place of the item's own text. Without it, the prompt follows edits.
    custom_prompt = models.TextField(blank=True)
    # When the agent first refused it.
    refused_at = models.DateTimeField(null=True)

    phase = models.CharField(max_length=16, choices=Phase)
    phase_since = models.DateTimeField(default=timezone.now)
    # Why it is in this phase, when that needs saying.
    note = models.TextField(blank=True)
    # It is out of everyone's inbox, until its phase next changes.
    dismissed = models.BooleanField(default=False)
    # Steered: from a message or approval until the agent reacts, since its state lags behind.
    steered_at = models.DateTimeField(null=True)
    steered_from = models.CharField(max_length=16, choices=Phase, blank=True)
    # Given up: it has ended here without the agent's word, and is looked at until this time.
    watch_until = models.DateTimeField(null=True, db_index=True)
    # Given up, yet at work and unable to reopen: a person has to decide.
    still_alive = models.BooleanField(default=False)

    # What the agent told us.
    remote_id = models.CharField(max_length=200, blank=True)
    remote_state = models.TextField(blank=True)
    remote_state_unknown = models.BooleanField(default=False)
    url = models.TextField(blank=True)
    archived = models.BooleanField(default=False)
    deleted = models.BooleanField(default=False)
    # The branch that it works on. Set from the start when it takes over a pull request.
    head_branch = models.TextField(blank=True)
    pull_request_url = models.TextField(blank=True)
    pull_request_title = models.TextField(blank=True)
    pull_request_description = models.TextField(blank=True)
    # What the forge says of it. The poller fills this in once there is a URL.
    pull_request = models.ForeignKey(
        PullRequest, models.SET_NULL, null=True, related_name="sessions"
    )
    # If it has several, the one above is whichever now decides its phase, and these are the rest.
    other_pull_requests = models.ManyToManyField(PullRequest, related_name="other_sessions")
    # Null where the agent does not say.
    tokens = models.PositiveBigIntegerField(null=True)
    cost_usd = models.FloatField(null=True)
    # A list of {title, status}.
    todo = models.JSONField(default=list)
    last_activity_at = models.DateTimeField(null=True)

    # Runtime is `worked` plus the time since `working_since`, which is null while a person is due.
    worked = models.DurationField(default=timedelta)
    working_since = models.DateTimeField(null=True)

    objects = SessionQuerySet.as_manager()

    class Meta:
        indexes = [
            # With only the account to go by, SQLite would read the agent's whole queue.
            models.Index(fields=["phase", "account", "attempted_at"], name="sessions_by_phase"),
            models.Index(fields=["account", "counted_at"], name="sessions_by_quota"),
            models.Index(fields=["account", "watch_until"], name="sessions_by_watch"),
            models.Index(fields=["account", "remote_id"], name="sessions_by_remote_id"),
            models.Index(
                fields=["pull_request"],
                condition=Q(pull_request=None) & ~Q(pull_request_url=""),
                name="sessions_to_link",
            ),
            models.Index(fields=["created_at", "id"], name="sessions_by_age"),
            models.Index(fields=["still_alive"], condition=Q(still_alive=True), name="still_alive"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["item"],
                condition=Q(phase__in=[phase.value for phase in states.OPEN], history=False),
                name="one_open_session_per_item",
            ),
            models.UniqueConstraint(
                fields=["account", "remote_id"],
                condition=~Q(remote_id=""),
                name="one_session_per_remote_id",
            ),
            models.CheckConstraint(
                condition=Q(remote_id="") | ~_in(states.NOT_ACCEPTED) | Q(history=True),
                name="unsent_or_unconfirmed_has_no_remote_id",
            ),
            models.CheckConstraint(
                condition=Q(steered_at=None) | (_in(states.WORKING) & ~Q(steered_from="")),
                name="steered_is_working",
            ),
            models.CheckConstraint(
                condition=Q(watch_until=None, still_alive=False) | _in(states.CUT_SHORT),
                name="given_up_is_failed_or_stopped",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.profile.label} session {self.pk}"

    def save(self, *, update_fields: Iterable[str] | None = None, **options: Any) -> None:
        if update_fields is not None:
            self.update(**{name: getattr(self, name) for name in update_fields})
            return
        poll = self.poll if hasattr(self, "poll") else Poll(session=self)
        with transaction.atomic(savepoint=False):
            super().save(**options)
            poll.save()

    def unmoved(self) -> SessionQuerySet:
        """This row, provided that its phase has not changed since it was loaded."""
        return AgentSession.objects.filter(
            pk=self.pk, phase=self.phase, phase_since=self.phase_since
        )

    def undismiss(self) -> None:
        """There is news of it, so it is back in everyone's inbox."""
        self.update(dismissed=False)
        self.dismissals.all().delete()

    def siblings(self) -> SessionQuerySet:
        """The other sessions that have worked on its pull request."""
        if not self.pull_request_url:
            return AgentSession.objects.none()
        sharing = AgentSession.objects.filter(pull_request_url=self.pull_request_url)
        return sharing.exclude(pk=self.pk)

    @property
    def agent(self) -> str:
        return self.account_id

    @property
    def profile(self) -> Profile:
        known = PROFILES.get(self.agent) or RUNNER_PROFILES.get(self.agent)
        # Only what an admin has had to describe costs a query.
        return known if known and known.recipient else self.account.profile

    @property
    def is_open(self) -> bool:
        return self.phase in states.OPEN and not self.history

    @property
    def is_waiting(self) -> bool:
        return self.is_open and self.phase == Phase.WAITING

    @property
    def waits_on_person(self) -> bool:
        return self.is_open and self.phase in states.WAITS_ON_PERSON

    @property
    def is_steered(self) -> bool:
        return self.steered_at is not None

    @property
    def is_given_up(self) -> bool:
        """Unlike `given_up()`, even after we have stopped looking: a runner can report unasked."""
        return self.watch_until is not None

    @property
    def may_have_started(self) -> bool:
        return bool(self.remote_id or self.attempted_at)

    @property
    def was_refused(self) -> bool:
        """It failed to start, as far as we know, and not merely for lack of an answer."""
        never_accepted = self.phase == Phase.FAILED and not self.remote_id
        return never_accepted and (self.refused_at is not None or not self.is_given_up)

    @property
    def can_be_dismissed(self) -> bool:
        """Out of the inbox, one of ours that waits on a person would hold its item unseen."""
        return not (self.origin == Origin.HERE and self.waits_on_person)

    @property
    def exists_at_agent(self) -> bool:
        return bool(self.remote_id) and not self.deleted

    @property
    def needs_reconnect(self) -> bool:
        return self.is_open and self.account.rejected_at is not None

    @property
    def badge(self) -> str:
        label = states.RECONNECT_REQUIRED if self.needs_reconnect else Phase(self.phase).label
        return f"{self.profile.label}: {label}"

    @property
    def destination(self) -> str:
        branch = f"branch {self.branch}" if self.branch else "its default branch"
        return f"{self.profile.label} on {self.repository}, {branch}"

    @property
    def pull_request_number(self) -> int | None:
        address = pull_address(self.pull_request_url)
        return address.number if address else None

    @property
    def pull_requests(self) -> list[PullRequest]:
        if self.pull_request is None:
            return []
        return sorted([self.pull_request, *self.other_pull_requests.all()], key=attrgetter("pk"))

    @property
    def owner_id(self) -> int | None:
        return (self.item and self.item.assignee_id) or self.sender_id

    @property
    def is_attached(self) -> bool:
        """No agent worked on it: it only follows a pull request that someone attached."""
        return self.agent == BY_HAND.name

    @property
    def is_merged_elsewhere(self) -> bool:
        if self.phase != Phase.MERGED or self.pull_request is None:
            return False
        return self.pull_request.misses(self.branch)

    @property
    def awaits_checks(self) -> bool:
        """It has delivered, and how its pull request stands is yet to be seen."""
        pull = self.pull_request
        if self.phase != Phase.NEEDS_REVIEW or self.history or (pull and pull.problem):
            return False
        return not (pull and pull.seen_at and pull.seen_at >= self.phase_since) or pull.is_settling

    @property
    def compare_url(self) -> str:
        """Where a person can open the pull request for a branch that has none."""
        if self.pull_request_url or not self.head_branch or self.phase != Phase.DONE:
            return ""
        branches = quote(f"{self.branch}...{self.head_branch}".removeprefix("..."))
        return f"{settings.FORGE_URL}/{self.repository}/compare/{branches}?expand=1"

    @property
    def started_at(self) -> datetime:
        return self.attempted_at or self.created_at

    @property
    def quiet_since(self) -> datetime:
        return max(self.phase_since, self.last_activity_at or self.phase_since)

    @property
    def runtime(self) -> timedelta:
        now = timezone.now()
        return self.worked + (now - (self.working_since or now))
