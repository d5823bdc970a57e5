"""Carrying on after the machine's clock has been set back."""

import logging
from datetime import datetime, timedelta

from django.db.models import F, Model

from backlog import models
from backlog.core.workers import TERM

# Hosts disagree by a little, and a wait that much longer does no harm.
SMALLEST_STEP = timedelta(seconds=10)

# The times by which work falls due. Those that record what happened stay as they were written.
TIMERS: dict[type[Model], tuple[str, ...]] = {
    models.AgentAccount: (
        *("polled_at", "swept_at", "scanned_at"),
        *("budget_spent_until", "backoff_until", "queue_resumes_at"),
    ),
    models.AgentRequest: ("due_at",),
    models.AgentSession: ("steered_at",),
    models.GitHubAccount: ("backoff_until", "reserved_until"),
    models.IssueWatch: ("due_at",),
    models.Job: ("pull_due_at",),
    models.Merge: ("due_at", "failing_since"),
    models.Notice: ("due_at",),
    models.Poll: (
        *("read_due_at", "viewed_at", "activities_read_at"),
        *("branch_searched_at", "failing_since"),
    ),
    models.PullRequest: (
        *("due_at", "tried_at", "changed_at"),
        *("tend_at", "news_owed_at", "checks_awaited_until"),
    ),
    models.PullWatch: ("due_at",),
    models.Runner: ("seen_at",),
}

logger = logging.getLogger(__name__)


def set_timers_back(*, was: datetime, now: datetime) -> None:
    """Leave each timer the wait that it had left when the clock read `was`."""
    step = was - now
    if step < SMALLEST_STEP:
        return
    logger.warning("The clock was set back by %d s, so timers were too.", step.total_seconds())
    for model, fields in TIMERS.items():
        for field in fields:
            ahead = model._default_manager.filter(**{f"{field}__gt": now})
            ahead.update(**{field: F(field) - step})
    # A whole term, since its holder may be alive, and may have renewed it since the step.
    models.Lease.objects.filter(expires_at__gt=now + TERM).update(expires_at=now + TERM)
