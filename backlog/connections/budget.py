"""Who may still call an agent as its request budget runs low."""

from datetime import timedelta
from enum import IntEnum

from django.utils import timezone

from backlog.models import AgentAccount


class Errand(IntEnum):
    """The value is how many seconds' worth of requests may be owed before this one has to wait."""

    COPY_HISTORY = 5
    READ_ACTIVITIES = 10
    SEARCH = 20
    READ_SESSION = 30
    POLL = 60
    SEND = 120


def may_call(agent: str, errand: Errand) -> bool:
    account, now = AgentAccount.objects.filter(pk=agent).first(), timezone.now()
    if account is None or account.rejected_at or account.is_backing_off:
        return False
    burst = account.profile.burst_seconds
    # Half of any burst is kept for sending.
    owed = timedelta(seconds=min(errand, burst if errand == Errand.SEND else burst / 2))
    return account.budget_spent_until <= now + owed
