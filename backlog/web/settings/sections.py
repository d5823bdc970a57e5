"""The side navigation. A section's template extends settings/base.html."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from backlog.agents.registry import PROFILES
from backlog.models import Role
from backlog.web.helpers import actor_of


def sections(*, for_admin: bool) -> dict[str, str]:
    """Each section's label and URL, in order."""
    return {
        **{p.label: reverse("agent-settings", args=[p.name]) for p in PROFILES.values()},
        "GitHub": reverse("github-settings"),
        "Repositories": reverse("repository-settings"),
        "Notifications": reverse("notification-settings"),
        "Connect an assistant": reverse("assistant-settings"),
        "People": reverse("people-settings"),
        **({"Audit log": reverse("audit")} if for_admin else {}),
        "Your account": reverse("account-settings"),
    }


def render_section(
    request: HttpRequest, template: str, context: dict[str, object], *, section: str
) -> HttpResponse:
    shown = sections(for_admin=actor_of(request).role == Role.ADMIN)
    return render(request, template, {**context, "sections": shown, "section": section})
