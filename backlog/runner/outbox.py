"""A claim's news: gathered into numbered reports, spooled to disk, and sent in order."""

import asyncio
import logging
import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from backlog.runner.board import Board, BoardTrouble, pause_after
from backlog.runner.messages import (
    LARGEST_REPORT,
    LONGEST_LINE,
    LONGEST_TEXT,
    MOST_ENTRIES,
    Entry,
    EntryKind,
    Report,
    Stage,
)
from backlog.runner.record import Record, write_whole
from backlog.text.storable import storable

logger = logging.getLogger("runner")

GAP_SECONDS = 0.25
LOG_ENTRIES = 2_000
LOG_CHARACTERS = 5_000_000
REFUSED = (400, 413)
URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]{3,}(?=@)")


def cut(text: str, limit: int = LONGEST_TEXT) -> str:
    """The start and the end say the most."""
    if len(text) > limit:
        mark = " [cut] "
        half = (limit - len(mark)) // 2
        text = text[:half] + mark + text[-half:]
    return storable(text)


class Outbox:
    def __init__(self, record: Record, board: Board, secrets: Sequence[str]) -> None:
        self.record, self.claim, self.board, self.secrets = record, record.claim, board, secrets
        self.spool = record.folder / "reports" / str(self.claim.assignment.claim)
        self.stage = self.claim.waiting or Stage.PREPARING
        self.entries: list[Entry] = []
        self.entries_bytes = 0
        self.changes: dict[str, Any] = {}
        self.has_news, self.has_reports = asyncio.Event(), asyncio.Event()

        self.queue = deque(sorted(int(file.stem) for file in self.spool.glob("*.json")))
        self.claim.reports = max([self.claim.reports, *self.queue])
        # Reports that the disk had no room for.
        self.in_memory: dict[int, bytes] = {}
        # The last report that the board may have.
        self.shown = self.queue[0] if self.queue else self.claim.reports

    def update(self, stage: Stage | None = None, **changes: Any) -> None:
        """Fields of the next report."""
        if diff := changes.get("diff"):
            changes["diff"] = self._without_secrets(diff)
        self.stage = stage or self.stage
        self.changes |= changes
        self.has_news.set()

    def note(self, title: str, text: str = "") -> None:
        """The runner's own news."""
        self.log(Entry(kind=EntryKind.PROGRESS, title=cut(title, LONGEST_LINE), text=cut(text)))

    def log(self, entry: Entry) -> None:
        if entry.kind is not EntryKind.USER_MESSAGE:
            fields = entry.model_dump(include={"title", "text", "command", "output"})
            entry = entry.model_copy(update={k: self.redact(v) for k, v in fields.items()})
        size = len(entry.model_dump_json().encode())
        if len(self.entries) == MOST_ENTRIES or self.entries_bytes + size > LARGEST_REPORT // 4:
            self.seal()
        self.entries.append(entry)
        self.entries_bytes += size
        self.has_news.set()

    def log_if_room(self, entry: Entry) -> bool:
        """For the agent's own output, of which there may be no end."""
        if self._log_is_full():
            return False
        self.log(entry)
        self.claim.log_entries += 1
        self.claim.log_characters += len(entry.text) + len(entry.command) + len(entry.output)
        if self._log_is_full():
            self.note("The log is full", "The agent works on. Plans and questions will still show.")
        return True

    def redact(self, text: str) -> str:
        return URL_CREDENTIALS.sub("***", self._without_secrets(text))

    def seal(self) -> int:
        """Make a report of the news so far, and give its number."""
        # A diff goes apart from a long log, since together they could be too large.
        if self.entries and "diff" in self.changes:
            self._enqueue(self._number(self.stage, entries=self.entries))
            self.entries = []
        self._enqueue(self._number(self.stage, entries=self.entries, **self.changes))
        self.entries, self.entries_bytes, self.changes = [], 0, {}
        self.has_news.clear()
        return self.claim.reports

    def flush(self) -> None:
        if self.entries or self.changes:
            self.seal()

    def end(self, stage: Stage, **fields: Any) -> None:
        """The ending is small and alone, so that no refusal of a log can take it along."""
        self.flush()
        texts = {name: self.redact(cut(fields.get(name, ""))) for name in ("summary", "failure")}
        self.claim.ending = self._number(stage, **fields | texts)
        self.record.save_if_possible()
        self.has_reports.set()

    async def deliver(self) -> None:
        """Returns once the board has the ending."""
        gathering = asyncio.create_task(self._gather())
        try:
            while self.queue or not self.claim.ending:
                if self.queue:
                    await self._deliver_next()
                else:
                    self.has_reports.clear()
                    await self.has_reports.wait()
            ending = self.claim.ending
            if not await self._send(ending.number, ending.model_dump_json().encode()):
                plain = {"summary": "", "failure": cut(ending.failure, LONGEST_LINE)}
                bare = ending.model_copy(update=plain)
                await self._send(ending.number, bare.model_dump_json().encode())
        finally:
            gathering.cancel()

    async def _gather(self) -> None:
        while await self.has_news.wait() and not self.claim.ending:
            # While the board is behind, a newer diff replaces the last instead of queueing.
            if self.entries or not self.queue:
                self.seal()
            await asyncio.sleep(GAP_SECONDS)

    async def _deliver_next(self) -> None:
        number = self.queue[0]
        file = self.spool / f"{number}.json"
        with suppress(OSError):
            if not await self._send(number, self.in_memory.pop(number, b"") or file.read_bytes()):
                logger.warning(
                    "The board refused a part of the log of %s.", self.record.folder.name
                )
            file.unlink()
        self.queue.popleft()

    async def _send(self, number: int, report: bytes) -> bool:
        """Tries until the board takes it, or refuses it for good."""
        failures = count(1)
        while True:
            before, self.shown = self.shown, number
            try:
                await self.board.report(report)
            except BoardTrouble as trouble:
                if trouble.status in REFUSED:
                    return False
                if trouble.unsent:
                    self.shown = before
                await asyncio.sleep(pause_after(next(failures)))
            else:
                return True

    def _number(self, stage: Stage, **fields: Any) -> Report:
        claim = self.claim
        claim.reports += 1
        return Report(
            job=claim.assignment.job,
            claim=claim.assignment.claim,
            number=claim.reports,
            obeyed=claim.obeyed,
            stage=stage,
            tokens=claim.tokens,
            cost_usd=claim.cost_usd,
            **fields,
        )

    def _enqueue(self, report: Report) -> None:
        content = report.model_dump_json().encode()
        try:
            self.record.save(durable=False)  # First, so that no number is used twice.
            write_whole(self.spool / f"{report.number}.json", content, durable=False)
        except OSError:
            self.in_memory[report.number] = content
        self.queue.append(report.number)
        self.has_reports.set()

    def _log_is_full(self) -> bool:
        return self.claim.log_entries >= LOG_ENTRIES or self.claim.log_characters >= LOG_CHARACTERS

    def _without_secrets(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text
