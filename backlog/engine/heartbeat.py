from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from backlog.models import AgentSession, Installation

MISSED_TICKS = 3


def beat() -> None:
    """Show that the poller is alive, and forgive sessions any time when it was not."""
    now, previous = timezone.now(), Installation.load().polled_at
    interval = timedelta(seconds=settings.POLL_SECONDS)
    with transaction.atomic():
        # Guarded, so that two beats cannot both forgive the same gap.
        first = Installation.objects.filter(polled_at=previous).update(polled_at=now)
        if first and previous and now - previous > interval * MISSED_TICKS:
            AgentSession.objects.open().filter(failing_since__lte=previous + interval).update(
                failing_since=F("failing_since") + (now - previous - interval)
            )
