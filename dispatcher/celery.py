"""The Celery application: `celery -A dispatcher worker` and `celery -A dispatcher beat`."""

import os
from datetime import UTC, datetime
from typing import Any

from celery import Celery, signals
from django.conf import settings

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
                "last_run_at": datetime.fromtimestamp(0, UTC),  # Overdue, so it runs at start.
                "options": {"expires": max(settings.POLL_SECONDS, 5)},
            },
        },
    }
)


@signals.setup_logging.connect
def keep_django_logging(**_: Any) -> None:
    """Celery replaces the logging configuration unless this signal has a receiver."""
