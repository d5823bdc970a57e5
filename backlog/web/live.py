"""The one poll that each visible tab makes. static/js/live.js is its other half."""

from django import forms
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_GET

from backlog import limits
from backlog.queries.pulse import Pulse
from backlog.sessions.poll import note_viewing
from backlog.states import Phase
from backlog.web.helpers import valid


class PollForm(forms.Form):
    event = forms.IntegerField(required=False)
    viewing = forms.IntegerField(required=False, min_value=0, max_value=limits.LARGEST_ID)


@require_GET
@login_not_required
def live(request: HttpRequest) -> HttpResponse:
    """Say 204 when nothing has changed, having read three rows by their keys."""
    if not request.user.is_authenticated:
        # Not a redirect, which would have every poll fetch the sign-in page.
        return HttpResponse(status=401)
    if request.GET.get("viewing"):
        note_viewing(session_id=valid(PollForm(request.GET))["viewing"])
    pulse = Pulse()
    if request.GET.get("revision") == pulse.revision:
        return HttpResponse(status=204)

    seen = valid(PollForm(request.GET))["event"]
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
