"""Which waiting tabs have news, in a number of queries that does not grow with the tabs.

A board is sent to its tabs. Any other page is told to fetch itself: at once if the change is about
what it shows, and otherwise in its turn, since it may still be touched by it.
"""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus

from django.db.models import Max
from django.template.loader import render_to_string

from backlog.models import Event, Poll, User
from backlog.queries.pulse import Pulse
from backlog.sessions.poll import note_viewing
from backlog.states import Phase
from backlog.web.live.drawings import SHARED, Drawings
from backlog.web.live.sign_ins import SignIns
from backlog.web.live.tabs import Tab

News = dict[str, object]

# How often, while nothing changes, sign-ins are checked and the poller hears what is on show.
ROUND_SECONDS = 3
# Time alone can put a quiet session in the inbox.
RECOUNT_SECONDS = 60


def headlines(pulse: Pulse, *, after: int | None) -> News:
    """What every page shows, and the changes since an event, for a screen reader."""
    changes = [] if after is None else pulse.phase_changes(after=after)
    return {
        "event": pulse.last_event,
        "banners": render_to_string("parts/banners.html", {"pulse": pulse}),
        "announcements": [
            {"text": f"{event.item}. {event.text}", "urgent": event.phase == Phase.FAILED}
            for event in changes
        ],
    }


@dataclass
class Allowance:
    """It fills at a steady rate, so that a busy board is paced and a quiet one never waits."""

    per_second: float
    most: float
    spent: float = 0

    @property
    def is_left(self) -> bool:
        return self.spent < self.most

    def take(self) -> bool:
        if granted := self.spent + 1 <= self.most:
            self.spent += 1
        return granted

    def refill(self, seconds: float) -> None:
        self.spent = max(self.spent - seconds * self.per_second, 0)


class Desk:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._looked_at = self._counted_at = self._round_at = clock()
        self._pulse: Pulse | None = None
        self._sign_ins, self._drawings = SignIns(), Drawings()
        self._people: dict[str, User] = {}
        self._drawing_seconds = Allowance(per_second=0.3, most=2)
        self._urgent_fetches = Allowance(per_second=10, most=30)
        self._other_fetches = Allowance(per_second=1, most=20)

    def answer(self, tabs: Collection[Tab]) -> dict[Tab, News | HTTPStatus]:
        """Those that are left out go on waiting."""
        now = self._clock()
        for allowance in (self._drawing_seconds, self._urgent_fetches, self._other_fetches):
            allowance.refill(now - self._looked_at)
        self._looked_at = now
        earlier, pulse = self._pulse, self._take_pulse(now)

        keys = {tab.session_key for tab in tabs}
        is_round = now - self._round_at >= ROUND_SECONDS
        if is_round or pulse is not earlier or not keys <= self._people.keys():
            self._people = self._sign_ins.people(keys)
        welcome = {tab for tab in tabs if self._is_signed_in(tab)}
        if is_round:
            self._round_at = now
            for session_id in {tab.viewing for tab in welcome if tab.viewing}:
                note_viewing(session_id=session_id)
        return dict.fromkeys({*tabs} - welcome, HTTPStatus.UNAUTHORIZED) | self._news(
            welcome, pulse
        )

    def _take_pulse(self, now: float) -> Pulse:
        """The last one, with all that it has counted, unless that may have changed."""
        known, fresh = self._pulse, Pulse()
        if (
            known
            and (known.board_number, known.silent_since) == (fresh.board_number, fresh.silent_since)
            and now - self._counted_at < RECOUNT_SECONDS
        ):
            known.number = fresh.number
            return known
        self._pulse, self._counted_at = fresh, now
        return fresh

    def _is_signed_in(self, tab: Tab) -> bool:
        person = self._people.get(tab.session_key)
        return person is not None and str(person.pk) == tab.drawn_for

    def _news(self, tabs: set[Tab], pulse: Pulse) -> dict[Tab, News]:
        # Longest out of date first, so that pacing passes nobody over.
        live = sorted((tab for tab in tabs if tab.route), key=lambda tab: tab.number)
        boards = [tab for tab in live if tab.route and tab.route.url_name in SHARED]
        news = dict(self._draw([tab for tab in boards if _is_behind(tab, pulse)], pulse))

        others = [tab for tab in live if tab.route and tab.route.url_name not in SHARED]
        concerned = _concerned(others, pulse)
        lists = [tab for tab in others if not (tab.item_id or tab.session_id)]
        urgent = [*concerned, *(tab for tab in lists if _is_behind(tab, pulse))]
        fetching = [tab for tab in urgent if self._urgent_fetches.take()]
        # An answer would move a tab past the event that makes it urgent.
        unanswered = tabs - {*urgent, *news}
        for tab in others:
            if tab in unanswered and _is_behind(tab, pulse) and self._other_fetches.take():
                fetching.append(tab)
        news |= {tab: {"revision": pulse.revision, "stale": True} for tab in fetching}

        counts = {tab: pulse.needing(self._people[tab.session_key]) for tab in tabs}
        for tab in unanswered - news.keys():
            # A page with nothing to redraw is as current as can be.
            revision = pulse.revision_at(max(tab.number, 0) if tab.route else pulse.number)
            is_told = tab.event >= pulse.last_event and tab.count == counts[tab]
            if not (is_told and tab.revision == pulse.revision_at(tab.number)):
                news[tab] = {"revision": revision, "stale": False}
        since = cache(lambda event: headlines(pulse, after=event))
        return {
            tab: since(tab.event) | own | {"needing_a_person": counts[tab]}
            for tab, own in news.items()
        }

    def _draw(self, tabs: list[Tab], pulse: Pulse) -> Iterator[tuple[Tab, News]]:
        for tab in tabs:
            person = self._people[tab.session_key]
            drawing = self._drawings.current(tab.page, person, pulse)
            if drawing is None and self._drawing_seconds.is_left:
                started = time.thread_time()
                drawing = self._drawings.draw(tab.page, person, pulse)
                self._drawing_seconds.spent += time.thread_time() - started
            if drawing:
                sent = drawing.parts and self._drawings.difference(drawing, held=tab.drawing)
                yield tab, {"revision": pulse.revision, "stale": True, "drawing": sent or None}


def _is_behind(tab: Tab, pulse: Pulse) -> bool:
    """One that is ahead was drawn before a backup was restored."""
    return not pulse.board_number <= tab.number <= pulse.number


def _concerned(tabs: list[Tab], pulse: Pulse) -> list[Tab]:
    """Those whose own item or session has a new event, or has added to its log."""
    tabs = [tab for tab in tabs if (tab.item_id or tab.session_id) and tab.number != pulse.number]
    untold = [tab for tab in tabs if tab.event < pulse.last_event]
    items, sessions = _last_events(untold, "item_id"), _last_events(untold, "session_id")
    on_show = Poll.objects.filter(pk__in={tab.viewing for tab in tabs if tab.viewing})
    logs: Mapping[int | None, int] = dict(on_show.values_list("pk", "revision"))
    return [
        tab
        for tab in tabs
        if max(items.get(tab.item_id, 0), sessions.get(tab.session_id, 0)) > tab.event
        or logs.get(tab.viewing, -1) > tab.number
    ]


def _last_events(tabs: list[Tab], subject: str) -> Mapping[int | None, int]:
    if not (ids := {getattr(tab, subject) for tab in tabs} - {None}):
        return {}
    events = Event.objects.filter(**{f"{subject}__in": ids}, pk__gt=min(tab.event for tab in tabs))
    return dict(events.order_by().values_list(subject).annotate(Max("pk")))
