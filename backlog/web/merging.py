"""The merge dialog, which carries the commit that its sender saw."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from backlog.core.lookups import find_pull
from backlog.core.refusals import Conflict
from backlog.forge.types import MergeMethod
from backlog.models import Merge, PullRequest
from backlog.pulls import merging
from backlog.pulls.reviewing import NEWER_COMMIT
from backlog.queries.blockers import released_by
from backlog.queries.forge import label
from backlog.queries.pull_requests import in_charge_of
from backlog.web.helpers import actor_of, done, refusals_on

METHODS = {
    MergeMethod.SQUASH: "Squash into one commit",
    MergeMethod.MERGE: "Make a merge commit",
    MergeMethod.REBASE: "Rebase its commits",
}


class MergeForm(forms.Form):
    commit = forms.CharField(widget=forms.HiddenInput)
    base_branch = forms.CharField(widget=forms.HiddenInput)
    standing = forms.CharField(required=False, widget=forms.HiddenInput)
    method = forms.CharField(widget=forms.Select)
    when = forms.CharField(required=False)

    def clean_when(self) -> str:
        return str(self.cleaned_data["when"] or Merge.When.NOW)


def merge(request: HttpRequest, pull_id: int) -> HttpResponse:
    actor, pull = actor_of(request), find_pull(pull_id)
    actor.require_merger()
    if request.method == "POST":
        form = MergeForm(request.POST, auto_id="merge-%s")
        if form.is_valid():
            with refusals_on(form):
                asked = merging.request_merge(actor=actor, pull_id=pull_id, **form.cleaned_data)
                return done(request, _outcome(asked), to=pull.get_absolute_url())
        return _dialog(request, find_pull(pull_id), form)
    methods = merging.allowed_methods(actor=actor, pull=pull)
    if request.GET.get("commit", pull.head_sha) != pull.head_sha:
        raise Conflict(NEWER_COMMIT)
    seen = {"commit": pull.head_sha, "base_branch": pull.base_branch}
    form = MergeForm(initial=seen | {"standing": merging.standing_of(pull)}, auto_id="merge-%s")
    form.fields["method"].widget.choices = [(method.value, METHODS[method]) for method in methods]
    return _dialog(request, pull, form)


@require_POST
def cancel(request: HttpRequest, pull_id: int) -> HttpResponse:
    merging.cancel_merge(actor=actor_of(request), pull_id=pull_id)
    return done(request, "The merge is called off.", to=find_pull(pull_id).get_absolute_url())


def _outcome(merge: Merge) -> str:
    if merge.state == Merge.State.MERGED:
        return f"Merged {merge.pull_request.name}."
    if not merge.is_owed:
        return "Someone else's merge or cancellation came first."
    if merge.is_unattended:
        return "It will be merged when this commit is green."
    return f"{label()} has yet to confirm the merge. We keep trying, and will say how it ends."


def _dialog(request: HttpRequest, pull: PullRequest, form: MergeForm) -> HttpResponse:
    session = in_charge_of(pull)
    is_astray = session is not None and pull.misses(session.branch)
    is_last = session is not None and sum(each.is_open for each in session.pull_requests) == 1
    context = {
        "pull": pull,
        "form": form,
        "aim": session.branch if session and is_astray else "",
        "released": released_by(session.item)
        if session and session.item and is_last and not is_astray
        else [],
        "unsent": pull.line_comments.filter(author=request.user.pk or 0).count(),
        "back": pull.get_absolute_url(),
    }
    return render(request, "pulls/merge.html", context)
