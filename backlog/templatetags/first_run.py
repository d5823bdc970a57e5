from django import template

from backlog.models import AgentAccount, AgentSession, Origin

register = template.Library()


@register.simple_tag
def is_getting_started(*, items: int) -> bool:
    """Whether the board should lead to the first-run page."""
    if not AgentSession.objects.filter(origin=Origin.HERE).exists():
        return True
    return not items and not AgentAccount.objects.filter(enabled=True).exists()
