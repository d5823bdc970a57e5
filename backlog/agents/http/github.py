"""GitHub's rules for any call: conditional reads, renames, rate limits and paging."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Protocol

import httpx
from cachetools import LRUCache

from backlog.agents.errors import AgentError, ClientError, InvalidResponse, ListTooLong, RateLimited
from backlog.agents.http.answers import MAX_RETRY_AFTER, Answer, excerpt
from backlog.agents.http.bodies import ENCODING
from backlog.agents.http.client import ORDINARY, Http, Params, Patience, segment
from backlog.agents.http.shapes import WireModel
from backlog.agents.protocol import Connection, Service

SERVICE = Service(
    name="github",
    label="GitHub",
    key_label="token",
    key_variable="GITHUB_TOKEN",
    key_url="https://github.com/settings/personal-access-tokens",
)
API_VERSION = "2026-03-10"
# An Enterprise Server may be a few releases behind, and all of them know this one.
SERVER_API_VERSION = "2022-11-28"
PAGE_SIZE = 100
MAX_PAGES = 100
MAX_REDIRECTS = 3
CACHE_CHARACTERS = 32_000_000
# What an entry costs besides its text, so that many tiny answers are bounded too.
CACHE_OVERHEAD = 4_000
DEFAULT_WAIT_SECONDS = 60.0


class Invalid(ClientError):
    """422. `words` are GitHub's own, for callers that can tell more from them."""

    def __init__(self, message: str, *, words: str) -> None:
        super().__init__(message)
        self.words = words


class Objection(WireModel):
    message: str = ""
    field: str = ""
    code: str = ""

    def __str__(self) -> str:
        return self.message or f"{self.field} {self.code}".strip()


