"""SQLite has one writer at a time, and one that waits too long for its turn gives up.

Only entry points make a refusal of that. In a worker it stays an error, which ends the round and
condemns no session.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, connection

from backlog.core.refusals import Refusal

BRIEF_WAIT_MS = 500


class Busy(Refusal):
    def __init__(self) -> None:
        super().__init__(
            "The board is busy saving something large, such as an import. Try again in a minute."
        )


def is_busy(error: Exception) -> bool:
    code = getattr(error.__cause__, "sqlite_errorcode", 0)
    # The higher bits only say in what way.
    return isinstance(error, OperationalError) and code & 0xFF == sqlite3.SQLITE_BUSY


@contextmanager
def refusing_when_busy() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        if is_busy(error):
            raise Busy from error
        raise


@contextmanager
def unless_busy() -> Iterator[None]:
    """For bookkeeping that is not worth keeping a reader waiting."""
    if connection.vendor != "sqlite":
        yield
        return
    connection.ensure_connection()
    database = connection.connection
    (usual,) = database.execute("PRAGMA busy_timeout").fetchone()
    database.execute(f"PRAGMA busy_timeout = {min(usual, BRIEF_WAIT_MS)}")
    try:
        yield
    except OperationalError as error:
        if not is_busy(error):
            raise
    finally:
        database.execute(f"PRAGMA busy_timeout = {usual}")
