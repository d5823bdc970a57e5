"""The Insights page."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from backlog.queries import forge
from backlog.queries.insights import insights
from backlog.web.helpers import valid
from backlog.web.insights.sections import sections_of

PERIODS = (7, 30, 90)
DEFAULT_PERIOD = 30


class PeriodForm(forms.Form):
    days = forms.TypedChoiceField(
        required=False,
        coerce=int,
        choices=[(days, days) for days in PERIODS],
        error_messages={"invalid_choice": "Choose 7, 30 or 90."},
    )


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    days = valid(PeriodForm(request.GET))["days"] or DEFAULT_PERIOD
    found = insights(days=days)
    context = {
        "days": days,
        "periods": PERIODS,
        "sections": [] if found.is_empty else sections_of(found),
        "sees_merges": forge.has_token(),
    }
    return render(request, "insights/page.html", context)
