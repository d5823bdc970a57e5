"""The runner's three calls to the board."""

import os
import re
from contextlib import suppress
from typing import Any

import httpx
from pydantic import ValidationError

from backlog.runner import messages
from backlog.runner.messages import CheckIn, Orders, Problem
from backlog.runner.settings import Mistake

LOOPBACK = ("127.0.0.1", "::1", "localhost")
PATIENCE_SECONDS = 15
RETRY_SECONDS = (0.1, 0.25, 0.5, 1, 2, 3)


class BoardTrouble(Exception):
    """The board did not take a call. `status` is None if it gave no answer."""

    def __init__(self, message: str, status: int | None = None, *, unsent: bool = False) -> None:
        super().__init__(message)
        self.status = status
        # Whether the call is known not to have arrived.
        self.unsent = unsent


def pause_after(failures: int) -> float:
    return RETRY_SECONDS[min(failures, len(RETRY_SECONDS)) - 1]


class Board:
    def __init__(self, url: httpx.URL, token: str) -> None:
        self.address = str(url.copy_with(userinfo=b"")).rstrip("/")
        self.http = httpx.AsyncClient(
            base_url=self.address,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=PATIENCE_SECONDS,
            # A heartbeat must never queue behind reports.
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
            mounts={f"all://{url.netloc.decode()}": None} if url.host in LOOPBACK else None,
        )

    @classmethod
    def from_environment(cls) -> "Board":
        token = os.environ.get("DISPATCHER_RUNNER_TOKEN", "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise Mistake(
                "Set DISPATCHER_RUNNER_TOKEN to a token from the board's Settings, under Runners, "
                "or from `dispatcher runner add NAME`."
            )
        with suppress(httpx.InvalidURL):
            url = httpx.URL(os.environ.get("DISPATCHER_URL", "").strip())
            if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
                return cls(url, token)
        raise Mistake(
            "Set DISPATCHER_URL to the board's address, such as https://board.example.com."
        )

    async def check_in(self, message: CheckIn) -> Orders:
        response = await self._call("POST", messages.CHECK_IN, content=message.model_dump_json())
        try:
            return Orders.model_validate_json(response.content)
        except ValidationError:
            raise BoardTrouble(self._not_a_board(), response.status_code) from None

    async def wait(self, bell: int) -> None:
        patience = messages.WAIT_SECONDS + PATIENCE_SECONDS
        response = await self._call("GET", messages.WAIT, params={"bell": bell}, timeout=patience)
        self._expect_no_content(response)

    async def report(self, report: bytes) -> None:
        self._expect_no_content(await self._call("POST", messages.REPORT, content=report))

    async def _call(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = await self.http.request(method, path, **options)
        except httpx.RequestError as error:
            reason = str(error).rstrip(".") or type(error).__name__
            raise BoardTrouble(
                f"Cannot reach the board at {self.address}: {reason}.",
                unsent=isinstance(error, httpx.ConnectError | httpx.ConnectTimeout),
            ) from None
        if response.is_success:
            return response
        status = response.status_code
        raise BoardTrouble(self._explain(response), status, unsent=status == 503)

    def _expect_no_content(self, response: httpx.Response) -> None:
        """A captive portal's 200 must not pass for delivery."""
        if response.status_code != 204:
            raise BoardTrouble(self._not_a_board(), response.status_code)

    def _explain(self, response: httpx.Response) -> str:
        if response.status_code == 401:
            return (
                f"The board at {self.address} does not know this runner's token. Add the runner "
                "again in Settings, under Runners, and set DISPATCHER_RUNNER_TOKEN to its token."
            )
        answered = f"The board at {self.address} answered {response.status_code}"
        with suppress(ValidationError):
            return f"{answered}: {Problem.model_validate_json(response.content).problem}"
        return f"{answered}." if response.is_server_error else f"{answered}. {self._not_a_board()}"

    def _not_a_board(self) -> str:
        return f"Check that DISPATCHER_URL, {self.address}, is a board of this runner's version."
