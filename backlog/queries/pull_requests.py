"""What to say of a pull request."""

from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet

from backlog.forge.types import Checks, Review
from backlog.models import AgentSession, BacklogItem, PullRequest
from backlog.models.sessions import SessionQuerySet

# All that `facts_of` reads, for a page that loads no more than it needs.
FACT_FIELDS = (
    *("state", "draft", "checks", "review", "conflicts", "problem"),
    *("checks_hidden", "changes_made", "head_sha", "base_branch"),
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
    Checks.PARTLY_HIDDEN: Fact("Some checks are hidden", "info"),
}
_REVIEWS: dict[str, Fact] = {
    Review.APPROVED: Fact("Approved", "phase-done", "success"),
    Review.CHANGES_REQUESTED: Fact("Changes requested", "note", "warning"),
}


def facts_of(pull: PullRequest) -> list[Fact]:
    """What stands between an open pull request and its merge."""
    hides_more = pull.checks_hidden and pull.checks not in (Checks.UNKNOWN, Checks.PARTLY_HIDDEN)
    is_answered = pull.has_changes_requested and pull.changes_made
    facts = [
        Fact("Draft", "edit") if pull.draft else None,
        Fact("Empty", "warning", "warning") if pull.is_empty else None,
        _CHECKS.get(pull.checks),
        _CHECKS[Checks.PARTLY_HIDDEN] if hides_more else None,
        Fact("Changes made, to review", "note") if is_answered else _REVIEWS.get(pull.review),
        Fact("Conflicts", "warning", "warning") if pull.conflicts else None,
        Fact("May be out of date", "refresh") if pull.problem else None,
    ]
    return [fact for fact in facts if fact and pull.is_open]


def followed() -> QuerySet[PullRequest]:
    """Those that may yet change, of sessions that are more than history."""
    sessions = AgentSession.objects.filter(history=False)
    deciding = Exists(sessions.filter(pull_request=OuterRef("pk")))
    beside = Exists(sessions.filter(other_pull_requests=OuterRef("pk")))
    return PullRequest.objects.filter(deciding | beside, forge=settings.FORGE, due_at__isnull=False)


def sessions_on(pull: PullRequest) -> SessionQuerySet:
    """Newest first."""
    beside = AgentSession.other_pull_requests.through.objects.filter(pullrequest=pull)
    ids = pull.sessions.values("pk").union(beside.values("agentsession"))
    return AgentSession.objects.filter(pk__in=ids, history=False).order_by("-pk")


def in_charge_of(pull: PullRequest) -> AgentSession | None:
    """The session that answers for it now. None once its item has moved on to another."""
    current = sessions_on(pull).filter(Q(item=None) | Q(item__latest_session=F("pk")))
    return current.select_related("account", "repository", "item__assignee", "sender").first()


def open_on(item: BacklogItem) -> list[PullRequest]:
    pulls = item.latest_session.pull_requests if item.latest_session else []
    return [pull for pull in pulls if pull.is_open]


def newest_in_each_repository() -> QuerySet[PullRequest]:
    newest = followed().values("repository").annotate(newest=Max("pk")).values("newest")
    return PullRequest.objects.filter(pk__in=newest).select_related("repository").order_by("pk")


def troubles() -> QuerySet[PullRequest, Any]:
    """Each repository's reasons why pull requests cannot be read, with how many."""
    unread = followed().exclude(problem="").values("repository__name", "problem")
    return unread.annotate(count=Count("*")).order_by("repository__name")
