"""Keeps the work folder within its limits, without touching work whose keeping was promised."""

import asyncio
import logging
import shutil
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path
from subprocess import DEVNULL, PIPE
from uuid import uuid4

from backlog.runner.record import Record
from backlog.runner.settings import Settings

logger = logging.getLogger("runner")

GB = 10**9


class Disk:
    def __init__(self, settings: Settings, in_use: Callable[[], Collection[Path]]) -> None:
        self.settings, self.in_use = settings, in_use
        self.overfull = False
        # Measuring is slow, so it is done once for each time that a folder was used.
        self.sizes: dict[tuple[Path, datetime], int] = {}

    def problem(self) -> str:
        """Why no new work can be taken, if so."""
        settings = self.settings
        if self._shortage() > 0:
            return (
                f"Its disk has less than {settings.min_free_gb:g} GB free. "
                f"Make room for {settings.work_dir}."
            )
        if self.overfull:
            return (
                f"It keeps more than {settings.max_disk_gb:g} GB of unpushed work. "
                f"Raise max_disk_gb, or delete what is not wanted from {settings.jobs}."
            )
        return ""

    async def tidy(self) -> None:
        """Delete what has had its time, and then the oldest of what can be made again."""
        now, keep = datetime.now(UTC), timedelta(days=self.settings.keep_days)
        spare: list[tuple[Path, datetime]] = []
        promised: list[tuple[Path, datetime]] = []

        for folder in self.settings.jobs.glob("*"):
            await asyncio.sleep(0)
            if folder in self.in_use():
                continue
            record = Record.read(folder)
            until = (record and record.kept_until) or changed_at(folder) + keep
            if until <= now:
                logger.info("Deleting %s, which was kept until %s.", folder, moment(until))
                self._discard(folder)
            elif not record:
                promised.append((folder, until))
            elif record.workspace.exists():
                (promised if record.unpushed else spare).append((record.workspace, until))
        for mirror in self.settings.mirrors.glob("*"):
            if mirror not in self.in_use():
                if (until := changed_at(mirror) + keep) <= now:
                    self._discard(mirror)
                else:
                    spare.append((mirror, until))
        await self._empty_trash()

        self.sizes = {key: self.sizes.get(key) or await size_of(key[0]) for key in spare + promised}
        limit = self.settings.max_disk_gb * GB
        self.overfull = sum(self.sizes[key] for key in promised) > limit
        excess = max(sum(self.sizes.values()) - limit, self._shortage())
        for path, until in sorted(spare, key=lambda key: key[1]):
            if excess > 0 and self._is_still_spare(path):
                self._discard(path)
                excess -= self.sizes[path, until]
        await self._empty_trash()

    def _is_still_spare(self, path: Path) -> bool:
        """A follow-up may have come while the sizes were measured."""
        record = Record.read(path.parent)
        return {path, path.parent}.isdisjoint(self.in_use()) and not (record and record.unpushed)

    def _discard(self, path: Path) -> None:
        """In one step, so that nothing ever finds half of it."""
        path.rename(self.settings.work_dir / f"trash-{uuid4().hex}")

    async def _empty_trash(self) -> None:
        for trash in self.settings.work_dir.glob("trash-*"):
            await remove(trash)

    def _shortage(self) -> float:
        return self.settings.min_free_gb * GB - shutil.disk_usage(self.settings.work_dir).free


def moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


def changed_at(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


async def remove(folder: Path) -> None:
    """Even with read-only folders in it, as Go's module cache has."""
    if folder.exists():
        await output_of("chmod", "-R", "u+rwX", folder)
        await output_of("rm", "-rf", folder)


async def size_of(folder: Path) -> int:
    kilobytes, *_ = (await output_of("du", "-sk", folder)).split() or [b"0"]
    return int(kilobytes) * 1024


async def output_of(*command: str | Path) -> bytes:
    process = await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=DEVNULL)
    return (await process.communicate())[0]
