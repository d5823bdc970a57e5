from functools import cache

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from backlog import states
from backlog.models import AgentSession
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


@register.simple_tag
def badge(session: AgentSession, *, latest: bool = True) -> SafeString:
    """The badge of an item's latest session is its status, and only that one has the test id."""
    if session.needs_reconnect:
        symbol, style = "key", "badge-loud tone-warning"
    else:
        symbol, style = f"phase-{session.phase}", STYLES.get(session.phase, "")
    test_id = mark_safe(' data-testid="jules-status-badge"' if latest else "")
    return format_html(
        '<span class="badge {}"{}>{}{}</span>', style, test_id, icon(symbol), session.badge
    )


@register.simple_tag
@cache
def priority_mark(priority: int) -> SafeString:
    return format_html(
        '<span class="priority-{0}" role="img" aria-label="{1}" title="{1}">{2}</span>',
        *(priority, f"{Priority(priority).label} priority", icon(f"priority-{priority}")),
    )
