"""Cursor's ways on top of plain HTTP: its error codes, and a log that is an event stream."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import httpx
from httpx_sse import EventSource, ServerSentEvent
from pydantic import ValidationError

from backlog.agents.cursor import wire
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
    "feature_unavailable": "This Cursor account does not have that feature.",
    "integration_not_connected": "The Cursor account is not connected to GitHub.",
    "invalid_branch_name": "Cursor does not accept the branch. Check that it exists on GitHub.",
    "invalid_last_event_id": "Cursor no longer knows our place in the log.",
    "plan_required": "Cursor's cloud agents need a paid plan, which this account lacks.",
    "repository_access": f"Cursor cannot reach the repository. Connect it at {INTEGRATIONS}.",
    "run_not_cancellable": "The session has already ended at Cursor.",
    "stream_expired": "Cursor no longer keeps this log.",
}
# The limit on agents at once has no code of its own: it is a validation_error in such words.
PLAN_LIMIT = re.compile(r"(?=.*\blimit)(?=.*\b(upgrade|your (\w+ )?plan)\b)", re.I | re.DOTALL)
EVENT_STREAM = "text/event-stream"
LAST_EVENTS: tuple[str, ...] = ("result", "done", "error")
# A working run's stream never ends. This much silence means that we have all there is so far.
# A replay can itself pause for over a second.
QUIET_SECONDS = 5.0
LISTENING_SECONDS = 10.0


class Stream(NamedTuple):
    events: list[ServerSentEvent]
    # It failed or closed early, so there may be more to read.
    broke_off: bool


class Refused(ClientError):
    """A refusal whose code we know, whichever status came with it."""

    def __init__(self, message: str, *, code: str) -> None:
        super().__init__(message)
        self.code = code


class CursorHttp(Http):
    def __init__(self, connection: Connection) -> None:
        headers = {"Authorization": f"Bearer {connection.key}"}
        super().__init__(connection, service=SERVICE, headers=headers)

    def events(self, path: str, *, after: str, to_the_end: bool) -> Stream:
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
                return _listen(sent, to_the_end=to_the_end)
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
        if (link := answer.detail("helpUrl")).startswith("https://"):
            words += f" See {excerpt(link, key=self._connection.key)}"
        if answer.status < 500 and code == "validation_error" and PLAN_LIMIT.match(said):
            return AtCapacity(
                "The Cursor account is running as many agents as its plan allows. Old ones may "
                f"count until they are archived.{words}"
            )
        if answer.status < 500 and code == "usage_limit_exceeded":
            return AtCapacity(f"The Cursor account has reached its usage limit.{words}")
        if answer.status < 500 and code in REFUSALS:
            return Refused(REFUSALS[code] + words, code=code)
        return super()._error(answer)


def _listen(sent: httpx.Response, *, to_the_end: bool) -> Stream:
    seconds, until = ORDINARY.seconds, LAST_EVENTS
    if not to_the_end:
        seconds, until = LISTENING_SECONDS, (*LAST_EVENTS, "heartbeat")
        # The headers may be slow to come, so only the body gets the short timeout.
        sent.request.extensions["timeout"]["read"] = QUIET_SECONDS
    events = []
    try:
        for event in _events(sent, seconds=seconds, until=until):
            events.append(event)
    except httpx.ReadTimeout:
        return Stream(events, broke_off=to_the_end)
    except httpx.TransportError:
        return Stream(events, broke_off=True)
    last = events[-1].event if events else ""
    if last == "error":
        _raise_if_refusal(events[-1])
    return Stream(events, broke_off=last == "error" or last not in until)


def _raise_if_refusal(error: ServerSentEvent) -> None:
    with suppress(ValidationError):
        code = wire.Problem.model_validate_json(error.data).code
        if code in ("stream_expired", "invalid_last_event_id"):
            raise Refused(REFUSALS[code], code=code)


def _events(
    sent: httpx.Response, *, seconds: float, until: tuple[str, ...]
) -> Iterator[ServerSentEvent]:
    body = unpacked(sent, sender=SERVICE.label, deadline=time.monotonic() + seconds)
    bounded = httpx.Response(200, headers={"Content-Type": EVENT_STREAM}, content=body)
    for event in EventSource(bounded).iter_sse():
        yield event
        if event.event in until:
            return
