"""What an HTTP answer means: its data, or the typed error that it stands for."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from backlog.agents.errors import (
    AgentError,
    AuthError,
    ClientError,
    InvalidResponse,
    NotFound,
    RateLimited,
    ServerError,
    WrongKey,
)
from backlog.agents.http.shapes import Model, parse
from backlog.text.storable import storable

MAX_QUOTE_LENGTH = 300
MAX_RETRY_AFTER = 24 * 60 * 60


class BadRequest(ClientError):
    """400. `code` and `words` are the service's own, for clients that can tell more from them."""

    def __init__(self, message: str, *, code: str, words: str) -> None:
        super().__init__(message)
        self.code = code
        self.words = words


def excerpt(text: str, *, key: str) -> str:
    """Make another party's words fit for a message: one short line without the key."""
    line = " ".join(storable(text.replace(key, "[key]") if key else text).split())
    return line if len(line) <= MAX_QUOTE_LENGTH else f"{line[:MAX_QUOTE_LENGTH]}…"


@dataclass(frozen=True, kw_only=True)
class Answer:
    sender: str
    status: int
    headers: httpx.Headers = field(repr=False)
    text: str = field(repr=False)

    def json(self) -> object:
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            raise InvalidResponse(f"{self.sender} answered with {self._not_json}.") from None

    def parse(self, model: type[Model]) -> Model:
        return parse(model, self.json(), sender=self.sender)

    def parse_list(self, model: type[Model]) -> list[Model]:
        entries = self.json()
        if not isinstance(entries, list):
            raise InvalidResponse(f"{self.sender} sent an answer of the wrong shape: not a list.")
        return [parse(model, e, sender=self.sender, at=f"[{n}]") for n, e in enumerate(entries)]

    def acknowledge(self) -> None:
        """Accept nothing or any JSON. A web page, such as a proxy's, confirms no write."""
        if self.text.strip():
            self.json()

    @property
    def retry_after(self) -> float | None:
        """The seconds that Retry-After asks for, whether it is a number or a date."""
        value = self.headers.get("Retry-After", "")
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
            seconds = float(value)
        else:
            try:
                date = parsedate_to_datetime(value)
            except (ValueError, OverflowError):
                return None
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
        return min(max(seconds, 0), MAX_RETRY_AFTER)

    def error(self, *, key: str) -> AgentError:
        """The error for an answer that is not a success."""
        code, said = self.complaint()
        words = f"It said: “{excerpt(said, key=key)}”" if said.strip() else ""
        if self._is_web_page:
            words = f"It answered with {self._not_json}."

        def message(what: str) -> str:
            return f"{self.sender} {what} (HTTP {self.status}). {words}".strip()

        match self.status:
            case 400:
                return BadRequest(message("refused the request"), code=code, words=words)
            case 401:
                # A service's own words here mislead: Jules claims that it takes no keys at all.
                return WrongKey(f"{self.sender} rejected the key (HTTP 401).")
            case 403:
                return AuthError(message("denied access"))
            case 404 | 410:
                return NotFound(message("could not find what we asked for"))
            case 429:
                return RateLimited(message("asked us to slow down"), retry_after=self.retry_after)
            case status if status >= 500:
                return ServerError(message("had a problem on its side"))
            case status if status >= 400:
                return ClientError(message("refused the request"))
            case _:
                return InvalidResponse(message("sent a redirect, which we do not follow"))

    def complaint(self) -> tuple[str, str]:
        """The service's code and message."""
        return self.detail("status") or self.detail("code"), self.detail("message")

    def detail(self, name: str) -> str:
        """One text field of an error, with or without an `error` wrapper around it."""
        try:
            body = self.json()
        except InvalidResponse:
            return ""
        if not isinstance(body, dict):
            return ""
        value = (body["error"] if isinstance(body.get("error"), dict) else body).get(name)
        return value if isinstance(value, str) else ""

    @property
    def _is_web_page(self) -> bool:
        return self.text.lstrip().startswith("<")

    @property
    def _not_json(self) -> str:
        if self._is_web_page:
            return "an HTML page instead of JSON"
        return "something that is not JSON" if self.text else "nothing, where we expected JSON"
