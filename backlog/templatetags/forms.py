"""Loaded into every template."""

import secrets

from django import template
from django.template.backends.utils import csrf_input
from django.utils.html import format_html
from django.utils.safestring import SafeString

register = template.Library()


@register.simple_tag(takes_context=True)
def form_tokens(context: template.RequestContext) -> SafeString:
    """For every form that posts: its CSRF token, and the id by which a repeat is known."""
    return format_html(
        '{}<input type="hidden" name="form_id" value="{}">',
        *(csrf_input(context.request), secrets.token_urlsafe()),
    )
