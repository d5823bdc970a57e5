"""One claim on a job, held until the board has its ending. However it goes, there is one."""

import asyncio
import errno
import logging
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from backlog.runner.board import Board
from backlog.runner.clone import Clone
from backlog.runner.conversation import AgentFailed
from backlog.runner.disk import moment
from backlog.runner.exchange import Exchange
from backlog.runner.messages import Blame, Stage
from backlog.runner.mirror import GitFailed, Mirror
from backlog.runner.outbox import Outbox
from backlog.runner.programs import Program
from backlog.runner.record import Next, Record
from backlog.runner.sandbox import Sandbox, SandboxUnavailable
from backlog.runner.settings import Settings
from backlog.runner.work import Failed, Work

logger = logging.getLogger("runner")

MOST_RESTARTS = 3
LOOK_SECONDS = 5
DISK_FULL = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))


class Job:
    def __init__(
        self,
        record: Record,
        settings: Settings,
        board: Board,
        mirror: Mirror,
        models: dict[str, list[str]],
        *,
        confined: bool,
    ) -> None:
        self.record, self.claim, self.assignment = record, record.claim, record.claim.assignment
        self.settings, self.mirror, self.models, self.confined = settings, mirror, models, confined
        self.outbox = Outbox(record, board, settings.secrets)
        self.exchange = Exchange(record, self.outbox)
        self.working: asyncio.Task[None] | None = None
        self.clone: Clone | None = None

    async def run(self, *, lost: bool = False) -> None:
        delivering = asyncio.create_task(self.outbox.deliver())
        try:
            if not self.claim.ending:
                await self._reach_an_ending(lost)
            await delivering
        except asyncio.CancelledError:
            self.claim.restarts = 0  # Only a crash counts against it.
            self.outbox.flush()
            self.record.save_if_possible()
            raise
        finally:
            delivering.cancel()

    def stop(self) -> None:
        if not (self.claim.must_stop or self.claim.ending):
            self.claim.must_stop = True
            if self.working:
                self.working.cancel()
            self.record.save_if_possible()

    def repeat_ending(self, *, above: int) -> None:
        """For a board that offers a claim again, as one restored from a backup does."""
        claim = self.claim
        claim.released, claim.reports = False, max(claim.reports, above) + 1
        if claim.ending:
            claim.ending = claim.ending.model_copy(update={"number": claim.reports})

    async def _reach_an_ending(self, lost: bool) -> None:
        logger.info("Working on %s for %s.", self.assignment.job, self.assignment.repo)
        self.working = asyncio.create_task(self._work(lost))
        if self.claim.must_stop:
            self.working.cancel()
        try:
            await self.working
        except asyncio.CancelledError:
            holder = asyncio.current_task()
            if holder and holder.cancelling():
                raise
            await self._look_for_work()
            self._end(Stage.STOPPED)
        except Exception as error:
            failure = self._explain(error)
            await self._look_for_work()
            self._end(Stage.FAILED, str(failure), failure.blame)
        else:
            self._end(Stage.FINISHED)

    async def _work(self, lost: bool) -> None:
        claim, record = self.claim, self.record
        if lost:
            raise Failed(
                "The runner has lost its record of this task, and will not risk doing it twice. "
                f"See whether {self.assignment.branch} was pushed, and if not, dispatch it again."
            )
        if claim.restarts > MOST_RESTARTS:
            raise Failed(
                f"The runner crashed {claim.restarts} times during this task. Look in its log and "
                "at its machine's memory, and then try again."
            )
        program = self._permitted_program()
        if claim.next is not Next.PREPARE and not claim.waiting:
            self.outbox.update(Stage.WORKING)
            self.outbox.note("The runner was restarted, and has resumed the task")
        claim.restarts += not claim.waiting
        record.kept_until = None
        record.save()

        incoming = record.folder / "incoming"
        incoming.mkdir(exist_ok=True)
        sandbox = Sandbox(
            confined=self.confined,
            folder=record.workspace,
            hosts=program.hosts,
            hidden=self.settings.hidden,
            readable=[*self.settings.readable, incoming],
            on_blocked=self._note_blocked,
        )
        self.clone = Clone(sandbox, self.mirror, incoming=incoming, outgoing=record.folder)
        await Work(program, self.clone, self.exchange, self.models).do()

    async def _look_for_work(self) -> None:
        """A turn that was cut short may have written nothing. In any doubt, the clone is kept."""
        record = self.record
        if self.clone and record.ready and record.unpushed:
            with suppress(GitFailed, SandboxUnavailable, OSError):
                async with asyncio.timeout(LOOK_SECONDS):
                    delivered = record.remote_tip or record.base_tip
                    record.unpushed = await self.clone.has_work(beyond=delivered)

    def _permitted_program(self) -> Program:
        """The settings may have changed since the board was told of them."""
        assignment = self.assignment
        program = self.settings.programs.get(assignment.agent)
        if not program:
            raise Failed(
                f"The runner no longer offers {assignment.agent}. "
                "Run `dispatcher runner check` on it.",
                Blame.RUNNER,
            )
        if not (self.confined or assignment.may_be_unconfined):
            raise Failed(
                "The runner has no sandbox now, which nobody consented to for this task. "
                "Start it without --no-sandbox, or consent again."
            )
        if wider := sorted(set(program.hosts) - set(assignment.hosts)):
            raise Failed(
                f"The runner now allows {', '.join(wider)}, which nobody consented to for this "
                "task. Take that out of its settings, or consent again."
            )
        return program

    def _note_blocked(self, host: str) -> None:
        self.outbox.note(
            f"The sandbox blocked {host}",
            "If the task needs it, add it to `allow_hosts` in the runner's settings.",
        )

    def _explain(self, error: Exception) -> Failed:
        if any(phrase in str(error) for phrase in DISK_FULL):
            advice = f"Make room for {self.settings.work_dir}, and try again."
            return Failed(f"The runner's disk is full. {advice}", Blame.RUNNER)
        match error:
            case Failed() | AgentFailed():
                return Failed(str(error), error.blame)
            case GitFailed():
                return Failed(f"git failed on the task's clone. Try again. git said:\n{error}")
            case SandboxUnavailable() | OSError():
                advice = "Run `dispatcher runner check` on it."
                return Failed(f"The runner cannot work. {advice}\n{error}", Blame.RUNNER)
        logger.error("%s failed unexpectedly.", self.assignment.job, exc_info=error)
        return Failed(f"The runner met an unexpected {type(error).__name__}. Its log has more.")

    def _end(self, stage: Stage, failure: str = "", blame: Blame = Blame.TASK) -> None:
        claim, record = self.claim, self.record
        record.kept_until = datetime.now(UTC) + timedelta(days=self.settings.keep_days)
        if record.unpushed:
            kept = (
                f"Any work that was not pushed is kept on the runner, in "
                f"{record.workspace / 'clone'}, until {moment(record.kept_until)}."
            )
            if stage is Stage.STOPPED:
                self.outbox.note("Stopped", kept)
            failure = f"{failure}\n\n{kept}".strip()
        self.outbox.end(
            stage,
            pushed=bool(record.remote_tip),
            changed=claim.changed,
            summary=claim.summary,
            check=record.check,
            failure=failure,
            blame=blame,
        )
        cause = " | ".join(filter(None, self.outbox.redact(failure).splitlines()))
        logger.info("%s", f"{self.assignment.job} {stage}. {cause}".strip())
