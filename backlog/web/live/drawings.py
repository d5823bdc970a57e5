"""A board is drawn once for all the tabs that show it, and each is sent only what is new to it."""

import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from cachetools import LRUCache, TTLCache
from django.http import HttpRequest, QueryDict
from django.urls import resolve, reverse

from backlog.core.refusals import Refusal
from backlog.models import User
from backlog.queries.pulse import Pulse

# The pages that look the same to everyone in a role. Their forms send the cookie's CSRF token.
SHARED = ("board", "archive", "list", "inbox")
MOST_KEPT = 100
# The ages on its cards are in minutes.
FRESH_SECONDS = 60


@dataclass(frozen=True)
class Drawing:
    number: int
    # Its HTML, cut before each card. Empty if it could not be drawn.
    parts: list[str]
    id: str = field(default_factory=lambda: secrets.token_urlsafe(8))


class Drawings:
    def __init__(self) -> None:
        self._latest: TTLCache[tuple[str, str], Drawing] = TTLCache(MOST_KEPT, FRESH_SECONDS)
        self._sent: LRUCache[str, Drawing] = LRUCache(MOST_KEPT)

    def current(self, page: str, person: User, pulse: Pulse) -> Drawing | None:
        drawing = self._latest.get(_audience(page, person, pulse))
        return drawing if drawing and pulse.board_number <= drawing.number <= pulse.number else None

    def draw(self, page: str, person: User, pulse: Pulse) -> Drawing:
        try:
            parts = re.split("(?=<li id=)", _render(page, person))
        except Refusal:
            parts = []  # The tab asks for the page itself, and is told why.
        drawing = Drawing(pulse.number, parts)
        self._latest[_audience(page, person, pulse)] = self._sent[drawing.id] = drawing
        return drawing

    def difference(self, drawing: Drawing, *, held: str) -> dict[str, object]:
        """A number stands for that part of the drawing that the tab holds."""
        earlier = self._sent.get(held)
        places = {part: place for place, part in enumerate(earlier.parts)} if earlier else {}
        return {"id": drawing.id, "parts": [places.get(part, part) for part in drawing.parts]}


def _audience(page: str, person: User, pulse: Pulse) -> tuple[str, str]:
    """An inbox is one person's own under Mine, or once they have a mention or a dismissal."""
    is_own = page.startswith(reverse("inbox")) and ("?" in page or person.pk in pulse.personal)
    return page, f"{person.role} {person.pk}" if is_own else person.role


def _render(page: str, person: User) -> str:
    address, request = urlsplit(page), HttpRequest()
    request.method, request.path, request.GET = "GET", address.path, QueryDict(address.query)
    # Read afresh, since a waiting tab's person remembers what they were once allowed.
    request.user = User.objects.get(pk=person.pk)
    request.frame = "parts/bare.html"  # type: ignore[attr-defined]
    html: str = resolve(address.path).func(request).text
    return html
