"""Claims on work, so that any number of workers and beats can run side by side."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import DatabaseError, IntegrityError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from backlog.models import Lease

TERM = timedelta(seconds=15)
RENEW_SECONDS = 4.0

logger = logging.getLogger(__name__)


@contextmanager
def lease(name: str) -> Iterator[bool]:
    """Say whether we got the lease, and keep it renewed until the block ends."""
    holder = uuid.uuid4()
    if not _acquire(name, holder):
        yield False
        return
    ours, released = Lease.objects.filter(name=name, holder=holder), threading.Event()
    threading.Thread(target=_renew, args=(ours, released), daemon=True).start()
    try:
        yield True
    finally:
        released.set()
        ours.delete()


def _acquire(name: str, holder: uuid.UUID) -> bool:
    now = timezone.now()
    try:
        with transaction.atomic():
            Lease.objects.filter(name=name, expires_at__lte=now).delete()
            Lease.objects.create(name=name, holder=holder, expires_at=now + TERM)
    except IntegrityError:
        return False
    return True


def _renew(ours: QuerySet[Lease], released: threading.Event) -> None:
    while not released.wait(RENEW_SECONDS):
        try:
            ours.update(expires_at=timezone.now() + TERM)
        except DatabaseError as error:
            logger.warning("A lease could not be renewed: %s", error)
        finally:
            connection.close()
