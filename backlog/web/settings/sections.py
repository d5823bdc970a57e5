"""The side navigation. A section's template extends settings/base.html."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from backlog.agents.registry import PROFILES


def sections() -> dict[str, str]:
    """Each section's label and URL, in order."""
    return {
        **{p.label: reverse("agent-settings", args=[p.name]) for p in PROFILES.values()},
        "GitHub": reverse("github-settings"),
        "Notifications": reverse("notification-settings"),
        "Connect an assistant": reverse("assistant-settings"),
    }


def render_section(
    request: HttpRequest, template: str, context: dict[str, object], *, section: str
) -> HttpResponse:
    return render(request, template, {**context, "sections": sections(), "section": section})
