"""Who is calling, and how a call reaches the database."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from django.db import OperationalError, close_old_connections

from backlog.core.actors import Actor
from backlog.core.busy import refusing_when_busy

T = TypeVar("T")

caller: ContextVar[Actor] = ContextVar("caller")

# Each keeps a database connection.
threads = CapacityLimiter(16)

logger = logging.getLogger(__name__)


class DatabaseAway(Exception):
    """Never in the driver's own words, which name hosts and users."""

    def __init__(self) -> None:
        super().__init__(
            "The board's database is not answering, so this call may or may not have taken "
            "effect. In a moment, check, or repeat it with the same request_id."
        )


async def in_thread(work: Callable[[], T]) -> T:
    """Run blocking work, and treat its database connection as a page's would be."""

    def run() -> T:
        try:
            with refusing_when_busy():
                return work()
        except OperationalError as error:
            logger.error("The database did not answer: %s", error)
            raise DatabaseAway from error
        finally:
            close_old_connections()

    return await to_thread.run_sync(run, limiter=threads)
