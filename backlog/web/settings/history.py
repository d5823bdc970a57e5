"""The History panel of an agent's section."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from backlog.core.workers import wake
from backlog.history.discovery import set_discovery
from backlog.history.sync import start_sync
from backlog.models import HistorySync
from backlog.web.helpers import actor_of, done


def panel(agent: str) -> dict[str, Any]:
    if sync := HistorySync.objects.filter(pk=agent).first():
        counts = sync.counts()
        return {"sync": sync, "counts": counts, "total": sum(counts.values())}
    return {}


@require_POST
def sync(request: HttpRequest, agent: str) -> HttpResponse:
    wake("sync", start_sync(actor=actor_of(request), agent=agent).pk)
    message = "Copying has started. You can leave this page."
    return done(request, message, to=reverse("agent-settings", args=[agent]))


@require_POST
def switch_discovery(request: HttpRequest, agent: str) -> HttpResponse:
    enabled = request.POST.get("enabled") == "on"
    set_discovery(actor=actor_of(request), agent=agent, enabled=enabled)
    message = f"Discovery is {'on' if enabled else 'off'}."
    return done(request, message, to=reverse("agent-settings", args=[agent]))
