"""The queue: what starts next, and why the rest waits. The sender and the pages share this."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto
from functools import cached_property

from django.db.models import Count, Q
from django.utils import timezone

from backlog import states
from backlog.models import AgentAccount, AgentSession, BacklogItem, EgressConsent, Installation
from backlog.queries.blockers import blocker_in, links, numbered
from backlog.queries.offers import Offers
from backlog.queries.runners import Fleet
from backlog.queries.usage import Usage, usage_of
from backlog.states import Phase, Status

FINDING_TIME = timedelta(minutes=10)

_ORDER = ("item__priority", "item__position", "item_id")
_LONG_TEXTS = (
    *("prompt", "custom_prompt", "repository__instructions"),
    *("item__description", "item__acceptance_criteria"),
)


class Reason(StrEnum):
    NEXT = auto()
    PAUSED = auto()
    BLOCKED = auto()
    # One of its blockers was archived, so only a person can let it go.
    STRANDED = auto()
    AGENT = auto()
    BACKOFF = auto()
    REVIEW = auto()
    DAILY = auto()
    SLOTS = auto()


@dataclass(frozen=True)
class Wait:
    session: AgentSession
    place: int
    blockers: list[int]
    reason: Reason
    text: str
    # The earliest that it can start, where that is known.
    starts_at: datetime | None = None


class Queue:
    """Read once for a page or a round. A longer queue takes no more queries."""

    @cached_property
    def waits(self) -> list[Wait]:
        """By priority, then board order."""
        if not AgentSession.objects.waiting().exists():  # As is usual, and far quicker to ask.
            return []
        waiting = AgentSession.objects.waiting().select_related("item", "repository", "account")
        sessions = list(waiting.defer(*_LONG_TEXTS).order_by(*_ORDER))
        return list(_Planner(self.paused_by).plan(sessions))

    @cached_property
    def by_item(self) -> dict[int | None, Wait]:
        return {wait.session.item_id: wait for wait in self.waits}

    @cached_property
    def backoffs(self) -> list[AgentAccount]:
        resting = AgentAccount.objects.filter(queue_resumes_at__gt=timezone.now())
        return list(resting.order_by("pk"))

    @property
    def paused_at(self) -> datetime | None:
        return self._installation.queue_paused_at

    @property
    def paused_by(self) -> str:
        return self._installation.queue_paused_by

    def next_for(self, agent: str) -> AgentSession | None:
        startable = (wait.session for wait in self.waits if wait.reason == Reason.NEXT)
        return next((session for session in startable if session.agent == agent), None)

    @cached_property
    def _installation(self) -> Installation:
        return Installation.load()


def load_queue() -> Queue:
    return Queue()


Verdict = tuple[Reason, str] | tuple[Reason, str, datetime | None]


class _Planner:
    """Walks the queue in order, handing out what room there is."""

    def __init__(self, paused_by: str) -> None:
        queued = Q(from_backlogitem__in=AgentSession.objects.waiting().values("item"))
        self._paused_by = paused_by
        self._blockers = links(queued, blocker_in(BacklogItem.objects.unfinished()))
        self._abandoned = links(queued, blocker_in(BacklogItem.objects.abandoned()))
        self._idle = links(queued, blocker_in(BacklogItem.objects.idle()))
        self._obstacles = Offers.load().enabled
        self._reviews = _reviews_due()
        self._usage: dict[str, Usage] = {}
        # For each agent, how many are in line for its caps alone.
        self._ahead: Counter[str] = Counter()
        self._in_doubt: set[str] = set()

    def plan(self, sessions: list[AgentSession]) -> Iterator[Wait]:
        self._in_doubt = {session.agent for session in sessions if session.attempted_at}
        for place, session in enumerate(sessions, start=1):
            verdict = (
                self._held_by_blockers(session)
                or self._held_by_people(session)
                or self._held_by_reviews(session)
                or self._held_by_backoff(session)
                or self._turn(session)
            )
            yield Wait(session, place, self._blockers[session.item_id or 0], *verdict)

    def _held_by_blockers(self, session: AgentSession) -> Verdict | None:
        if ids := self._abandoned[session.item_id or 0]:
            return (
                Reason.STRANDED,
                f"Blocked by archived {numbered(ids)} until someone releases it.",
            )
        if ids := self._blockers[session.item_id or 0]:
            return Reason.BLOCKED, _blocked_by(ids, idle=self._idle[session.item_id or 0])
        return None

    def _held_by_people(self, session: AgentSession) -> Verdict | None:
        if self._paused_by:
            return Reason.PAUSED, f"The queue was paused by {self._paused_by}."
        if session.account.profile.retired:
            return Reason.AGENT, f"This board no longer works with {session.account}. Cancel it."
        switched_off = f"{session.account} is switched off. An admin can turn it on in Settings."
        if obstacle := self._obstacles.get(session.agent, switched_off):
            return Reason.AGENT, obstacle
        if (profile := session.account.profile).on_runners:
            consent = self._consents.get((session.repository_id, session.agent))
            if obstacle := self._fleet.obstacle(profile, session.sender_id, consent):
                return Reason.AGENT, obstacle
        return None

    @cached_property
    def _fleet(self) -> Fleet:
        return Fleet.load()

    @cached_property
    def _consents(self) -> dict[tuple[int | None, str], EgressConsent]:
        return {(each.repository_id, each.agent): each for each in EgressConsent.objects.all()}

    def _held_by_reviews(self, session: AgentSession) -> Verdict | None:
        repository = session.repository
        if not (repository and repository.review_limit and session.open_pull_request):
            return None
        if self._reviews[repository.pk] < repository.review_limit:
            return None
        return Reason.REVIEW, (
            f"{repository} is at its limit of {repository.review_limit} awaiting review, "
            "counting work under way."
        )

    def _held_by_backoff(self, session: AgentSession) -> Verdict | None:
        account, now = session.account, timezone.now()
        if account.queue_resumes_at and account.queue_resumes_at > now:
            return Reason.BACKOFF, f"Backing off. {account.queue_problem}", account.queue_resumes_at
        if account.is_backing_off:
            return Reason.BACKOFF, f"{account} asked us to slow down.", account.backoff_until
        if session.agent in self._in_doubt:
            return Reason.BACKOFF, f"Making sure that {account} did not start a task it refused."
        return None

    def _turn(self, session: AgentSession) -> Verdict:
        account = session.account
        if account.pk not in self._usage:
            self._usage[account.pk] = usage_of(account)
        usage, ahead = self._usage[account.pk], self._ahead[account.pk]
        self._ahead[account.pk] += 1
        behind = f", with {ahead} ahead of it" if ahead else ""
        if ahead >= usage.daily_left:
            text = f"Waiting for {account}'s daily cap of {usage.daily}{behind}."
            return Reason.DAILY, text, usage.room_at(ahead)
        if ahead >= usage.slots_left:
            return Reason.SLOTS, f"Waiting for a {account} slot ({usage.slots} at once){behind}."
        self._reviews[session.repository_id] += session.open_pull_request
        return Reason.NEXT, "About to start."


def _blocked_by(ids: list[int], *, idle: list[int]) -> str:
    """Tell a chain that runs itself from one that needs a person."""
    text = f"Blocked by {numbered(ids)}"
    if idle == ids:
        return f"{text}, which {'is' if len(ids) == 1 else 'are'} not queued."
    return f"{text}. Not queued: {numbered(idle)}." if idle else f"{text}."


def _reviews_due() -> Counter[int | None]:
    """By repository: pull requests that await review, and those that running work will open."""
    # Some agents name only a branch when they finish, and its pull request has yet to be found.
    being_found = Q(
        ~Q(latest_session__head_branch=""),
        latest_session__phase=Phase.DONE,
        latest_session__open_pull_request=True,
        latest_session__phase_since__gt=timezone.now() - FINDING_TIME,
    )
    delivered = ~Q(latest_session__pull_request_url="") & ~Q(
        latest_session__phase__in=(Phase.MERGED, Phase.CLOSED)
    )
    named = Q(latest_session__phase=Phase.NEEDS_REVIEW)
    awaiting = Q(named | delivered | being_found, status=Status.REVIEW)
    coming = Q(
        status=Status.IN_PROGRESS,
        latest_session__phase__in=states.HOLDS_SLOT,
        latest_session__open_pull_request=True,
    )
    items = BacklogItem.objects.filter(awaiting | coming, latest_session__history=False)
    return Counter(dict(items.values_list("latest_session__repository").annotate(Count("pk"))))
