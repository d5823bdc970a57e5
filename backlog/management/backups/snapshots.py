"""Copying a SQLite database that may be in use."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings

from backlog.models import BacklogItem


@contextmanager
def snapshot(database: Path, *, within: Path) -> Iterator[Path]:
    """A private copy as of one moment, which is removed afterwards. Writers are not held up."""
    with TemporaryDirectory(prefix=".dispatcher-", dir=within) as folder:
        copy = Path(folder, "partial.sqlite3")
        copy.touch(mode=0o600)
        with closing(
            sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)
        ) as source:
            # VACUUM would report a file that is cut short as trouble with the copy.
            source.execute("SELECT count(*) FROM sqlite_master").fetchall()
            source.execute("VACUUM INTO ?", [str(copy)])
        yield copy


def back_up(target: Path) -> int:
    """Give the number of items saved. `target` appears only once it is whole and on disk."""
    with snapshot(Path(settings.DATABASES["default"]["NAME"]), within=target.parent) as copy:
        with closing(sqlite3.connect(copy)) as saved:
            [(items,)] = saved.execute(f"SELECT count(*) FROM {BacklogItem._meta.db_table}")
        with copy.open("r+b") as file:
            os.fsync(file.fileno())
        copy.rename(target)
    return int(items)
