"""Reviewing a pull request: its page, the diff that loads into it, and comments on lines."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from backlog.core.lookups import find_item, find_pull
from backlog.core.refusals import AgentRefused, Conflict
from backlog.models import Role
from backlog.pulls import reviewing
from backlog.pulls.attaching import attach_pull_request
from backlog.queries.changed_files import key_of
from backlog.queries.forge import label
from backlog.queries.pull_requests import in_charge_of, sessions_on
from backlog.queries.pulse import Pulse
from backlog.sessions.actions import actions_for
from backlog.text.highlighting import stretch_of
from backlog.web import fixing, merging
from backlog.web.helpers import actor_of, done, refusals_on, valid
from backlog.web.session_view import PlaceForm

# So many files start out open, if they are no longer than this.
OPEN_FILES, OPEN_LINES = 20, 400


class CommitForm(forms.Form):
    commit = forms.SlugField(required=False, max_length=64)


class LineCommentForm(forms.Form):
    line = forms.IntegerField(min_value=1, max_value=10**9)
    on_removed = forms.BooleanField(required=False, label="It is a line that was removed")
    text = forms.CharField(label="Comment", widget=forms.Textarea({"rows": 4, "autofocus": True}))


class AttachForm(forms.Form):
    url = forms.CharField(
        label="Its address",
        help_text="The item goes to Review, and to Done when the pull request is merged.",
        widget=forms.TextInput({"autofocus": True, "autocomplete": "off", "inputmode": "url"}),
    )


@require_safe
def show(request: HttpRequest, pull_id: int) -> HttpResponse:
    """It stays on the commit that it opened with, so that nothing changes under its reader."""
    pulse, pull = Pulse(), find_pull(pull_id)
    session = in_charge_of(pull)
    actions = actions_for(session) if session and session.pull_request_id == pull.pk else None
    # While the agent works, they can be written and kept until it has finished.
    has_reader = bool(session and actions and (actions.review or session.is_open))
    context = {
        "pulse": pulse,
        "pull": pull,
        "commit": valid(CommitForm(request.GET))["commit"] or pull.head_sha,
        "session": session or sessions_on(pull).select_related("item").first(),
        "actions": actions,
        "takes_comments": has_reader and actor_of(request).role != Role.VIEWER,
        "own_comments": pull.line_comments.filter(author=request.user.pk or 0),
    }
    return render(request, "pulls/pull.html", context)


@require_safe
def files(request: HttpRequest, pull_id: int, commit: str) -> HttpResponse:
    pull = find_pull(pull_id)
    context: dict[str, object] = {"pull": pull, "commit": commit}
    try:
        changes = reviewing.changes_in(pull, commit=commit)
    except (AgentRefused, Conflict) as refusal:
        return render(request, "pulls/unread.html", context | {"problem": str(refusal)})
    short = (file for file in changes.files if file.diff.added + file.diff.removed <= OPEN_LINES)
    opened = {file.key for file in list(short)[:OPEN_FILES]}
    return render(request, "pulls/files.html", context | {"changes": changes, "opened": opened})


@require_safe
def lines(request: HttpRequest, pull_id: int, commit: str, key: str) -> HttpResponse:
    pull, offset = find_pull(pull_id), valid(PlaceForm(request.GET))["offset"] or 0
    context: dict[str, object] = {"pull": pull, "commit": commit, "key": key}
    try:
        diff = reviewing.file_in(pull, commit=commit, key=key).diff
    except (AgentRefused, Conflict) as refusal:
        return render(request, "pulls/unread.html", context | {"problem": str(refusal)})
    own = pull.line_comments.filter(author=request.user.pk or 0, commit=commit, path=diff.path)
    context |= {
        "stretch": stretch_of(diff, offset=offset),
        "comments": [each for each in pull.unresolved if each.path == diff.path],
        "own_comments": list(own),
        "elsewhere": label(),
        "comment_url": f"{request.path}comment/" if "comments" in request.GET else "",
    }
    return render(request, "pulls/lines.html", context)


def comment(request: HttpRequest, pull_id: int, commit: str, key: str) -> HttpResponse:
    actor, pull = actor_of(request), find_pull(pull_id)
    actor.require_member()
    form = LineCommentForm(request.POST or None, initial=request.GET.dict(), auto_id="line-%s")
    if form.is_valid():
        with refusals_on(form):
            reviewing.comment_on_line(
                actor=actor, pull_id=pull_id, commit=commit, key=key, **form.cleaned_data
            )
            answer = done(request, "Comment added, and not yet sent.", to=pull.get_absolute_url())
            return _redrawing(key, answer)
    known = reviewing.known_path(pull, commit=commit, key=key)
    # With the line in its address, each line's comment has a draft of its own.
    action = request.get_full_path()
    context = {"form": form, "path": known, "action": action, "back": pull.get_absolute_url()}
    return render(request, "pulls/comment.html", context)


@require_POST
def remove_comment(request: HttpRequest, pull_id: int, comment_id: int) -> HttpResponse:
    pull = find_pull(pull_id)
    path = pull.line_comments.filter(pk=comment_id).values_list("path", flat=True).first() or ""
    reviewing.remove_line_comment(actor=actor_of(request), pull_id=pull_id, comment_id=comment_id)
    return _redrawing(key_of(path), done(request, "Comment removed.", to=pull.get_absolute_url()))


def attach(request: HttpRequest, item_id: int) -> HttpResponse:
    actor, item = actor_of(request), find_item(item_id)
    actor.require_member()
    form = AttachForm(request.POST or None, auto_id="attach-%s")
    if form.is_valid():
        with refusals_on(form):
            attach_pull_request(actor=actor, item_id=item_id, **form.cleaned_data)
            return done(request, "Attached.", to=item.get_absolute_url())
    context = {"item": item, "form": form, "back": item.get_absolute_url()}
    return render(request, "pulls/attach.html", context)


def _redrawing(key: str, response: HttpResponse) -> HttpResponse:
    return trigger_client_event(response, f"redraw-{key}", {"target": "body"})


urlpatterns = [
    path("", show, name="pull"),
    path("diff/<slug:commit>/", files, name="pull-files"),
    path("diff/<slug:commit>/<slug:key>/", lines, name="pull-lines"),
    path("diff/<slug:commit>/<slug:key>/comment/", comment, name="pull-comment"),
    path("comments/<id:comment_id>/remove/", remove_comment, name="pull-comment-remove"),
    path("merge/", merging.merge, name="pull-merge"),
    path("merge/cancel/", merging.cancel, name="pull-merge-cancel"),
    path("rounds/", fixing.answer_offer, name="pull-rounds"),
]
