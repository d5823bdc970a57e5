from datetime import UTC, datetime
from typing import Any

from celery import beat

from dispatcher.celery import OVERDUE


class Scheduler(beat.Scheduler):
    """Celery's own waits for a clock that was set back to catch up, and sends nothing till then."""

    def tick(self, *args: Any, **kwargs: Any) -> float:
        now = datetime.now(UTC)
        ahead = [entry for entry in self.schedule.values() if (entry.last_run_at or now) > now]
        if ahead:
            for entry in ahead:
                entry.last_run_at = OVERDUE
            self.populate_heap()
        return super().tick(*args, **kwargs)
