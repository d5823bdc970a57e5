"""What to say of a pull request."""

from typing import Any, NamedTuple

from django.db.models import Count, Exists, Max, OuterRef, QuerySet

from backlog.forge.types import Checks, Review
from backlog.models import AgentSession, PullRequest

# All that `facts_of` reads, for a page that loads no more than it needs.
FACT_FIELDS = (
    *("state", "draft", "checks", "review", "conflicts", "problem"),
    *("changed_files", "additions", "deletions"),
)


class Fact(NamedTuple):
    text: str
    symbol: str
    tone: str = ""


_CHECKS: dict[str, Fact] = {
    Checks.PENDING: Fact("Checks running", "phase-queued"),
    Checks.ACTION_REQUIRED: Fact("Checks need approval", "warning", "warning"),
    Checks.PASSING: Fact("Checks passed", "success", "success"),
    Checks.FAILING: Fact("Checks failing", "error", "error"),
    Checks.UNKNOWN: Fact("Checks not visible", "info"),
}
_REVIEWS: dict[str, Fact] = {
    Review.APPROVED: Fact("Approved", "phase-done", "success"),
    Review.CHANGES_REQUESTED: Fact("Changes requested", "note", "warning"),
}


def facts_of(pull: PullRequest) -> list[Fact]:
    """What stands between an open pull request and its merge."""
    facts = [
        Fact("Draft", "edit") if pull.draft else None,
        _CHECKS.get(pull.checks),
        _REVIEWS.get(pull.review),
        Fact("Conflicts", "warning", "warning") if pull.conflicts else None,
        Fact("May be out of date", "refresh") if pull.problem else None,
    ]
    return [fact for fact in facts if fact and pull.is_open]


def followed() -> QuerySet[PullRequest]:
    """Those that may yet change, of sessions that are more than history."""
    sessions = AgentSession.objects.filter(pull_request=OuterRef("pk"), history=False)
    return PullRequest.objects.filter(Exists(sessions), due_at__isnull=False)


def newest_in_each_repository() -> QuerySet[PullRequest]:
    newest = followed().values("repository").annotate(newest=Max("pk")).values("newest")
    return PullRequest.objects.filter(pk__in=newest).select_related("repository").order_by("pk")


def troubles() -> QuerySet[PullRequest, Any]:
    """Each repository's reasons why pull requests cannot be read, with how many."""
    unread = followed().exclude(problem="").values("repository__name", "problem")
    return unread.annotate(count=Count("*")).order_by("repository__name")
