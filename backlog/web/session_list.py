"""Every session, wherever it was started."""

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from backlog import limits
from backlog.history.discovery import adopt_as_item
from backlog.models import Origin
from backlog.queries.agents import agents_on_record
from backlog.queries.session_list import matching_sessions, repositories_with_sessions
from backlog.web.helpers import actor_of, leave, valid

PAGE_SIZE = 50


def _agents() -> list[tuple[str, str]]:
    return [("", "All agents"), *((name, each.label) for name, each in agents_on_record().items())]


class FilterForm(forms.Form):
    active = forms.BooleanField(
        label="Show",
        required=False,
        widget=forms.Select(choices=[("", "Active or not"), ("True", "Active only")]),
    )
    agent = forms.ChoiceField(required=False, choices=_agents)
    origin = forms.ChoiceField(
        label="Origin",
        required=False,
        choices=[("", "From anywhere"), *((value, f"From {value}") for value in Origin)],
    )
    repo = forms.CharField(
        label="Repository", required=False, max_length=limits.REPOSITORY, widget=forms.Select
    )


@require_safe
def sessions(request: HttpRequest) -> HttpResponse:
    form = FilterForm(request.GET)
    filters = valid(form)
    names = repositories_with_sessions()
    form.fields["repo"].widget.choices = [("", "All repositories"), *((n, n) for n in names)]
    page = Paginator(matching_sessions(**filters), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"form": form, "page": page, "filtered": any(filters.values())}
    return render(request, "sessions/list.html", context)


@require_POST
def adopt(request: HttpRequest, session_id: int) -> HttpResponse:
    item = adopt_as_item(actor=actor_of(request), session_id=session_id)
    return leave(request, "The session is on the board.", to=reverse("item", args=[item.pk]))
