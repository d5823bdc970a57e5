from functools import cache

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from backlog import states
from backlog.forge.types import Checks
from backlog.models import AgentSession
from backlog.sessions.actions import Actions, actions_for
from backlog.sessions.draft import warnings_beside
from backlog.sessions.seen import last_deed
from backlog.states import Phase, Priority
from backlog.templatetags.ui import icon

register = template.Library()

# Only what needs a person is loud.
STYLES: dict[str, str] = {
    **dict.fromkeys(states.WAITS_ON_PERSON, "badge-loud tone-warning"),
    **dict.fromkeys(states.COMPLETED, "tone-success"),
    Phase.RUNNING: "tone-info",
    Phase.MERGED: "tone-info",
    Phase.FAILED: "badge-loud tone-error",
}
RECONNECT_LOOK = ("key", "badge-loud tone-warning")
CAVEAT_LOOK = ("warning", "tone-warning")
RED_LOOK = ("error", "badge-loud tone-error")
UNCHECKED_LOOK = ("phase-queued", "")

MEANINGS = {
    Phase.WAITING: "In line here. Nothing has been sent.",
    Phase.SENDING: "On its way, or sent and not yet confirmed.",
    Phase.QUEUED: "Handed over, but the agent has not started.",
    Phase.RUNNING: "The agent is planning or working.",
    Phase.NEEDS_APPROVAL: "The agent waits for you to approve its plan.",
    Phase.NEEDS_REPLY: "The agent has asked a question.",
    Phase.PAUSED: "Paused at the agent. It still holds a slot.",
    Phase.NEEDS_REVIEW: "Finished, with a pull request. Red while that needs a fix.",
    Phase.DONE: "Finished, without a pull request.",
    Phase.MERGED: "Its pull request was merged.",
    Phase.CLOSED: "Its pull request was closed unmerged.",
    Phase.FAILED: "It did not finish, and the item has the reason.",
    Phase.STOPPED: "A person stopped it.",
}


register.filter("last_deed", last_deed)
register.filter("warnings", warnings_beside)


@register.filter
def actions(session: AgentSession | None) -> Actions | None:
    return actions_for(session) if session else None


@register.filter
def has_caveat(session: AgentSession) -> bool:
    """A runner finished it, with something to know first, such as a check that still fails."""
    return session.phase in states.COMPLETED and bool(session.note) and session.profile.on_runners


@register.simple_tag
def badge(session: AgentSession, *, latest: bool = True) -> SafeString:
    """The badge of an item's latest session is its status, and only that one has the test id."""
    symbol, style = CAVEAT_LOOK if has_caveat(session) else _look(session.phase)
    pull = session.pull_request if session.phase == Phase.NEEDS_REVIEW else None
    if pull and pull.is_red:
        symbol, style = RED_LOOK
    elif pull and pull.checks == Checks.PENDING:
        symbol, style = UNCHECKED_LOOK
    elif session.is_merged_elsewhere:
        symbol, style = CAVEAT_LOOK
    if session.needs_reconnect:
        symbol, style = RECONNECT_LOOK
    test_id = mark_safe(' data-testid="jules-status-badge"' if latest else "")
    return format_html(
        '<span class="badge {}"{}>{}{}</span>', style, test_id, icon(symbol), session.badge
    )


@register.simple_tag
def badge_legend() -> list[tuple[str, str, str, str]]:
    """Every badge's icon, style, label and meaning."""
    rejected = "The agent rejects our key. An admin can replace it in Settings."
    return [
        *((*_look(phase), phase.label, MEANINGS[phase]) for phase in Phase),
        (*RECONNECT_LOOK, states.RECONNECT_REQUIRED, rejected),
    ]


def _look(phase: str) -> tuple[str, str]:
    return f"phase-{phase}", STYLES.get(phase, "")


@register.simple_tag
@cache
def priority_mark(priority: int) -> SafeString:
    return format_html(
        '<span class="priority-{0}" role="img" aria-label="{1}" title="{1}">{2}</span>',
        *(priority, f"{Priority(priority).label} priority", icon(f"priority-{priority}")),
    )
