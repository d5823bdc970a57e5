"""Keeping open pages current. static/js/live.js is the other half.

Under `serve`, tabs wait for their news in `waiting.py`. This view answers at once.
"""

from django import forms
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_GET

from backlog import limits
from backlog.queries.pulse import Pulse
from backlog.sessions.poll import note_viewing
from backlog.web.helpers import valid
from backlog.web.live.news import headlines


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

    news = headlines(pulse, after=valid(PollForm(request.GET))["event"])
    news["needing_a_person"] = pulse.needing(request.user)
    return JsonResponse({**news, "revision": pulse.revision, "stale": True})
