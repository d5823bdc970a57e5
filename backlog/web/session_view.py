"""Reading a session: its page, and the parts of it that load on demand."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from backlog import limits
from backlog.agents.protocol import Capability
from backlog.connections.jobs import OPENING
from backlog.core.lookups import find_session
from backlog.core.refusals import Missing
from backlog.models import Activity, AgentSession, Job, Screenshot
from backlog.models.runners import OFFERED
from backlog.queries.changed_files import changes_of
from backlog.queries.items import patch_text, timeline
from backlog.queries.listings import awaited_activity
from backlog.queries.pulse import Pulse
from backlog.queries.queue import load_queue
from backlog.queries.transcript import newest_window, plan_outside, window_before
from backlog.runner.messages import Stage
from backlog.sessions.actions import actions_for
from backlog.sessions.poll import note_viewing
from backlog.text.highlighting import stretch_of
from backlog.web.helpers import valid

RECENT_EVENTS = 100
# What a runner is doing, where the badge does not already say it.
DOINGS: dict[str, str] = {
    OFFERED: "Waiting for a runner",
    Stage.PREPARING: "Cloning and setting up",
    Stage.WORKING: "Working",
    Stage.CHECKING: "Running the check",
    Stage.PUSHING: "Pushing the branch",
    OPENING: "Opening the pull request",
}


class PlaceForm(forms.Form):
    since = forms.IntegerField(required=False, min_value=0, max_value=limits.LARGEST_ID)
    offset = forms.IntegerField(required=False, min_value=0, max_value=10**9)


def session_context(request: HttpRequest, session: AgentSession) -> dict[str, Any]:
    """What sessions/current.html needs, on an item's page or on the session's own."""
    can = {capability.value: session.profile.can(capability) for capability in Capability}
    unread = can["activities"] and session.exists_at_agent and not session.poll.activities_read_at
    if unread or session.poll.log_problem:
        note_viewing(session_id=session.pk)
    window = newest_window(session, since=valid(PlaceForm(request.GET))["since"])
    return {
        "session": session,
        "actions": actions_for(session),
        "wait": load_queue().by_item.get(session.item_id) if session.is_waiting else None,
        "can": can,
        "unread": unread,
        "window": window,
        "plan": plan_outside(window, session),
        "awaited": awaited_activity(session),
        "changes": changes_of(session),
        **(_on_runner(session) if session.profile.on_runners else {}),
    }


def _on_runner(session: AgentSession) -> dict[str, str | None]:
    taken = Job.objects.filter(pk=session.marker).exclude(stage=OFFERED)
    return {
        "runner": taken.values_list("runner__name", flat=True).first(),
        "doing": DOINGS.get(session.remote_state) if session.is_open else None,
    }


@require_safe
def show(request: HttpRequest, session_id: int) -> HttpResponse:
    pulse, session = Pulse(), find_session(session_id)
    history = timeline(session, most=None if "everything" in request.GET else RECENT_EVENTS)
    context = {"pulse": pulse, "timeline": history, **session_context(request, session)}
    return render(request, "sessions/session.html", context)


@require_safe
def earlier(request: HttpRequest, session_id: int, activity_id: int) -> HttpResponse:
    activity = get_object_or_404(Activity, session=session_id, pk=activity_id)
    context = {"session": activity.session, "window": window_before(activity)}
    return render(request, "sessions/log_earlier.html", context)


@require_safe
def activity_text(request: HttpRequest, session_id: int, activity_id: int) -> HttpResponse:
    activity = get_object_or_404(Activity, session=session_id, pk=activity_id)
    runs = [_as_text(**run) for run in activity.commands]
    text = "\n\n".join(filter(None, [activity.title, activity.text, *runs]))
    return HttpResponse(text, "text/plain; charset=utf-8")


def _as_text(command: str, output: str, exit_code: int | None) -> str:
    ending = "" if exit_code is None else f"\n[exit {exit_code}]"
    return f"$ {command}\n{output}{ending}"


@require_safe
@cache_control(private=True, max_age=3600)
def screenshot(request: HttpRequest, session_id: int, screenshot_id: int) -> HttpResponse:
    rasters = Screenshot.objects.filter(mime_type__in=Screenshot.TYPES)
    image = get_object_or_404(rasters, activity__session=session_id, pk=screenshot_id)
    headers = {"X-Content-Type-Options": "nosniff"}
    return HttpResponse(bytes(image.content), image.mime_type, headers=headers)


@require_safe
def file_diff(request: HttpRequest, session_id: int, version: str) -> HttpResponse:
    session = find_session(session_id)
    file = changes_of(session).find(version)
    if file is None:
        raise Missing("That file has changed since this page was loaded. Open it again.")
    stretch = stretch_of(file.diff, offset=valid(PlaceForm(request.GET))["offset"] or 0)
    return render(request, "sessions/diff.html", {"stretch": stretch})


@require_safe
def patch(request: HttpRequest, session_id: int) -> HttpResponse:
    diff = patch_text(find_session(session_id))
    if diff is None:
        raise Missing("This session has no patch.")
    disposition = content_disposition_header(True, f"session-{session_id}.diff")
    return HttpResponse(
        # `git apply` calls a patch corrupt if its last line is not ended.
        diff if diff.endswith("\n") else f"{diff}\n",
        "text/x-diff; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )
