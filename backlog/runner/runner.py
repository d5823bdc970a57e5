"""The runner's loop: check in, act on the orders, wait for the bell."""

import asyncio
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from uuid import UUID, uuid4

from filelock import FileLock, Timeout

from backlog.runner.board import Board, BoardTrouble, pause_after
from backlog.runner.disk import Disk
from backlog.runner.job import Job
from backlog.runner.messages import Assignment, CheckIn, Holding, Offer, Orders
from backlog.runner.mirror import Mirror, end_leftover_git
from backlog.runner.record import Claim, Record, write_whole
from backlog.runner.sandbox import end_leftovers
from backlog.runner.settings import Mistake, Settings

logger = logging.getLogger("runner")

TIDY_SECONDS = 60
FAREWELL_SECONDS = 2
# Between check-ins, however often the bell rings.
BREATH_SECONDS = 0.05


class Runner:
    def __init__(self, settings: Settings, board: Board, *, confined: bool) -> None:
        self.settings, self.board, self.confined = settings, board, confined
        self.version = version("backlog-dispatcher")
        self.versions = {name: program.version() for name, program in settings.programs.items()}
        self.models: dict[str, list[str]] = {}
        self.mirrors: dict[tuple[str, str], Mirror] = {}
        self.disk = Disk(settings, self._in_use)
        self.jobs: dict[UUID, Job] = {}
        self.tasks: dict[UUID, asyncio.Task[None]] = {}
        self.released = asyncio.Event()

    async def run(self) -> None:
        """Until it is cancelled, which leaves every job ready to resume."""
        with self._work_dir() as self.instance:
            self._recall_jobs()
            tidying = asyncio.create_task(self._keep_tidy())
            try:
                await self._serve()
            finally:
                tasks = [tidying, *self.tasks.values()]
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                with suppress(BoardTrouble, TimeoutError):
                    async with asyncio.timeout(FAREWELL_SECONDS):
                        await self.board.check_in(self._state(leaving=True))

    async def _serve(self) -> None:
        failures, said = 0, ""
        while True:
            try:
                self.released.clear()
                state = self._state()
                orders = await self.board.check_in(state)
                news = state.problem or f"Working for the board at {self.board.address}."
                if news != said:
                    logger.info("%s", said := news)
                self._obey(orders)
                await asyncio.sleep(BREATH_SECONDS)
                # The board repeats its orders until it hears that they arrived.
                if self._holding() == state.holding:
                    await self._wait(orders.bell)
                failures = 0
            except BoardTrouble as trouble:
                if trouble.status == 401:
                    raise Mistake(str(trouble)) from None
                if str(trouble) != said:
                    logger.warning("%s Trying again.", said := str(trouble))
                failures += 1
                await asyncio.sleep(pause_after(failures))

    async def _wait(self, bell: int) -> None:
        """For the bell, or for a slot to come free."""
        waits = [
            asyncio.create_task(each) for each in (self.board.wait(bell), self.released.wait())
        ]
        try:
            done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
        finally:
            for wait in waits:
                wait.cancel()

    def _state(self, *, leaving: bool = False) -> CheckIn:
        return CheckIn(
            instance=self.instance,
            version=self.version,
            sandboxed=self.confined,
            slots=self.settings.slots,
            offers=[
                Offer(
                    agent=name,
                    version=self.versions[name],
                    hosts=list(program.hosts),
                    models=self.models.get(name, []),
                    missing_key=program.keys[0] if program.missing_key() else "",
                )
                for name, program in self.settings.programs.items()
            ],
            holding=self._holding(),
            problem=self.disk.problem(),
            leaving=leaving,
        )

    def _holding(self) -> list[Holding]:
        return [
            Holding(job=id, claim=job.assignment.claim, heard=job.claim.heard)
            for id, job in self.jobs.items()
        ]

    def _obey(self, orders: Orders) -> None:
        for assignment in orders.start:
            self._accept(assignment)
        for instruction in orders.instructions:
            job = self.jobs.get(instruction.job)
            if job and job.assignment.claim == instruction.claim:
                job.exchange.hear(instruction)
        for id in orders.stop:
            if id in self.jobs:
                self.jobs[id].stop()
        # Only now, so that a job which was stopped while the runner was away does not resume.
        for id, job in self.jobs.items():
            if id not in self.tasks:
                self._start(job)

    def _accept(self, assignment: Assignment) -> None:
        id = assignment.job
        folder = self.settings.jobs / str(id)
        held = self.jobs.get(id)
        record = held.record if held else Record.read(folder)
        seen = record.claim.assignment.claim if record else -1

        if record and assignment.claim == seen and not held:
            self.jobs[id] = self._job(record)
            self.jobs[id].repeat_ending(above=assignment.reported)
        elif assignment.claim > seen:
            claim = Claim(assignment=assignment, reports=assignment.reported)
            if record:
                record.claim = claim
            else:
                record = Record(folder=folder, claim=claim)
                record.ready = record.unpushed = record.workspace.exists()
            self.jobs[id] = self._job(record)
            self._start(self.jobs[id], lost=assignment.reported > 0)

    def _start(self, job: Job, *, lost: bool = False) -> None:
        id = job.assignment.job
        if outranked := self.tasks.get(id):
            outranked.cancel()
        self.tasks[id] = asyncio.create_task(self._hold(job, lost, after=outranked))

    async def _hold(self, job: Job, lost: bool, *, after: asyncio.Task[None] | None) -> None:
        if after:
            await asyncio.wait([after])
        await job.run(lost=lost)
        job.claim.released = True
        job.record.save_if_possible()
        shutil.rmtree(job.outbox.spool.parent, ignore_errors=True)
        del self.jobs[job.assignment.job], self.tasks[job.assignment.job]
        self.released.set()

    def _job(self, record: Record) -> Job:
        repo = record.claim.assignment.repo
        url = self.settings.git_url.replace("{repo}", repo) or record.claim.assignment.git_url
        mirror = self.mirrors.setdefault((repo, url), Mirror(self.settings, repo, url))
        return Job(record, self.settings, self.board, mirror, self.models, confined=self.confined)

    def _recall_jobs(self) -> None:
        end_leftover_git(self.settings.mirrors)
        for folder in self.settings.jobs.glob("*"):
            record = Record.read(folder)
            if record and not record.claim.released:
                end_leftovers(record.workspace)
                self.jobs[record.claim.assignment.job] = self._job(record)

    def _in_use(self) -> set[Path]:
        return {path for job in self.jobs.values() for path in (job.record.folder, job.mirror.path)}

    async def _keep_tidy(self) -> None:
        while True:
            try:
                await self.disk.tidy()
            except OSError as error:
                logger.warning("Could not tidy the work folder: %s", error)
            await asyncio.sleep(TIDY_SECONDS)

    @contextmanager
    def _work_dir(self) -> Iterator[UUID]:
        """Take the work folder for this process alone, and give the identity that it holds."""
        folder = self.settings.work_dir
        lock, file = FileLock(folder / "runner.lock", blocking=False), folder / "instance"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock.acquire()
            if not file.exists():
                write_whole(file, str(uuid4()).encode())
            instance = UUID(file.read_text().strip())
        except Timeout:
            raise Mistake(
                f"Another runner is using {folder}. Give each its own work_dir."
            ) from None
        except OSError as error:
            raise Mistake(f"Cannot use {folder} as work_dir: {error.strerror}.") from None
        except ValueError:
            raise Mistake(f"{file} is damaged. Delete it, and start again.") from None
        try:
            yield instance
        finally:
            lock.release()
