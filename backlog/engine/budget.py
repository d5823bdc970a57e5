"""Who may still call an agent as its request budget runs low."""

from datetime import timedelta
from enum import IntEnum

from django.utils import timezone

from backlog.agents.registry import PROFILES
from backlog.models import AgentAccount


class Errand(IntEnum):
    """The value is how many seconds' worth of requests may be owed before this one has to wait."""

    COPY_HISTORY = 5
    READ_ACTIVITIES = 10
    READ_SESSION = 30
    POLL = 60
    SEND = 120


def may_call(agent: str, errand: Errand) -> bool:
    now, burst = timezone.now(), PROFILES[agent].burst_seconds
    # Half of any burst is kept for sending.
    owed = timedelta(seconds=min(errand, burst if errand == Errand.SEND else burst / 2))
    return (
        AgentAccount.objects.filter(pk=agent, rejected_at=None, budget_spent_until__lte=now + owed)
        .exclude(backoff_until__gt=now)
        .exists()
    )
