"""Turns an agent's stream of updates into a log that is short, readable and free of keys."""

import asyncio
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from acp import schema

from backlog.runner.messages import (
    LONGEST_LINE,
    LONGEST_TEXT,
    MOST_STEPS,
    Entry,
    EntryKind,
    Instruction,
    Stage,
    Step,
    StepStatus,
)
from backlog.text.storable import storable

QUIET_SECONDS = 0.3
# A command that takes longer is logged as running, before its result.
SLOW_SECONDS = 3
LONGEST_OUTPUT = 10_000
MOST_OPEN_CALLS = 100
EDITS = {"edit": "Edited", "delete": "Deleted", "move": "Moved"}
# Output and exit codes then come apart from the prose. It lets the agent run nothing outside.
OUTPUT_CAPABILITY = {"terminal_output_delta": True}
COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Listener(Protocol):
    def log(self, entry: Entry) -> None: ...

    def todo(self, steps: list[Step]) -> None: ...

    def usage(self, *, tokens: int | None, cost_usd: float | None) -> None:
        """The totals since the conversation opened, even if it was resumed."""

    def edited(self) -> None:
        """Files may have changed."""

    async def ask(self, stage: Stage) -> Instruction:
        """Wait for a person's word on the plan or question that was just logged."""


class Excerpt:
    """The start and the end of a text of any length, without the secrets."""

    def __init__(self, limit: int, secrets: Sequence[str], text: str = "") -> None:
        # With room for the note of what was left out.
        self._half = (limit - 60) // 2
        self._secrets = secrets
        self._head = self._tail = ""
        self._left_out = 0
        self.add(text)

    def add(self, text: str) -> None:
        # Joined first, since a secret may come in pieces.
        text = self._tail + storable(text)
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        if not self._head and len(text) > 2 * self._half:
            self._head, text = text[: self._half], text[self._half :]
        if self._head:
            self._left_out += max(len(text) - self._half, 0)
            text = text[-self._half :]
        self._tail = text

    def __str__(self) -> str:
        gap = f"\n[{self._left_out:,} characters left out]\n" if self._left_out else ""
        return self._head + gap + self._tail


@dataclass
class ToolCall:
    """What is known so far. Each update names only what changed."""

    output: Excerpt
    kind: str = "other"
    title: str = ""
    command: str = ""
    plan: str = ""
    paths: list[str] = field(default_factory=list)
    # The agent's own account, for want of raw output.
    result: str = ""
    exit_code: int | None = None
    slow: asyncio.TimerHandle | None = None


