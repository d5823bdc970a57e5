"""Waking workers, and their claims on work, so that any number can run side by side."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from celery import current_app
from django.db import DatabaseError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from kombu.exceptions import OperationalError

from backlog.models import Lease

TERM = timedelta(seconds=15)
RENEW_SECONDS = 4.0

logger = logging.getLogger(__name__)


@contextmanager
def lease(name: str, *, wait_seconds: float = 0) -> Iterator[bool]:
    """Say whether we got the lease, and keep it renewed until the block ends."""
    holder, deadline = uuid.uuid4(), time.monotonic() + wait_seconds
    while not _acquire(name, holder):
        if time.monotonic() >= deadline:
            yield False
            return
        time.sleep(0.05)
    ours, released = Lease.objects.filter(name=name, holder=holder), threading.Event()
    threading.Thread(target=_renew, args=(ours, released), daemon=True).start()
    try:
        yield True
    finally:
        released.set()
        ours.delete()


def _acquire(name: str, holder: uuid.UUID) -> bool:
    # Read first. A board that falls behind asks mostly for leases that are taken, and if each
    # such try queued for SQLite's write lock, it would fall further behind.
    named = Lease.objects.filter(name=name)
    if named.filter(expires_at__gt=timezone.now()).exists():
        return False
    with transaction.atomic():
        now = timezone.now()  # After any wait for the lock, which would use up the term.
        named.filter(expires_at__lte=now).delete()
        claim = Lease(name=name, holder=holder, expires_at=now + TERM)
        Lease.objects.bulk_create([claim], ignore_conflicts=True)
    return named.filter(holder=holder).exists()


def _renew(ours: QuerySet[Lease], released: threading.Event) -> None:
    while not released.wait(RENEW_SECONDS):
        try:
            ours.update(expires_at=timezone.now() + TERM)
        except DatabaseError as error:
            logger.warning("A lease could not be renewed: %s", error)
        finally:
            connection.close()


def wake(task: str, *args: str) -> bool:
    """Ask a worker to look at the database now. If the broker is down, a later tick will."""
    try:
        current_app.signature(f"backlog.{task}", args=args).apply_async(expires=60)
    except OperationalError:
        logger.warning("The broker is unreachable, so %s waits for the next tick.", task)
        return False
    return True
