import logging

from celery import current_app
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)


def wake(task: str, *args: str) -> bool:
    """Ask a worker to look at the database now. If the broker is down, a later tick will."""
    try:
        current_app.signature(f"backlog.{task}", args=args).apply_async(expires=60)
    except OperationalError:
        logger.warning("The broker is unreachable, so %s waits for the next tick.", task)
        return False
    return True
