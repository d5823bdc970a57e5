"""Who is calling, and how a call reaches the database."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from anyio import to_thread
from django.db import connections

from backlog.operations.actors import Actor

T = TypeVar("T")

caller: ContextVar[Actor] = ContextVar("caller")


async def in_thread(work: Callable[[], T]) -> T:
    """Run blocking work, and leave no database connection open behind it."""

    def run() -> T:
        try:
            return work()
        finally:
            connections.close_all()

    return await to_thread.run_sync(run)
