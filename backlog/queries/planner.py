"""Hands out what room there is to the front of the queue, and says why any one entry waits."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from enum import StrEnum, auto
from functools import cached_property
from operator import attrgetter

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from backlog import states
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    EgressConsent,
    PullRequest,
    QueueEntry,
    Repository,
)
from backlog.models.queue import Rank
from backlog.queries.offers import Offers
from backlog.queries.runners import Fleet
from backlog.queries.usage import Usage, usage_of
from backlog.states import Phase, Status

# How many of those in line for one agent are read. The rest are only known to be behind them.
FRONT = 100
FINDING_TIME = timedelta(minutes=10)

_BEFORE_ALL: Rank = (0, 0, 0)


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


Verdict = tuple[Reason, str] | tuple[Reason, str, datetime | None]


class Planner:
    """An entry is in line when only its agent's caps can keep it waiting.

    What holds up the others is asked of a whole agent, or left to the index, so they are not read.
    """

    def __init__(self, paused_by: str) -> None:
        self._paused_by = paused_by
        # The item that each agent is to start first.
        self.first: dict[str, int] = {}
        self._turns: dict[int, Verdict] = {}
        self._in_line: Counter[str] = Counter()
        self._usage: dict[str, Usage] = {}
        self._reviews = _Reviews()
        self._walk()

    def verdict(self, entry: QueueEntry) -> Verdict:
        """For one that no other item blocks."""
        account = entry.session.account
        return (
            self._held_by_people(account)
            or self._held_by_runners(account, entry.sender_id, entry.repository_id)
            or self._held_by_reviews(entry)
            or self._held_by_backoff(account)
            or self._turns.get(entry.pk)
            or self._held_by_caps(account)
        )

    def _walk(self) -> None:
        """All agents together, since they compete for a repository's reviews."""
        if self._paused_by:
            return
        wanted = AgentAccount.objects.filter(Exists(_unblocked().filter(account=OuterRef("pk"))))
        accounts = {
            account.pk: account
            for account in wanted
            if not (self._held_by_people(account) or self._held_by_backoff(account))
        }
        for entry in heapq.merge(*map(self._front, accounts.values()), key=attrgetter("rank")):
            if not self._reviews.holds(entry):
                self._turns[entry.pk] = self._turn(entry, accounts[entry.account_id])
                self._in_line[entry.account_id] += 1

    def _front(self, account: AgentAccount) -> Iterator[QueueEntry]:
        """It reads on only if the walk filled a repository, and so passed over some of these."""
        rest = line = self._served(account)
        while True:
            batch = list(rest.exclude(self._reviews.held)[:FRONT])
            for entry in batch:
                yield entry
                if self._in_line[account.pk] == FRONT:
                    return
            if len(batch) < FRONT:
                return
            rest = line.filter(batch[-1].behind)

    def _served(self, account: AgentAccount) -> QuerySet[QueueEntry]:
        """The agent's unblocked entries, less those that no runner would take."""
        entries = _unblocked().filter(account=account)
        if not account.profile.on_runners:
            return entries
        if not self._fleet.is_online(account.pk):
            return entries.none()
        if self._takes_all(account):
            return entries
        held = defaultdict(list)
        for sender, repository in entries.order_by().values_list("sender", "repository").distinct():
            if self._held_by_runners(account, sender, repository):
                held[sender].append(repository)
        for sender, repositories in held.items():
            entries = entries.exclude(sender=sender, repository__in=repositories)
        return entries

    def _takes_all(self, account: AgentAccount) -> bool:
        """As is usual, and quicker to ask than whose work is waiting, and for where."""
        given = [each for (_, agent), each in self._consents.items() if agent == account.pk]
        return any(
            runner.online
            and runner.serves(account.pk, None)
            and not runner.problem
            and all(map(runner.is_within, given))
            for runner in self._fleet.runners
        )

    def _turn(self, entry: QueueEntry, account: AgentAccount) -> Verdict:
        usage = self._usage_of(account)
        if self._in_line[account.pk] >= min(usage.daily_left, usage.slots_left):
            return self._held_by_caps(account)
        self._reviews.expect(entry)
        self.first.setdefault(account.pk, entry.pk)
        return Reason.NEXT, "About to start."

    def _held_by_people(self, account: AgentAccount) -> Verdict | None:
        if self._paused_by:
            return Reason.PAUSED, f"The queue was paused by {self._paused_by}."
        if account.profile.retired:
            return Reason.AGENT, f"This board no longer works with {account}. Cancel it."
        switched_off = f"{account} is switched off. An admin can turn it on in Settings."
        obstacle = self._obstacles.get(account.pk, switched_off)
        return (Reason.AGENT, obstacle) if obstacle else None

    def _held_by_runners(
        self, account: AgentAccount, sender_id: int | None, repository_id: int | None
    ) -> Verdict | None:
        if not account.profile.on_runners:
            return None
        consent = self._consents.get((repository_id, account.pk))
        obstacle = self._fleet.obstacle(account.profile, sender_id, consent)
        return (Reason.AGENT, obstacle) if obstacle else None

    def _held_by_reviews(self, entry: QueueEntry) -> Verdict | None:
        repository = entry.session.repository
        if not (repository and self._reviews.holds(entry)):
            return None
        return Reason.REVIEW, (
            f"{repository} is at its limit of {repository.review_limit} awaiting review, "
            "counting work under way."
        )

    def _held_by_backoff(self, account: AgentAccount) -> Verdict | None:
        if account.queue_resumes_at and account.queue_resumes_at > timezone.now():
            return Reason.BACKOFF, f"Backing off. {account.queue_problem}", account.queue_resumes_at
        if account.is_backing_off:
            return Reason.BACKOFF, f"{account} asked us to slow down.", account.backoff_until
        if account.pk in self._in_doubt:
            return Reason.BACKOFF, f"Making sure that {account} did not start a task it refused."
        return None

    def _held_by_caps(self, account: AgentAccount) -> Verdict:
        """For one that comes after all that the walk has put in line."""
        usage, ahead = self._usage_of(account), self._in_line[account.pk]
        is_exact = ahead < FRONT
        behind = f", with {ahead}{'' if is_exact else ' or more'} ahead of it" if ahead else ""
        if ahead >= usage.daily_left:
            text = f"Waiting for {account}'s daily cap of {usage.daily}{behind}."
            return Reason.DAILY, text, usage.room_at(ahead) if is_exact else None
        return Reason.SLOTS, f"Waiting for a {account} slot ({usage.slots} at once){behind}."

    def _usage_of(self, account: AgentAccount) -> Usage:
        if account.pk not in self._usage:
            # Work that is under way comes before new work, so fix rounds have the next slots.
            usage, rounds = usage_of(account), PullRequest.objects.filter(awaits_slot_at=account.pk)
            self._usage[account.pk] = replace(usage, slots_used=usage.slots_used + rounds.count())
        return self._usage[account.pk]

    @cached_property
    def _obstacles(self) -> dict[str, str]:
        return Offers.load().enabled

    @cached_property
    def _in_doubt(self) -> set[str]:
        doubtful = AgentSession.objects.in_doubt().filter(account=OuterRef("pk"))
        return set(AgentAccount.objects.filter(Exists(doubtful)).values_list("pk", flat=True))

    @cached_property
    def _fleet(self) -> Fleet:
        return Fleet.load()

    @cached_property
    def _consents(self) -> dict[tuple[int | None, str], EgressConsent]:
        return {(each.repository_id, each.agent): each for each in EgressConsent.objects.all()}


