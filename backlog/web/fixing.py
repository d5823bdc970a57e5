"""Asking an agent to fix its pull request: a follow-up that starts out already written."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from backlog.core.lookups import find_session
from backlog.core.refusals import Conflict
from backlog.sessions import prompts
from backlog.sessions.actions import actions_for
from backlog.sessions.steer import send_message
from backlog.web.helpers import actor_of, done, refusals_on
from backlog.web.steering import MessageForm, page_of, seen_in


def fix(request: HttpRequest, session_id: int) -> HttpResponse:
    actor, session = actor_of(request), find_session(session_id)
    actor.require_member()
    if request.method == "POST":
        form = MessageForm(request.POST, auto_id="fix-%s")
        if form.is_valid():
            with refusals_on(form):
                text, seen = form.cleaned_data["message"], seen_in(request)
                sent = send_message(actor=actor, session_id=session_id, message=text, seen=seen)
                return done(request, f"Sent to {sent.profile.label}.", to=page_of(sent))
    elif (pull := session.pull_request) and actions_for(session).fix:
        message = prompts.fix_request(
            url=pull.url,
            failing_checks=pull.failing_checks,
            conflicts_with=pull.base_branch if pull.conflicts else "",
            changes_requested=pull.has_changes_requested,
            comments=pull.review_comments,
        )
        form = MessageForm(initial={"message": message}, auto_id="fix-%s")
    else:
        raise Conflict(f"There is nothing that {session.profile.label} can be asked to fix now.")
    session = find_session(session_id)  # As a refusal has just described it.
    context = {"session": session, "form": form, "back": page_of(session)}
    return render(request, "pulls/fix.html", context)
