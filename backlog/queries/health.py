from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from backlog.models import Installation

MISSED_TICKS = 6
SHORTEST_SILENCE = timedelta(seconds=15)


def poller_silent_since(installation: Installation | None = None) -> datetime | None:
    """When the poller was last heard from, if that is too long ago."""
    installation = installation or Installation.load()
    heard_at = installation.polled_at or installation.created_at
    patience = max(timedelta(seconds=settings.POLL_SECONDS * MISSED_TICKS), SHORTEST_SILENCE)
    # A time ahead of the clock, which has been set back, would be replaced at the next tick.
    return heard_at if abs(timezone.now() - heard_at) > patience else None
