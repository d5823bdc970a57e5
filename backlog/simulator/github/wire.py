"""GitHub's conventions: ids, times, errors, paging and the hourly quota."""

import itertools
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from urllib.parse import urlencode

from backlog.simulator.exchange import Call, Json, Refusal, Response

MAX_PAGE_SIZE = 100
MESSAGES = {
    401: "Bad credentials",
    403: "Resource not accessible by personal access token",
    422: "Validation Failed",
    429: "You have exceeded a secondary rate limit.",
}

# Database ids are past 32 bits, and have nothing to do with the numbers in URLs.
_ids = itertools.count(3_000_000_001)


def new_id() -> int:
    return next(_ids)


def new_sha() -> str:
    return secrets.token_hex(20)


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def stamp(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if moment else None


class Moved(Exception):
    """Raised when a repository is asked for by a name that it no longer has."""

    def __init__(self, old: str, new: str) -> None:
        super().__init__(old, new)
        self.old = old
        self.new = new

    def redirect(self, base_url: str, call: Call) -> Response:
        path = call.path.replace(f"/repos/{self.old}", f"/repos/{self.new}", 1)
        url = f"{base_url}{path}?{urlencode(call.query)}".removesuffix("?")
        status = 301 if call.method == "GET" else 307
        response = Response.json({"message": HTTPStatus(status).phrase, "url": url}, status)
        return replace(response, headers={"Location": url})


class Invalid(Refusal):
    """A 422, whose cause is listed below the usual message."""

    def __init__(self, **cause: str) -> None:
        super().__init__(422)
        self.cause = {"resource": "PullRequest", "code": "custom", **cause}


def error_response(refusal: Refusal) -> Response:
    message = refusal.message or MESSAGES.get(refusal.code) or HTTPStatus(refusal.code).phrase
    document: Json = {
        "message": message,
        "documentation_url": "https://docs.github.com/rest",
        "status": str(refusal.code),
    }
    if isinstance(refusal, Invalid):
        document["errors"] = [refusal.cause]
    return Response.json(document, refusal.code)


def page(
    base_url: str, call: Call, entries: Sequence[Json], wrap: Callable[[list[Json]], object] = list
) -> Response:
    """The page of `entries` that the call asks for, with Link headers to the others."""
    size = min(_positive(call, "per_page", 30), MAX_PAGE_SIZE)
    number, last = _positive(call, "page", 1), -(-len(entries) // size)
    others = {"prev": number - 1, "first": 1} if number > 1 else {}
    if number < last:
        others |= {"next": number + 1, "last": last}
    link = ", ".join(
        f'<{base_url}{call.path}?{urlencode({**call.query, "page": other})}>; rel="{relation}"'
        for relation, other in others.items()
    )
    response = Response.json(wrap(list(entries[(number - 1) * size : number * size])))
    return replace(response, headers={"Link": link} if link else {})


def _positive(call: Call, name: str, default: int) -> int:
    value = call.query.get(name, "")
    return (int(value) if value.isdecimal() else 0) or default


@dataclass
class Quota:
    limit: int = 5000
    used: int = 0
    resets_at: datetime = field(default_factory=lambda: now() + timedelta(hours=1))

    @property
    def remaining(self) -> int:
        return max(self.limit - self.used, 0)

    def exhaust(self, seconds: float = 600) -> None:
        """Spend it all, as another program with the same token might."""
        self.used, self.resets_at = self.limit, now() + timedelta(seconds=seconds)

    def catch_up(self) -> None:
        if now() >= self.resets_at:
            self.used, self.resets_at = 0, now() + timedelta(hours=1)

    def as_json(self) -> Json:
        reset = int(self.resets_at.timestamp())
        return {"limit": self.limit, "used": self.used, "remaining": self.remaining, "reset": reset}

    def as_headers(self) -> dict[str, str]:
        return {f"X-RateLimit-{name.title()}": str(n) for name, n in self.as_json().items()}
