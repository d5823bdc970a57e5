"""Turning one run's stream events into whole activities."""

import json
import logging
import zlib
from datetime import datetime
from hashlib import sha256
from typing import Any, TypeVar

from httpx_sse import ServerSentEvent
from pydantic import ValidationError

from backlog import limits
from backlog.agents.cursor import translate, wire
from backlog.agents.cursor.http import SERVICE
from backlog.agents.types import ActivityKind, Command, RemoteActivity, State
from backlog.text.storable import storable

log = logging.getLogger(SERVICE.name)
Shape = TypeVar("Shape", bound=wire.Message)


class Transcript:
    """Holds back a message or a tool call until it is whole, since no activity ever changes."""

    def __init__(self, run_id: str, *, after: str, time: datetime) -> None:
        self.activities: list[RemoteActivity] = []
        self.has_ended = False
        # Resuming after this event loses nothing that is being held back.
        self.settled_event = after
        self._run_id = run_id
        self._streamed_ending: wire.Result | None = None
        self._time = time
        self._fragments: list[str] = []
        self._first_fragment_id = ""
        self._open_calls: dict[str, wire.ToolCall] = {}

    def take(self, event: ServerSentEvent) -> None:
        try:
            match event.event:
                case "assistant":
                    self._take_fragment(wire.Fragment.model_validate(event.json()), event.id)
                case "tool_call":
                    self._take_call(wire.ToolCall.model_validate(event.json()), event.id)
                case "result":
                    self._streamed_ending = wire.Result.model_validate(event.json())
        except (ValidationError, json.JSONDecodeError, RecursionError):
            log.warning("cursor %s event unreadable in run %s", event.event, self._run_id)

    def note_expiry(self) -> None:
        self._add("expired", ActivityKind.OTHER, text="Cursor no longer keeps this run's log.")

    def note_gap(self) -> None:
        self._fragments = []
        self._add("gap", ActivityKind.OTHER, text="Cursor did not give the rest of this run's log.")

    def close(self, ended: wire.Run | None) -> None:
        """End it, if the run or its stream says that it has. Either may leave out the cause."""
        endings = [each for each in (ended, self._streamed_ending) if each]
        if endings:
            self._end(max(endings, key=lambda each: (bool(each.error.message), bool(each.result))))

    def _end(self, ending: wire.Result) -> None:
        status, said = ending.status, ending.result
        last_message = self._close_message()
        for call in self._open_calls.values():
            self._add_call(call)
        self.has_ended = True
        match translate.ENDINGS.get(status):
            case State.COMPLETED:
                # The result is usually the last message over again.
                if said.strip() and said.strip() != last_message:
                    self._add("result", ActivityKind.AGENT_MESSAGE, text=said.strip())
                self._add("end", ActivityKind.COMPLETED)
            case State.FAILED:
                self._add("end", ActivityKind.FAILED, text=translate.failure(ending))
            case _:
                self._add("end", ActivityKind.OTHER, text=f"The run ended: {status.lower()}.")

    def _take_fragment(self, fragment: wire.Fragment, event_id: str) -> None:
        if not self._fragments:
            self._first_fragment_id = event_id
        self._fragments.append(fragment.text)

    def _close_message(self) -> str:
        text, self._fragments = "".join(self._fragments).strip(), []
        if text:
            # An event need not have an id of its own.
            name = f"message:{self._first_fragment_id}:{zlib.crc32(text.encode()):x}"
            self._add(name, ActivityKind.AGENT_MESSAGE, text=text)
        return text

    def _take_call(self, call: wire.ToolCall, event_id: str) -> None:
        self._close_message()
        if (begun := self._open_calls.pop(call.call_id, None)) and call.args is None:
            call = call.model_copy(update={"args": begun.args})
        if call.status == "running":
            self._open_calls[call.call_id] = call
            return
        self._add_call(call)
        if event_id and not self._open_calls:
            self.settled_event = event_id

    def _add_call(self, call: wire.ToolCall) -> None:
        args = _if_it_fits(wire.ToolArguments, call.args)
        tool = call.name.replace("_", " ").capitalize() or "Used a tool"
        title = "Ran a command" if args.command else f"{tool} {args.path}".strip()
        commands = (_command(args.command, call),) if args.command else ()
        self._add(
            f"call:{call.call_id}",
            ActivityKind.PROGRESS,
            title=args.explanation or title,
            commands=commands,
        )

    def _add(self, name: str, kind: ActivityKind, **fields: Any) -> None:
        activity_id = storable(f"{self._run_id}:{name}")
        if len(activity_id) > limits.REMOTE_ID:
            activity_id = sha256(activity_id.encode()).hexdigest()
        self.activities.append(
            RemoteActivity(id=activity_id, kind=kind, created_at=self._time, **fields)
        )


def _command(command: str, call: wire.ToolCall) -> Command:
    result = _if_it_fits(wire.ToolResult, call.result)
    problem = result.failure or result.error
    outcome = result.success or problem
    if outcome is None:
        output = "Cursor left out the result, which was too long." if call.truncated.result else ""
        return Command(command=command, output=output, exit_code=None)
    return Command(
        command=command,
        output=outcome.stdout + outcome.stderr + outcome.error_message,
        exit_code=int(problem is not None) if outcome.exit_code is None else outcome.exit_code,
    )


def _if_it_fits(shape: type[Shape], sent: object) -> Shape:
    try:
        return shape.model_validate(sent)
    except ValidationError:
        return shape()