def _unblocked() -> QuerySet[QueueEntry]:
    return QueueEntry.objects.filter(blocked=False)


class _Reviews:
    """What is left of each repository's review limit, as the walk goes down the queue."""

    def holds(self, entry: QueueEntry) -> bool:
        full_from = self._full_from.get(entry.repository_id)
        return entry.open_pull_request and full_from is not None and entry.rank > full_from

    @property
    def held(self) -> Q:
        """The same, for entries that the walk has yet to reach."""
        return Q(open_pull_request=True, repository__in=list(self._full_from))

    def expect(self, entry: QueueEntry) -> None:
        if entry.open_pull_request and entry.repository_id in self._room:
            self._room[entry.repository_id] -= 1
            if not self._room[entry.repository_id]:
                self._full_from[entry.repository_id] = entry.rank

    @cached_property
    def _room(self) -> dict[int | None, int]:
        limited = Repository.objects.filter(review_limit__gt=0).values_list("pk", "review_limit")
        due = reviews_due() if limited else Counter()
        return {pk: (limit or 0) - due[pk] for pk, limit in limited}

    @cached_property
    def _full_from(self) -> dict[int | None, Rank]:
        return {pk: _BEFORE_ALL for pk, room in self._room.items() if room <= 0}


def reviews_due() -> Counter[int | None]:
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
