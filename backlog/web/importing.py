"""Upload, preview, import; and the way back out."""

from collections.abc import Callable, Iterator
from itertools import islice

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from backlog import importing
from backlog.core.refusals import Invalid
from backlog.formats.records import MAX_BYTES, MAX_ROWS, Choices
from backlog.formats.sizes import TOO_LARGE
from backlog.importing import uploads
from backlog.importing.exports import FORMATS
from backlog.models import Upload
from backlog.queries import forge
from backlog.queries.items import connected_repositories
from backlog.web.helpers import actor_of, leave, refusals_on
from backlog.web.import_choices import chosen_in, selects
from backlog.web.streaming import News, narrate, stream

CONTENT_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8"}
REPOSITORY = {"list": "repositories", "placeholder": "owner/name or URL", "autocomplete": "off"}


class FileForm(forms.Form):
    file = forms.FileField(
        allow_empty_file=True,
        help_text=f"Up to {MAX_BYTES // 2**20} MB and {MAX_ROWS:,} rows.",
        widget=forms.FileInput({"data-max-bytes": MAX_BYTES, "data-too-large": TOO_LARGE}),
    )
    repo = forms.CharField(
        label="Default repository",
        required=False,
        help_text="Optional. For the rows that name none.",
        widget=forms.TextInput(REPOSITORY),
    )


class IssuesForm(forms.Form):
    repo = forms.CharField(label="Repository", widget=forms.TextInput(REPOSITORY))
    label = forms.CharField(required=False, help_text="Optional. Only issues that have it.")


@require_http_methods(["GET", "POST"])
def choose(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        return _choices(request)
    actor, form = actor_of(request), FileForm(request.POST, request.FILES)
    actor.require_member()
    if form.is_valid():
        file, repo = form.cleaned_data["file"], form.cleaned_data["repo"]
        with refusals_on(form):
            return redirect(uploads.hold_file(actor=actor, name=str(file), file=file, repo=repo))
    return _choices(request, file_form=form)


@require_POST
def issues(request: HttpRequest) -> HttpResponse:
    actor, form = actor_of(request), IssuesForm(request.POST, auto_id="issues_%s")
    actor.require_member()
    if form.is_valid():
        with refusals_on(form):
            return redirect(uploads.hold_issues(actor=actor, **form.cleaned_data))
    return _choices(request, issues_form=form)


@require_http_methods(["GET", "POST"])
def preview(request: HttpRequest, upload_id: int) -> HttpResponseBase:
    actor = actor_of(request)
    upload = uploads.find_upload(actor=actor, upload_id=upload_id)
    choices = chosen_in(request.GET)
    if request.method == "GET":
        return _preview(request, upload, choices)
    skip_bad_rows = "skip_bad_rows" in request.POST

    def run(tell: Callable[[News], None]) -> News:
        plan = uploads.import_upload(
            actor=actor,
            upload=upload,
            skip_bad_rows=skip_bad_rows,
            choices=choices,
            progress=lambda stage, done, total: tell(
                {"stage": stage, "done": done, "total": total}
            ),
        )
        return {"message": f"Imported {plan.additions or 'nothing new'}."}

    if request.headers.get("Accept") == "application/x-ndjson":
        return narrate(request, run)
    return leave(request, str(run(lambda _: None)["message"]), to=reverse("board"))


@require_GET
def export(request: HttpRequest, kind: str) -> HttpResponseBase:
    if kind not in FORMATS:
        raise Http404
    response = stream(_in_batches(FORMATS[kind]()), content_type=CONTENT_TYPES[kind])
    name = f"backlog-{timezone.now():%Y-%m-%d}.{kind}"
    response["Content-Disposition"] = f'attachment; filename="{name}"'
    return response


def _preview(request: HttpRequest, upload: Upload, choices: Choices) -> HttpResponse:
    actor = actor_of(request)
    try:
        backlog = uploads.read_upload(upload, choices)
    except Invalid as refusal:
        # The file was readable when it was uploaded, so a choice is at fault.
        if not request.GET:
            raise
        messages.error(request, str(refusal))
        return redirect(upload)
    unknown = [each for each in backlog.words if not each.status]
    context = {
        "upload": upload,
        "backlog": backlog,
        "plan": None
        if backlog.needs_title
        else importing.preview(actor=actor, backlog=backlog, repo=upload.repo),
        "unknown": unknown,
        "groups": {name: some for name, some in selects(backlog, choices).items() if some},
    }
    return render(request, "importing/preview.html", context)


def _in_batches(rows: Iterator[str]) -> Iterator[str]:
    """Each part of a stream costs a trip between threads."""
    while batch := [*islice(rows, 50)]:
        yield "".join(batch)


def _choices(request: HttpRequest, **forms: forms.Form) -> HttpResponse:
    context = {
        "file_form": FileForm(),
        "issues_form": IssuesForm(auto_id="issues_%s"),
        "has_token": forge.has_token(),
        "repositories": connected_repositories(),
    }
    return render(request, "importing/choose.html", context | forms)


urlpatterns = [
    path("import/", choose, name="import"),
    path("import/issues/", issues, name="import-issues"),
    path("import/<id:upload_id>/", preview, name="import-preview"),
    path("export/<slug:kind>/", export, name="export"),
]
