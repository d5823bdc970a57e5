"""Asking an agent to fix its pull request: a follow-up that starts out already written."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from backlog.admin.repositories import set_for_pull_requests
from backlog.core.changes import change
from backlog.core.lookups import find_pull, find_session
from backlog.core.refusals import Conflict
from backlog.pulls.fixing import draft_fix, send_fix
from backlog.pulls.rounds import USUAL_ROUNDS
from backlog.web.helpers import actor_of, done, leave, refusals_on
from backlog.web.item_forms import ItemNumbersField
from backlog.web.steering import MessageForm, page_of, seen_in

SEEN = forms.HiddenInput({"data-seen": True})


class FixForm(MessageForm):
    """With the ids of the comments that its message was drafted from."""

    comments = forms.CharField(required=False, widget=SEEN)
    line_comments = ItemNumbersField(required=False, widget=SEEN)


def fix(request: HttpRequest, session_id: int) -> HttpResponse:
    actor = actor_of(request)
    actor.require_member()
    if request.method == "POST":
        form = FixForm(request.POST, auto_id="fix-%s")
        if form.is_valid():
            with refusals_on(form):
                sent = send_fix(
                    actor=actor,
                    session_id=session_id,
                    message=form.cleaned_data["message"],
                    seen=seen_in(request),
                    comment_ids=form.cleaned_data["comments"].split(),
                    line_comment_ids=form.cleaned_data["line_comments"],
                )
                # From a diff, which is about to be out of date.
                finish = leave if form.cleaned_data["line_comments"] else done
                return finish(request, f"Sent to {sent.profile.label}.", to=page_of(sent))
    else:
        trouble = draft_fix(actor=actor, session_id=session_id)
        initial = {
            "message": trouble.request(trouble.fetch_reports()),
            "comments": " ".join(trouble.comment_ids),
            "line_comments": " ".join(str(each.pk) for each in trouble.line_comments),
        }
        form = FixForm(initial=initial, auto_id="fix-%s")
    session = find_session(session_id)  # As a refusal has just described it.
    context = {"session": session, "form": form, "back": page_of(session)}
    return render(request, "pulls/fix.html", context)


@require_POST
def answer_offer(request: HttpRequest, pull_id: int) -> HttpResponse:
    """The offer of fix rounds, which a repository's first red pull request makes."""
    actor, rounds = actor_of(request), USUAL_ROUNDS if request.POST.get("enabled") == "on" else 0
    actor.require_admin()
    with change():
        pull = find_pull(pull_id)
        repository = pull.repository
        if repository.fix_rounds not in (None, rounds):
            raise Conflict(
                f"Fix rounds for {repository} have just been set to {repository.fix_rounds}. "
                "You can change that in Settings."
            )
        set_for_pull_requests(actor=actor, repo=repository.name, fix_rounds=rounds)
    told = f"up to {rounds} fix rounds" if rounds else "no fix rounds"
    return done(request, f"Pull requests in {repository} get {told}.", to=pull.get_absolute_url())
