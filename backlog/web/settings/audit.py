from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from backlog import limits
from backlog.models import User
from backlog.queries.audit import EXCERPT_LENGTH, TOPICS, audit_log, sent_words
from backlog.web.helpers import actor_of, valid
from backlog.web.settings.sections import render_section

PAGE_SIZE = 50


class FilterForm(forms.Form):
    query = forms.CharField(
        label="Search",
        required=False,
        max_length=limits.TITLE,
        widget=forms.SearchInput({"placeholder": "Search"}),
    )
    topic = forms.ChoiceField(
        required=False,
        choices=[("", "Everything"), *((name, label) for name, (label, _) in TOPICS.items())],
    )
    person = forms.CharField(required=False, max_length=limits.USERNAME, widget=forms.Select)


@require_safe
def section(request: HttpRequest) -> HttpResponse:
    actor_of(request).require_admin()
    form = FilterForm(request.GET)
    filters = valid(form)
    names = User.objects.values_list("username", "username")
    form.fields["person"].widget.choices = [("", "By anyone"), *names]
    context = {
        "form": form,
        "page": Paginator(audit_log(**filters), PAGE_SIZE).get_page(request.GET.get("page")),
        "filtered": any(filters.values()),
        "excerpt_length": EXCERPT_LENGTH,
    }
    return render_section(request, "settings/audit.html", context, section="Audit log")


@require_safe
def words(request: HttpRequest, event_id: int) -> HttpResponse:
    actor_of(request).require_admin()
    event = get_object_or_404(sent_words(), pk=event_id)
    return render(request, "settings/audit_words.html", {"event": event})
