"""Waits on an agent, and turns its errors, its silence and its death into a failure."""

import asyncio
import json
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from acp import RequestError
from pydantic import ValidationError

from backlog.runner.messages import Blame
from backlog.runner.programs import Program
from backlog.runner.sandbox import Running
from backlog.runner.transcript import Transcript
from backlog.runner.verdicts import LONGEST_COMPLAINT, AgentFailed, from_error
from backlog.runner.wire import Wire

T = TypeVar("T")

EXIT_SECONDS = 1


class Watchdog:
    def __init__(
        self,
        program: Program,
        process: Running,
        wire: Wire,
        transcript: Transcript,
        silence_seconds: float,
    ) -> None:
        self._program, self._process, self._wire = program, process, wire
        self._transcript, self._silence_seconds = transcript, silence_seconds
        self.starting = True
        self._waits: set[asyncio.Future[Any]] = set()
        self._trouble: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    async def call(self, request: Awaitable[T]) -> T:
        """Await the agent's answer for as long as it shows life, or is waiting for a person."""
        task = asyncio.ensure_future(request)
        awaited: list[asyncio.Future[Any]] = [task, self._trouble]
        self._wire.heard_at = time.monotonic()
        try:
            while not task.done():
                silent = 0 if self._waits else time.monotonic() - self._wire.heard_at
                if silent >= self._silence_seconds:
                    raise self._ended(f"said nothing for {self._silence_seconds:g} seconds")
                timeout = self._silence_seconds - silent
                await asyncio.wait(awaited, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
                if self._trouble.done():
                    raise self._trouble.result()
            return await self._explained(task)
        finally:
            task.cancel()

    async def wait_for_person(self, answer: Awaitable[T]) -> T:
        task = asyncio.ensure_future(answer)
        self._waits.add(task)
        try:
            return await task
        finally:
            self._waits.discard(task)
            self._wire.heard_at = time.monotonic()

    def stop_waiting(self) -> None:
        for task in self._waits:
            task.cancel()

    @contextmanager
    def passing_on_trouble(self) -> Iterator[None]:
        """The SDK would only log a handler's exception, such as a full disk, and carry on."""
        try:
            yield
        except Exception as error:
            if not self._trouble.done():
                self._trouble.set_result(error)
            raise RequestError.internal_error() from error

    async def _explained(self, task: asyncio.Future[T]) -> T:
        try:
            return task.result()
        except RequestError as error:
            said = f"{error} {json.dumps(error.data, ensure_ascii=False) if error.data else ''}"
            said = self._transcript.clean(said.strip(), LONGEST_COMPLAINT)
            raise from_error(self._program, said, error.code) from None
        except ValidationError:
            raise self._ended("gave an answer that is not valid ACP") from None
        except ConnectionError:
            try:
                code = await asyncio.wait_for(self._process.wait(), EXIT_SECONDS)
            except TimeoutError:
                raise self._ended("closed its connection") from None
            raise self._ended(f"exited with code {code}") from None

    def _ended(self, how: str) -> AgentFailed:
        complaint = self._transcript.clean(self._process.stderr_tail)[-LONGEST_COMPLAINT:].strip()
        last = f" Its last output was:\n{complaint}" if complaint else ""
        if self.starting:
            advice = "Run `dispatcher runner check` on the runner."
            return AgentFailed(f"While starting, the agent {how}. {advice}{last}", Blame.RUNNER)
        return AgentFailed(f"The agent {how}, so its work was stopped. Try again.{last}")
