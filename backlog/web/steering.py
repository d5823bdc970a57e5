"""What a person does to a session, from its page or from the inbox."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from backlog import limits
from backlog.core.lookups import find_session
from backlog.models import AgentSession
from backlog.queries.listings import awaited_activity
from backlog.sessions.archive import (
    archive_session,
    delete_session,
    dismiss_session,
    unarchive_session,
)
from backlog.sessions.effects import has_delivered
from backlog.sessions.seen import Seen
from backlog.sessions.steer import approve_plan, send_message
from backlog.sessions.stop import stop_session
from backlog.web.helpers import actor_of, done, is_htmx, leave, refusals_on, valid


class MessageForm(forms.Form):
    message = forms.CharField(widget=forms.Textarea({"rows": 6, "autofocus": True}))


class SeenForm(forms.Form):
    phase = forms.CharField(required=False)
    deed_id = forms.IntegerField(required=False, min_value=0, max_value=limits.LARGEST_ID)


@require_POST
def approve(request: HttpRequest, session_id: int) -> HttpResponse:
    plan_id = request.POST.get("plan_id")
    session = approve_plan(actor=actor_of(request), session_id=session_id, plan_id=plan_id)
    return done(request, "Plan approved.", to=page_of(session))


@require_POST
def message(request: HttpRequest, session_id: int) -> HttpResponse:
    def send() -> HttpResponse:
        text = request.POST.get("message", "")
        session = send_message(
            actor=actor_of(request), session_id=session_id, message=text, seen=seen_in(request)
        )
        if session.pk == session_id:
            return done(request, f"Sent to {session.profile.label}.", to=page_of(session))
        notice = f"Sent to {session.profile.label}, as a new session on the pull request."
        return leave(request, notice, to=page_of(session))

    if is_htmx(request):  # A refusal becomes a toast, and the text stays where it was typed.
        return send()
    form = MessageForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            return send()
    return _dialog(request, "sessions/message.html", find_session(session_id), form=form)


def stop(request: HttpRequest, session_id: int) -> HttpResponse:
    actor, session = actor_of(request), find_session(session_id)
    actor.require_member()
    if request.method == "POST":
        session = stop_session(actor=actor, session_id=session_id)
        unheard = f"Stopped here, but {session.profile.label} may still be working on it."
        return done(request, unheard if session.still_alive else "", to=page_of(session))
    return _dialog(request, "sessions/stop.html", session, has_delivered=has_delivered(session))


@require_POST
def archive(request: HttpRequest, session_id: int) -> HttpResponse:
    session = archive_session(
        actor=actor_of(request), session_id=session_id, if_ended="if_ended" in request.POST
    )
    return done(request, f"Archived at {session.profile.label}.", to=page_of(session))


@require_POST
def unarchive(request: HttpRequest, session_id: int) -> HttpResponse:
    session = unarchive_session(actor=actor_of(request), session_id=session_id)
    return done(request, f"Unarchived at {session.profile.label}.", to=page_of(session))


def delete(request: HttpRequest, session_id: int) -> HttpResponse:
    actor, session = actor_of(request), find_session(session_id)
    actor.require_admin()
    if request.method == "POST":
        confirm = "confirm" in request.POST
        delete_session(actor=actor, session_id=session_id, confirm=confirm)
        return done(request, f"Deleted at {session.profile.label}.", to=page_of(session))
    return _dialog(request, "sessions/delete.html", session)


@require_POST
def dismiss(request: HttpRequest, session_id: int) -> HttpResponse:
    dismiss_session(actor=actor_of(request), session_id=session_id)
    return done(request, "Dismissed.", to=reverse("inbox"))


def seen_in(request: HttpRequest) -> Seen | None:
    """From the fields in sessions/seen.html."""
    seen = valid(SeenForm(request.POST))
    activity_id = request.POST.get("activity_id")
    return Seen(seen["phase"], activity_id, seen["deed_id"]) if seen["phase"] else None


def page_of(session: AgentSession) -> str:
    if session.item and session.item.latest_session_id == session.pk:
        return session.item.get_absolute_url()
    return reverse("session", args=[session.pk])


def _dialog(
    request: HttpRequest, template: str, session: AgentSession, **context: object
) -> HttpResponse:
    context |= {"session": session, "awaited": awaited_activity(session), "back": page_of(session)}
    return render(request, template, context)
