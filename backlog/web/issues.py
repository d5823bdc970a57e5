"""What a person says of an item's issue: that they have read it, and whose text stands."""

import re

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from backlog.issues import choices
from backlog.web.helpers import actor_of, done


def note_what_was_shown(request: HttpRequest) -> None:
    """From the fields in issues/shown.html, which a form has beside a stranger's text."""
    found = (
        re.fullmatch(r"(\d{1,18}):(\d{1,9})", each, re.ASCII)
        for each in request.POST.getlist("read")
    )
    if seen := [(int(match[1]), int(match[2])) for match in found if match]:
        choices.note_read(actor=actor_of(request), seen=seen)


@require_POST
def decide(request: HttpRequest, item_id: int) -> HttpResponse:
    actor, choice = actor_of(request), request.POST.get("choice")
    actor.require_member()
    note_what_was_shown(request)
    if choice == "unlink":
        choices.unlink(actor=actor, item_id=item_id)
    elif choice in ("ours", "theirs"):
        seen = request.POST.get("seen", "")
        choices.choose_text(actor=actor, item_id=item_id, take_issues=choice == "theirs", seen=seen)
    return done(request, "Saved.", to=reverse("item", args=[item_id]))
