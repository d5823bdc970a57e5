from collections.abc import Iterable
from dataclasses import dataclass

from django import template

from backlog.forge.types import Checks, Comment
from backlog.models import AgentSession, Fix, LineComment, Merge, PullRequest, User
from backlog.queries.pull_requests import Fact, facts_of
from backlog.sessions.actions import actions_for
from backlog.text.highlighting import Line

register = template.Library()
register.filter("facts", facts_of)

_VERDICTS = {
    Checks.FAILING: Fact("Failed", "error", "error"),
    Checks.ACTION_REQUIRED: Fact("Needs approval", "warning", "warning"),
    Checks.PENDING: Fact("Running", "phase-queued"),
    Checks.PASSING: Fact("Passed", "success", "success"),
    Checks.NONE: Fact("Skipped", "dot"),
}


@dataclass(frozen=True, kw_only=True)
class Steps:
    """What a person can do about an open pull request that no agent is working on."""

    # "fix", "merge" or "review". Blank while a merge is on its way.
    primary: str
    fix: bool
    merge: bool
    when_green: bool


@register.simple_tag
def steps_for(session: AgentSession | None, pull: PullRequest | None, user: User) -> Steps | None:
    if not (session and pull and pull.is_open) or session.is_open:
        return None
    is_owed = getattr(latest_merge(pull), "is_owed", False)
    fix = user.can_edit and pull.pk == session.pull_request_id and actions_for(session).fix
    merge = user.may_merge and bool(pull.head_sha) and not is_owed
    has_doubts = pull.needs_fixing or pull.is_empty or pull.checks == Checks.ACTION_REQUIRED
    if fix and pull.is_red:
        primary = "fix"
    elif merge and not has_doubts:
        primary = "merge"
    else:
        primary = "" if is_owed else "review"
    when_green = pull.is_settling and not pull.checks_hidden
    return Steps(primary=primary, fix=fix, merge=merge, when_green=when_green)


@register.filter
def latest_merge(pull: PullRequest) -> Merge | None:
    """From a whole list, which a page of many can prefetch."""
    return max(pull.merges.all(), key=lambda merge: merge.pk, default=None)


@register.filter
def rounds(pull: PullRequest) -> list[Fix]:
    return [fix for fix in pull.fixes.all() if fix.round]


@register.filter
def verdict(checks: Checks) -> Fact:
    return _VERDICTS[checks]


@register.filter
def on_line(comments: Iterable[Comment | LineComment], line: Line) -> list[Comment | LineComment]:
    return [
        each
        for each in comments
        if each.line and each.line == (line.old if getattr(each, "on_removed", False) else line.new)
    ]
