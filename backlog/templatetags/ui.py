"""The small pieces that every page is built from."""

import re
from datetime import datetime
from functools import cache

from django import template
from django.conf import settings
from django.templatetags.static import static
from django.urls import reverse
from django.utils import timezone
from django.utils.html import conditional_escape, escape, format_html
from django.utils.safestring import SafeString, mark_safe

from backlog.models import User
from backlog.queries.pulse import Pulse
from backlog.text import markup, names

OPENING_LINES = 3
OPENING_CHARACTERS = 300

register = template.Library()
register.filter("web_link", names.web_link)


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    """A symbol from static/icons.svg. It is decoration: words must say the same."""
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("icons.svg"), name
    )


@register.simple_tag(takes_context=True)
def nav_link(context: template.RequestContext, name: str, label: str) -> SafeString:
    url, path = reverse(name), context.request.path
    if path == url or (url != "/" and path.startswith(url)):
        return format_html('<a href="{}" aria-current="page">{}</a>', url, label)
    return format_html('<a href="{}">{}</a>', url, label)


@register.filter
def needing(pulse: Pulse | None, person: User) -> int:
    return pulse.needing(person) if pulse else 0


@register.filter
def markdown(text: str) -> SafeString:
    return mark_safe(markup.to_html(text))


@register.filter
def signposted(text: str) -> SafeString:
    """A reason that also suits a terminal, with our commands as code and our pages as links."""
    board, html = re.escape(escape(settings.PUBLIC_URL)), str(conditional_escape(text))
    html = re.sub(rf"\bat {board}(/settings/[a-z/]*)$", r'in <a href="\1">Settings</a>.', html)
    html = re.sub(rf"{board}(/consent/[\w-]+/[\w-]+/[\w.-]+/)", r'<a href="\1">\g<0></a>', html)
    html = re.sub(r"“(dispatcher [a-z ]+)”|`([^`\n]+)`", r"<code>\1\2</code>", html)
    return mark_safe(re.sub(r"[\r\n]+", "<br>", html.strip()))


@register.filter
def opening(text: str) -> str:
    """All of a short text, and the start of a long one, which parts/whole_text.html folds."""
    if len(text) <= 2 * OPENING_CHARACTERS and text.count("\n") < 2 * OPENING_LINES:
        return text
    lines = text[:OPENING_CHARACTERS].split("\n")[:OPENING_LINES]
    return "\n".join(lines).rstrip() + " …"


@register.filter
def ago(moment: datetime) -> SafeString:
    """Such as "8 min ago". static/js/times.js keeps it current."""
    minutes = minutes_since(moment)
    return _time(moment, "ago", f"{span(minutes)} ago" if minutes else "just now")


@register.filter
def elapsed(moment: datetime) -> SafeString:
    """Such as "8 min"."""
    return _time(moment, "span", span(minutes_since(moment)))


@register.filter
def ahead(moment: datetime) -> SafeString:
    """Such as "in 8 min"."""
    minutes = max(0, int((moment - timezone.now()).total_seconds() // 60))
    return _time(moment, "ahead", f"in {span(minutes)}")


@register.filter
def minutes_since(moment: datetime) -> int:
    return max(0, int((timezone.now() - moment).total_seconds() // 60))


def span(minutes: int) -> str:
    if minutes < 60:
        return f"{minutes or '<1'} min"
    return f"{minutes // 60} h" if minutes < 24 * 60 else f"{minutes // (24 * 60)} d"


def _time(moment: datetime, style: str, text: str) -> SafeString:
    stamp = moment.isoformat(timespec="seconds")
    return format_html('<time datetime="{}" data-since="{}">{}</time>', stamp, style, text)
