from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from backlog.operations.errors import Missing
from backlog.operations.lookups import find_session
from backlog.operations.stopping import stop_session
from backlog.queries.items import patch_text
from backlog.web.helpers import actor_of, done


def stop(request: HttpRequest, session_id: int) -> HttpResponse:
    actor, session = actor_of(request), find_session(session_id)
    actor.require_member()
    back = session.item.get_absolute_url() if session.item else "/"
    if request.method == "POST":
        stop_session(actor=actor, session_id=session_id)
        return done(request, to=back)
    return render(request, "sessions/stop.html", {"session": session, "back": back})


@require_safe
def patch(request: HttpRequest, session_id: int) -> HttpResponse:
    diff = patch_text(find_session(session_id))
    if diff is None:
        raise Missing("This session has no patch.")
    disposition = content_disposition_header(True, f"session-{session_id}.diff")
    return HttpResponse(
        diff, "text/x-diff; charset=utf-8", headers={"Content-Disposition": disposition}
    )
