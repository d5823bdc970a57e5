"""Requests to one service: timeouts, limits, retries of reads, and a log without secrets."""

import json
import logging
import re
import threading
import time
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote

import httpx
import stamina

from backlog.agents.errors import (
    AgentError,
    Delivery,
    Misconfigured,
    NetworkError,
    NotFound,
    RateLimited,
    ServerError,
    WrongKey,
)
from backlog.agents.http.answers import Answer, excerpt
from backlog.agents.http.bodies import ENCODING, unpacked
from backlog.agents.protocol import Connection, Service

CONNECT_SECONDS = 5.0
ATTEMPTS = 3
FIRST_WAIT_SECONDS = 0.25
# A longer Retry-After is the caller's to wait out, so that no thread sleeps through it.
MAX_WAIT_SECONDS = 3.0
# No retry starts later than this after the first attempt did.
RETRY_WINDOW_SECONDS = 15.0

NEVER_CONNECTED = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.PoolTimeout,
    httpx.ProxyError,
    httpx.UnsupportedProtocol,
    httpx.InvalidURL,
)

# We log each call and retry ourselves. These would repeat that, and httpcore would add headers.
stamina.instrumentation.set_on_retry_hooks([])
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("httpcore").setLevel(logging.WARNING)

Params = Mapping[str, str | int]


@dataclass(frozen=True, kw_only=True)
class Patience:
    """How long an answer may take, and whether a failed read is worth another try."""

    seconds: float
    retry: bool = True


QUICK = Patience(seconds=4, retry=False)
ORDINARY = Patience(seconds=20)


def segment(name: str) -> str:
    """Quote an id or a name so that it stays one segment of a path."""
    if name in {"", ".", ".."}:
        raise NotFound(f"“{name}” is not a valid name.")
    return quote(name, safe="", errors="replace")


class Http:
    """A thread-safe connection to one service. `headers` carry the key."""

    def __init__(
        self, connection: Connection, *, service: Service, headers: Mapping[str, str]
    ) -> None:
        self._connection = connection
        self._label = service.label
        self._headers = {"Accept": "application/json", "Accept-Encoding": ENCODING, **headers}
        self._log = logging.getLogger(service.name)
        self._lock = threading.Lock()
        self._client: httpx.Client | None = None

    def read(
        self, path: str, params: Params | None = None, *, patience: Patience = ORDINARY
    ) -> Answer:
        """GET `path`, trying again after a failure that may pass. Empty params are left out."""
        query = {name: value for name, value in (params or {}).items() if value != ""}
        asked_wait: float | None = None

        def backoff(error: BaseException) -> bool | float:
            if not isinstance(error, NetworkError | RateLimited | ServerError):
                return False
            wait = error.retry_after if isinstance(error, RateLimited) else asked_wait
            if not wait:
                return True
            return wait if wait <= MAX_WAIT_SECONDS else False

        for attempt in stamina.retry_context(
            on=backoff,
            attempts=ATTEMPTS if self._connection.retry and patience.retry else 1,
            timeout=RETRY_WINDOW_SECONDS,
            wait_initial=FIRST_WAIT_SECONDS,
            wait_jitter=FIRST_WAIT_SECONDS,
            wait_max=MAX_WAIT_SECONDS,
        ):
            if attempt.num > 1:
                self._log.debug("GET %s: retry, attempt %d of %d", path, attempt.num, ATTEMPTS)
            self._connection.on_request()
            asked_wait = None
            with attempt:
                answer = self._exchange("GET", path, patience, query=query)
                asked_wait = answer.retry_after
                self._raise_for_status(answer)
        return answer

    def write(
        self, method: str, path: str, body: object = None, *, patience: Patience = ORDINARY
    ) -> Answer:
        """Send once. Whether to send again is for the caller to judge, by the error's delivery."""
        self._connection.on_request()
        answer = self._exchange(method, path, patience, body=body)
        self._raise_for_status(answer)
        return answer

    def _raise_for_status(self, answer: Answer) -> None:
        if not httpx.codes.is_success(answer.status):
            raise self._error(answer)

    def _error(self, answer: Answer) -> AgentError:
        return answer.error(key=self._connection.key)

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
        content_type = {} if body is None else {"Content-Type": "application/json"}
        started = time.monotonic()
        try:
            with self._open().stream(
                method,
                f"{self._connection.base_url.rstrip('/')}/{path}",
                params=query or None,
                content=None if body is None else json.dumps(body),
                headers={**content_type, **(headers or {})},
                timeout=httpx.Timeout(
                    patience.seconds, connect=min(CONNECT_SECONDS, patience.seconds)
                ),
            ) as response:
                text = self._download(response, deadline=started + patience.seconds)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            self._log.debug("%s %s: %s", method, path, type(error).__name__)
            raise self._network_error(error) from None
        status = response.status_code
        self._log.debug("%s %s: %d in %.2f s", method, path, status, time.monotonic() - started)
        return Answer(sender=self._label, status=status, headers=response.headers, text=text)

    def _open(self) -> httpx.Client:
        """Build the client on first use, so that a bad key or setting is a call's typed error."""
        if not re.fullmatch(r"[!-~]+", self._connection.key):
            raise WrongKey(
                f"The {self._label} key is empty, or holds a space or another character that "
                "no key has. Copy it again."
            )
        with self._lock:
            if self._client is None:
                try:
                    self._client = httpx.Client(headers=self._headers, follow_redirects=False)
                except (OSError, ValueError, ImportError, httpx.InvalidURL):
                    raise Misconfigured(
                        f"Could not set up a connection to {self._label}. "
                        "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE.",
                        delivery=Delivery.NEVER_ARRIVED,
                    ) from None
                weakref.finalize(self, self._client.close)
            return self._client

    def _download(self, response: httpx.Response, *, deadline: float) -> str:
        content = b"".join(unpacked(response, sender=self._label, deadline=deadline))
        return content.decode(errors="replace")

    def _network_error(self, error: Exception) -> NetworkError:
        if isinstance(error, NEVER_CONNECTED):
            what, delivery = f"Could not connect to {self._label}", Delivery.NEVER_ARRIVED
        else:
            what, delivery = f"No complete answer came from {self._label}", Delivery.UNKNOWN
        cause = excerpt(str(error), key=self._connection.key).rstrip(".") or type(error).__name__
        return NetworkError(
            f"{what} ({cause}). Check the network, and HTTPS_PROXY if you use a proxy.",
            delivery=delivery,
        )
