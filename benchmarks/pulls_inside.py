"""The stages of `pulls`. They run inside the board's own `dispatcher shell`."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import time_machine
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from backlog.management.base import migrate_if_needed
from backlog.models import AgentAccount, AgentSession, BacklogItem
from backlog.pulls import news
from backlog.pulls.follow import follow_all
from backlog.queries.pull_requests import followed
from backlog.states import Phase, Status

MINUTES = 13
LEAST_LEAP = timedelta(minutes=5)

Shift = Callable[[float | timedelta], None]


def first_day(*, urls: Sequence[str]) -> dict[str, Any]:
    migrate_if_needed()
    _fill(urls)
    with time_machine.travel(time.time()) as clock:
        # Each is read when it is new, and again a minute later.
        follow_all()
        clock.shift(settings.IDLE_POLL_SECONDS)
        follow_all()
        return _day(clock.shift)


def days_later(*, now: float) -> dict[str, Any]:
    with time_machine.travel(now) as clock:
        clock.shift(timedelta(days=3))
        return {"restart": _span(follow_all), **_day(clock.shift)}


def see_merges(*, now: float, count: int) -> dict[str, float]:
    with time_machine.travel(now) as clock:
        while AgentSession.objects.filter(phase=Phase.MERGED).count() < count:
            assert time.time() < now + 600, "The merges went unseen."
            _tick(clock.shift)
        return {"seconds": time.time() - now}


@transaction.atomic
def _fill(urls: Sequence[str]) -> None:
    account = AgentAccount.load("copilot")
    for url in urls:
        item = BacklogItem.objects.create(title=url, status=Status.REVIEW)
        item.latest_session = AgentSession.objects.create(
            account=account, item=item, phase=Phase.NEEDS_REVIEW, pull_request_url=url
        )
        item.save()
    news.link_new()


def _day(shift: Shift) -> dict[str, Any]:
    """Some minutes tick by tick, and then from each read that is due to the next."""
    start = timezone.now()
    end = start + timedelta(days=1)

    def tick() -> None:
        while timezone.now() < start + timedelta(minutes=MINUTES):
            _tick(shift)

    def leap() -> None:
        while (now := timezone.now()) < end:
            due_at = followed().earliest("due_at").due_at or end
            shift(max(min(due_at, end) - now, LEAST_LEAP))
            follow_all()

    return {"minutes": MINUTES, "ticks": _span(tick), "leaps": _span(leap), "now": time.time()}


def _tick(shift: Shift) -> None:
    shift(settings.POLL_SECONDS - time.time() % settings.POLL_SECONDS)
    follow_all()


def _span(action: Callable[[], None]) -> tuple[float, float]:
    """By the one clock that is not moved, and that the simulator's log shares."""
    start = time.monotonic()
    action()
    return start, time.monotonic()
