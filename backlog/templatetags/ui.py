"""The small pieces that every page is built from."""

import re
from datetime import datetime
from functools import cache

from django import template
from django.conf import settings
from django.templatetags.static import static
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from backlog.text import markup, names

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
def markdown(text: str) -> SafeString:
    return mark_safe(markup.to_html(text))


@register.filter
def signposted(text: str) -> SafeString:
    """A reason that also suits a terminal, with its lines, its code and Settings as a link."""
    address = rf"\bat {re.escape(escape(settings.PUBLIC_URL))}(/settings/[a-z/]*)$"
    html = re.sub(address, r'in <a href="\1">Settings</a>.', escape(text))
    html = re.sub(r"“(dispatcher [a-z ]+)”|`([^`\n]+)`", r"<code>\1\2</code>", html)
    return mark_safe(re.sub(r"[\r\n]+", "<br>", html.strip()))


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