class Transcript:
    def __init__(self, listener: Listener, secrets: Sequence[str], clone: Path) -> None:
        self._listener, self._clone = listener, clone
        self._secrets = sorted(secrets, key=len, reverse=True)
        self.has_edited = False
        self._calls: dict[str, ToolCall] = {}
        self._unsaid = self._excerpt()
        self._words = self._excerpt()
        self._message_id: str | None = None
        self._message_over = False
        self._quiet: asyncio.TimerHandle | None = None

    @property
    def last_words(self) -> str:
        return str(self._words).strip()

    def clean(self, text: str, limit: int = LONGEST_TEXT) -> str:
        return str(self._excerpt(limit, text))

    def log(
        self, kind: EntryKind, title: str = "", text: str = "", choices: Sequence[str] = ()
    ) -> None:
        self.flush()
        self._listener.log(
            Entry(
                kind=kind,
                title=self.clean(title, LONGEST_LINE),
                text=self.clean(text),
                choices=[self.clean(choice, LONGEST_LINE) for choice in choices[:MOST_STEPS]],
            )
        )

    def log_plan(self, plan: str) -> None:
        # Some agents say their plan just before they offer it.
        if str(self._unsaid).strip() == plan:
            self._unsaid = self._excerpt()
        self.log(EntryKind.PLAN, text=plan)

    def forget(self, call_id: str) -> None:
        """Leave out a tool call that the log shows in another way."""
        if call := self._calls.get(call_id):
            call.title = ""

    def start_turn(self) -> None:
        self._words = self._excerpt()

    def end_turn(self) -> None:
        self.flush()
        for call_id in list(self._calls):
            self._finish(call_id, "unfinished")

    def take(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._say(text, update.message_id)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self.flush()
                self._message_over |= isinstance(update, schema.ToolCallStart)
                self.note(update)
                if update.status in ("completed", "failed"):
                    self._finish(update.tool_call_id, update.status)
            case schema.AgentPlanUpdate(entries=entries):
                self.flush()
                self._listener.todo([self._step(entry) for entry in entries[:MOST_STEPS]])

    def flush(self) -> None:
        if self._quiet:
            self._quiet.cancel()
            text, self._unsaid, self._quiet = str(self._unsaid).strip(), self._excerpt(), None
            if text:
                self._listener.log(Entry(kind=EntryKind.AGENT_MESSAGE, text=text))

    def note(
        self, update: schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
    ) -> ToolCall:
        if update.tool_call_id not in self._calls:
            if len(self._calls) == MOST_OPEN_CALLS:
                self._finish(next(iter(self._calls)), "unfinished")
            self._calls[update.tool_call_id] = ToolCall(self._excerpt(LONGEST_OUTPUT))
        call = self._calls[update.tool_call_id]
        call.kind = update.kind or call.kind
        call.title = self.clean(update.title or call.title, LONGEST_LINE - 100)

        match update.raw_input:
            case {"command": str(command)}:
                call.command = self.clean(command, LONGEST_OUTPUT)
            case {"plan": str(plan)}:
                call.plan = self.clean(plan)
        content = update.content or []
        places = [item.path for item in content if isinstance(item, schema.FileEditToolCallContent)]
        if paths := places or [location.path for location in update.locations or []]:
            call.paths = [path[:LONGEST_LINE] for path in dict.fromkeys(paths[:20])]
        if texts := [
            item.content.text
            for item in content
            if isinstance(item, schema.ContentToolCallContent)
            and isinstance(item.content, schema.TextContentBlock)
        ]:
            call.result = self.clean("\n".join(texts), LONGEST_OUTPUT)

        match update.field_meta:
            case {"terminal_output_delta": {"data": str(output)}}:
                call.output.add(output)
        match update.field_meta, update.raw_output:
            case ({"terminal_exit": {"exit_code": int(code)}}, _) | (
                _,
                {"exit_code": int(code)} | {"metadata": {"exit": int(code)}},
            ) if abs(code) < 2**31:
                call.exit_code = code

        if call.kind == "execute" and not call.slow:
            call.slow = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._announce, call)
        return call

    def paths_in_clone(self, call: ToolCall) -> list[str]:
        paths = (Path(os.path.normpath(self._clone / path)) for path in call.paths)
        return [str(p.relative_to(self._clone)) for p in paths if p.is_relative_to(self._clone)]

    def _say(self, text: str, message_id: str | None) -> None:
        if self._message_over or message_id != self._message_id:
            self.flush()
            self._words, self._message_id, self._message_over = self._excerpt(), message_id, False
        self._words.add(text)
        self._unsaid.add(text)
        if self._quiet:
            self._quiet.cancel()
        self._quiet = asyncio.get_running_loop().call_later(QUIET_SECONDS, self._flush_at_pause)

    def _flush_at_pause(self) -> None:
        """Not in the middle of a secret, whose halves would each pass for ordinary text."""
        starts = tuple(secret[:end] for secret in self._secrets for end in range(3, len(secret)))
        if not str(self._unsaid).endswith(starts):
            self.flush()

    def _announce(self, call: ToolCall) -> None:
        self.flush()
        command = call.command or call.title
        self._listener.log(Entry(kind=EntryKind.PROGRESS, title="Still running", command=command))

    def _finish(self, call_id: str, status: str) -> None:
        call = self._calls.pop(call_id)
        if call.slow:
            call.slow.cancel()
        done = status == "completed"
        if call.command or call.kind == "execute":
            self._listener.log(
                Entry(
                    kind=EntryKind.PROGRESS,
                    title="Ran a command" if done or call.exit_code else f"Command {status}",
                    command=call.command or call.title,
                    output=self.clean(COLOURS.sub("", str(call.output) or call.result)),
                    exit_code=call.exit_code,
                )
            )
        elif call.kind in EDITS and done and call.paths:
            paths = self.paths_in_clone(call)
            self.has_edited |= bool(paths)
            named = ", ".join(paths) or f"{Path(call.paths[0]).name}, outside the clone"
            self.log(EntryKind.PROGRESS, f"{EDITS[call.kind]} {named}")
        elif call.title and call.kind not in ("think", "switch_mode") and status != "unfinished":
            title = call.title if done else f"Failed: {call.title}"
            self.log(EntryKind.PROGRESS, title, "" if done else call.result)
        if call.kind in (*EDITS, "execute"):
            self._listener.edited()

    def _step(self, entry: schema.PlanEntry) -> Step:
        return Step(title=self.clean(entry.content, LONGEST_LINE), status=StepStatus(entry.status))

    def _excerpt(self, limit: int = LONGEST_TEXT, text: str = "") -> Excerpt:
        return Excerpt(limit, self._secrets, text)