class Rejection(WireModel):
    message: str = ""
    errors: tuple[Objection | str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """What is left of the hourly rate limit, as an answer tells it."""

    limit: int
    remaining: int
    seconds_to_reset: float


class AnswerStore(Protocol):
    """Where one token's answers are kept with their ETags. It may forget any of them."""

    def get(self, path: str) -> Answer | None: ...

    def put(self, path: str, answer: Answer) -> None: ...


class RecentAnswers:
    """A store that lasts as long as the process."""

    def __init__(self) -> None:
        self._answers: LRUCache[str, Answer] = LRUCache(CACHE_CHARACTERS, getsizeof=_size)
        self._lock = threading.Lock()

    def get(self, path: str) -> Answer | None:
        with self._lock:
            return self._answers.get(path)

    def put(self, path: str, answer: Answer) -> None:
        with self._lock:
            self._answers[path] = answer


def limit_reached(until: datetime) -> str:
    return f"{SERVICE.label}'s rate limit has been reached. It lifts at {time_of_day(until)}."


def time_of_day(moment: datetime) -> str:
    """Rounded up, so that a wait is over by then."""
    return f"{moment.astimezone(UTC) + timedelta(seconds=59):%H:%M} UTC"


def repo_path(repo: str) -> str:
    owner, _, name = repo.partition("/")
    return f"repos/{segment(owner)}/{segment(name)}"


class GitHubHttp(Http):
    """Keep one for as long as its token: it remembers answers, and a 304 costs no quota."""

    def __init__(
        self,
        connection: Connection,
        *,
        service: Service = SERVICE,
        answers: AnswerStore | None = None,
        on_allowance: Callable[[Allowance], None] | None = None,
    ) -> None:
        is_server = connection.base_url.endswith(("/api", "/api/v3"))
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {connection.key}",
            "User-Agent": "backlog-dispatcher",
            "X-GitHub-Api-Version": SERVER_API_VERSION if is_server else API_VERSION,
        }
        super().__init__(connection, service=service, headers=headers)
        self._answers = answers or RecentAnswers()
        self._on_allowance = on_allowance

    def pages(
        self, path: str, params: Params | None = None, *, patience: Patience = ORDINARY
    ) -> Iterator[Answer]:
        """Read a list, fetching each page only when it is wanted."""
        query: Params | None = {"per_page": PAGE_SIZE, **(params or {})}
        for _ in range(MAX_PAGES):
            answer = self.read(path, query, patience=patience)
            yield answer
            path, query = self.next_page(answer), None
            if not path:
                return
        raise ListTooLong(f"{self._label} sent a list of more than {MAX_PAGES} pages.")

    def next_page(self, answer: Answer) -> str:
        """The path, with its query, to `read` for what follows. Empty on the last page."""
        link = _next_link(answer)
        return link and self._own_path(link)

    def download(self, path: str) -> str:
        """A file that is kept elsewhere, at a signed address to which the token must not go."""
        self._connection.on_request()
        answer = self._exchange("GET", path, ORDINARY)
        if answer.status != 302:
            self._raise_for_status(answer)
            return answer.text
        url = answer.headers.get("Location", "")
        if not url.startswith(("https://", f"{self._connection.base_url}/")):
            raise InvalidResponse(f"{self._label} pointed to a file at an unsafe address.")
        headers, deadline = {"Accept-Encoding": ENCODING}, time.monotonic() + ORDINARY.seconds
        try:
            with httpx.stream("GET", url, headers=headers, timeout=ORDINARY.seconds) as response:
                return self._download(response.raise_for_status(), deadline=deadline)
        except (httpx.HTTPError, httpx.InvalidURL):  # Its words would hold the signature.
            raise InvalidResponse(f"A file of {self._label}'s could not be fetched.") from None

    def _exchange(
        self,
        method: str,
        path: str,
        patience: Patience,
        *,
        query: Params | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> Answer:
        """Follow a renamed repository. A write that was redirected has had no effect yet."""
        if query:
            path = f"{path}?{httpx.QueryParams(query)}"
        for redirects in range(MAX_REDIRECTS + 1):
            if redirects:
                self._connection.on_request()
            if method == "GET":
                answer = self._revalidate(path, patience)
            else:
                answer = super()._exchange(method, path, patience, body=body, headers=headers)
            if answer.status not in (301, 307) or "Location" not in answer.headers:
                return answer
            path = self._own_path(answer.headers["Location"])
        raise InvalidResponse(f"{self._label} redirected us more than {MAX_REDIRECTS} times.")

    def _revalidate(self, path: str, patience: Patience) -> Answer:
        known = self._answers.get(path)
        condition = {"If-None-Match": known.headers["ETag"]} if known else None
        answer = super()._exchange("GET", path, patience, headers=condition)
        if self._on_allowance and (allowance := _allowance(answer)):
            self._on_allowance(allowance)
        if known and answer.status == 304:
            return known
        if _worth_keeping(answer):
            self._answers.put(path, answer)
        return answer

    def _own_path(self, url: str) -> str:
        """The token goes with every request, so only the API's own addresses are followed."""
        base = f"{self._connection.base_url.rstrip('/')}/"
        if not url.startswith(base):
            raise InvalidResponse(f"{self._label} pointed outside its API, where we do not follow.")
        return url.removeprefix(base)

    def _error(self, answer: Answer) -> AgentError:
        if answer.status == 422 and (
            words := excerpt(_objections(answer), key=self._connection.key)
        ):
            message = f"{self._label} refused the request (HTTP 422). It said: “{words}”"
            return Invalid(message, words=words)
        if not _is_rate_limit(answer):
            return super()._error(answer)
        wait = _wait(answer)
        until = datetime.now(UTC) + timedelta(seconds=wait)
        return RateLimited(limit_reached(until), retry_after=wait)


def _objections(answer: Answer) -> str:
    """The main message is often only "Validation Failed", with the cause listed below it."""
    try:
        rejection = answer.parse(Rejection)
    except InvalidResponse:
        return ""
    return "; ".join(filter(None, map(str, rejection.errors))) or rejection.message


def _next_link(answer: Answer) -> str:
    match = re.search(r'<([^<>]+)>;\s*rel="next"', answer.headers.get("Link", ""))
    return match[1] if match else ""


def _size(answer: Answer) -> int:
    return len(answer.text) + CACHE_OVERHEAD


def _worth_keeping(answer: Answer) -> bool:
    etag = answer.headers.get("ETag", "")
    if answer.status != 200 or not (etag and etag.isascii()) or _size(answer) > CACHE_CHARACTERS:
        return False
    try:
        body = answer.json()
    except InvalidResponse:
        return False
    # A full last page can gain a successor while its own ETag stays the same.
    return not (isinstance(body, list) and len(body) == PAGE_SIZE and not _next_link(answer))


def _is_exhausted(answer: Answer) -> bool:
    return bool(answer.headers.get("X-RateLimit-Remaining") == "0")


def _is_rate_limit(answer: Answer) -> bool:
    if answer.status != 403:
        return answer.status == 429
    said_so = "Retry-After" in answer.headers or "rate limit" in answer.text.lower()
    return said_so or _is_exhausted(answer)


def _wait(answer: Answer) -> float:
    if answer.retry_after is not None:
        return answer.retry_after
    # Every answer names the hourly reset, but it only ends the wait when the quota is spent.
    return _seconds_to_reset(answer) if _is_exhausted(answer) else DEFAULT_WAIT_SECONDS


def _allowance(answer: Answer) -> Allowance | None:
    """An Enterprise Server may have no rate limit."""
    limit, remaining = _figure(answer, "Limit"), _figure(answer, "Remaining")
    if limit is None or remaining is None:
        return None
    return Allowance(limit=limit, remaining=remaining, seconds_to_reset=_seconds_to_reset(answer))


def _seconds_to_reset(answer: Answer) -> float:
    seconds = (_figure(answer, "Reset") or 0) - time.time()
    return min(seconds, MAX_RETRY_AFTER) if seconds > 0 else DEFAULT_WAIT_SECONDS


def _figure(answer: Answer, name: str) -> int | None:
    text = answer.headers.get(f"X-RateLimit-{name}", "")
    return int(text) if re.fullmatch(r"[0-9]{1,12}", text) else None
