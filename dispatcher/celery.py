"""The Celery application: `celery -A dispatcher worker` and `celery -A dispatcher beat`."""

import os
import time
from datetime import UTC, datetime
from typing import Any

from celery import Celery, signals
from django.conf import settings

from dispatcher.data_folder import DataFolder
from dispatcher.environment import BadConfiguration

BEAT_GRACE_SECONDS = 30
EXPIRY_SECONDS = 3600
# As a task's last run, this has beat send it at once.
OVERDUE = datetime.fromtimestamp(0, UTC)

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dispatcher.settings")

app = Celery("dispatcher")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["backlog"])
app.add_defaults(
    lambda: {
        "beat_schedule": {
            "tick": {
                "task": "backlog.tick",
                "schedule": settings.POLL_SECONDS,
                "last_run_at": OVERDUE,
                "options": {"expires": max(settings.POLL_SECONDS, 5)},
            },
            "remove_expired": {
                "task": "backlog.remove_expired",
                "schedule": EXPIRY_SECONDS,
                "last_run_at": OVERDUE,
                "options": {"expires": EXPIRY_SECONDS},
            },
        },
    }
)


@signals.setup_logging.connect
def keep_django_logging(**_: Any) -> None:
    """Celery replaces the logging configuration unless this signal has a receiver."""


@signals.beat_init.connect
def show_signs_of_life(**_: Any) -> None:
    """For a separate beat's health check: each tick dates a file to when silence means trouble."""
    if not settings.REDIS_URL:
        return
    file = DataFolder(settings.DATA_DIR).private_file("beat.alive")

    @signals.after_task_publish.connect(weak=False)
    def postpone(**_: Any) -> None:
        deadline = time.time() + settings.POLL_SECONDS + BEAT_GRACE_SECONDS
        os.utime(file, (deadline, deadline))


@signals.celeryd_init.connect
def require_redis(**_: Any) -> None:
    """Without a shared broker, a separate worker would wait for ever and look healthy."""
    if not settings.REDIS_URL:
        raise BadConfiguration(
            "A separate worker needs REDIS_URL. Without Redis, `dispatcher serve` runs its own."
        )


@signals.celeryd_init.connect
def drop_held_messages(**_: Any) -> None:
    """When Redis goes, Kombu tries to hand back the messages that it holds, and that ends the
    worker. They only wake it, so the next tick replaces them."""
    from kombu.transport.redis import Channel

    Channel.do_restore = False
