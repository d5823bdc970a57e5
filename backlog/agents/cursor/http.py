"""Cursor's ways on top of plain HTTP: its error codes, and a log that is an event stream."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress

import httpx
from httpx_sse import EventSource, ServerSentEvent

from backlog.agents.errors import AgentError, AtCapacity, ClientError, InvalidResponse
from backlog.agents.http import ORDINARY, Answer, Http
from backlog.agents.http.answers import excerpt
from backlog.agents.http.bodies import unpacked
from backlog.agents.protocol import Connection, Service

INTEGRATIONS = "https://cursor.com/dashboard/integrations"
SERVICE = Service(
    name="cursor",
    label="Cursor",
    key_label="API key",
    key_variable="CURSOR_API_KEY",
    key_url="https://cursor.com/dashboard/api",
)
REFUSALS = {
    "agent_archived": "The session is archived at Cursor. Unarchive it first.",
    "agent_busy": "Cursor is still working on this session. Wait until it ends, or stop it.",
    "agent_id_conflict": "Cursor already has this task.",
    "invalid_branch_name": "Cursor does not accept the branch. Check that it exists on GitHub.",
    "invalid_last_event_id": "Cursor no longer knows our place in the log.",
    "plan_required": "Cursor's cloud agents need a paid plan, which this account lacks.",
    "repository_access": f"Cursor cannot reach the repository. Connect it at {INTEGRATIONS}.",
    "run_not_cancellable": "The session has already ended at Cursor.",
    "stream_expired": "Cursor no longer keeps this log.",
}
EVENT_STREAM = "text/event-stream"
LAST_EVENTS = ("result", "done")
# A working run's stream never ends. This much silence means that we have all there is so far.
QUIET_SECONDS = 1.0
LISTENING_SECONDS = 3.0


class Refused(ClientError):
    """A refusal whose code we know, whichever status came with it."""

    def __init__(self, message: str, *, code: str) -> None:
        super().__init__(message)
        self.code = code


class CursorHttp(Http):
    def __init__(self, connection: Connection) -> None:
        headers = {"Authorization": f"Bearer {connection.key}"}
        super().__init__(connection, service=SERVICE, headers=headers)

    def events(self, path: str, *, after: str, to_the_end: bool) -> list[ServerSentEvent]:
        """Read a stream from the event with the id `after`: all of it, or what is there now."""
        headers = {"Accept": EVENT_STREAM}
        if re.fullmatch(r"[!-~]+", after):
            headers["Last-Event-ID"] = after
        url = f"{self._connection.base_url.rstrip('/')}/{path}"
        self._connection.on_request()
        try:
            with self._open().stream("GET", url, headers=headers, timeout=ORDINARY.seconds) as sent:
                self._log.debug("GET %s: %d", path, sent.status_code)
                self._require_stream(sent)
                return _read_to_the_end(sent) if to_the_end else _read_so_far(sent)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._network_error(error) from None

    def _require_stream(self, sent: httpx.Response) -> None:
        if sent.is_success and EVENT_STREAM in sent.headers.get("Content-Type", ""):
            return
        text = self._download(sent, deadline=time.monotonic() + ORDINARY.seconds)
        answer = Answer(
            sender=self._label, status=sent.status_code, headers=sent.headers, text=text
        )
        self._raise_for_status(answer)
        raise InvalidResponse("Cursor answered with something that is not an event stream.")

    def _error(self, answer: Answer) -> AgentError:
        code, said = answer.complaint()
        if answer.status == 410:
            code = "stream_expired"
        words = f" It said: “{excerpt(said, key=self._connection.key)}”" if said.strip() else ""
        if answer.status < 500 and code == "usage_limit_exceeded":
            return AtCapacity(f"The Cursor account has reached its usage limit.{words}")
        if answer.status < 500 and code in REFUSALS:
            return Refused(REFUSALS[code] + words, code=code)
        return super()._error(answer)


def _read_to_the_end(sent: httpx.Response) -> list[ServerSentEvent]:
    return list(_events(sent, seconds=ORDINARY.seconds, until=LAST_EVENTS))


def _read_so_far(sent: httpx.Response) -> list[ServerSentEvent]:
    # The headers may be slow to come, so only the body gets the short timeout.
    sent.request.extensions["timeout"]["read"] = QUIET_SECONDS
    events = []
    with suppress(httpx.ReadTimeout):
        for event in _events(sent, seconds=LISTENING_SECONDS, until=(*LAST_EVENTS, "heartbeat")):
            events.append(event)
    return events


def _events(
    sent: httpx.Response, *, seconds: float, until: tuple[str, ...]
) -> Iterator[ServerSentEvent]:
    body = unpacked(sent, sender=SERVICE.label, deadline=time.monotonic() + seconds)
    bounded = httpx.Response(200, headers={"Content-Type": EVENT_STREAM}, content=body)
    for event in EventSource(bounded).iter_sse():
        yield event
        if event.event in until:
            return
