"""The side navigation. A section's template extends settings/base.html."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from backlog.models import Role
from backlog.queries import forge
from backlog.queries.agents import known_agents
from backlog.web.addresses import address_is_unknown
from backlog.web.helpers import actor_of


def sections(*, for_admin: bool) -> dict[str, dict[str, str]]:
    """By group, each section's URL and label, in order."""
    agents = known_agents().values()
    return {
        "Agents": {reverse("agent-settings", args=[each.name]): each.label for each in agents},
        "Board": {
            reverse("runner-settings"): "Runners",
            reverse("github-settings"): forge.label(),
            reverse("repository-settings"): "Repositories",
            reverse("notification-settings"): "Notifications",
        },
        "Access": {
            reverse("assistant-settings"): "Connect an assistant",
            reverse("people-settings"): "People",
            reverse("sign-on-settings"): "Single sign-on",
            **({reverse("audit"): "Audit log"} if for_admin else {}),
            reverse("account-settings"): "Your account",
        },
    }


def render_section(
    request: HttpRequest, template: str, context: dict[str, object], *, section: str, url: str = ""
) -> HttpResponse:
    """Give `url` if the section may be shown at another address than its own."""
    groups = sections(for_admin=actor_of(request).role == Role.ADMIN)
    frame = {
        "groups": groups,
        "section": section,
        "section_url": url or request.path,
        "local_address": settings.PUBLIC_URL if address_is_unknown() else "",
    }
    return render(request, template, context | frame)
