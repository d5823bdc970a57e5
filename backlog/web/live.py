"""The one poll that each visible tab makes. static/js/live.js is its other half."""

from django import forms
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_GET

from backlog.operations.viewing import note_viewing
from backlog.queries.pulse import Pulse
from backlog.states import Phase
from backlog.web.helpers import valid


class PollForm(forms.Form):
    event = forms.IntegerField(required=False)
    viewing = forms.IntegerField(required=False)


@require_GET
@login_not_required
def live(request: HttpRequest) -> HttpResponse:
    """Say 204, in two queries, when nothing has changed. Only for more is the person loaded."""
    if SESSION_KEY not in request.session:
        return HttpResponse(status=401)
    pulse = Pulse()
    unchanged = request.GET.get("revision") == pulse.revision
    if unchanged and not request.GET.get("viewing"):
        return HttpResponse(status=204)

    if not request.user.is_authenticated:
        return HttpResponse(status=401)
    asked = valid(PollForm(request.GET))
    if session_id := asked["viewing"]:
        note_viewing(session_id=session_id)
    if unchanged:
        return HttpResponse(status=204)

    seen = asked["event"]
    changes = [] if seen is None else pulse.phase_changes(after=seen)
    return JsonResponse(
        {
            "revision": pulse.revision,
            "event": pulse.last_event,
            "banners": render_to_string("parts/banners.html", {"pulse": pulse}),
            "needing_a_person": pulse.needing_a_person,
            "announcements": [
                {"text": f"{event.item}. {event.text}", "urgent": event.phase == Phase.FAILED}
                for event in changes
            ],
        }
    )
