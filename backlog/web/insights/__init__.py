"""The Insights page."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from backlog.formats.csv_export import write_table
from backlog.queries import forge
from backlog.queries.insights import insights
from backlog.queries.insights.period import Period
from backlog.queries.insights.shipped import Shipped, shipped_in
from backlog.web.helpers import valid
from backlog.web.insights.sections import sections_of

PERIODS = (7, 30, 90)
DEFAULT_PERIOD = 30
MOST_SHIPPED = 50
HEADINGS = ("Done at", "ID", "Title", "Repository", "Owner", "Agent", "Pull request", "Cost (USD)")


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
        "shipped": list(shipped_in(found.period, most=MOST_SHIPPED)),
        "shipped_count": found.shipped,
        "sees_merges": forge.has_token(),
    }
    return render(request, "insights/page.html", context)


@require_safe
def download(request: HttpRequest) -> HttpResponse:
    period = Period.last(valid(PeriodForm(request.GET))["days"] or DEFAULT_PERIOD)
    name = content_disposition_header(True, f"shipped-{period.days[0]}-to-{period.days[-1]}.csv")
    rows = write_table(HEADINGS, map(_cells, shipped_in(period)))
    return HttpResponse(rows, "text/csv; charset=utf-8", headers={"Content-Disposition": name})


def _cells(shipped: Shipped) -> list[str]:
    item, session = shipped.item, shipped.item.latest_session
    return [
        timezone.localtime(shipped.at).isoformat(" ", "seconds"),
        str(item.pk),
        item.title,
        str(item.repository or ""),
        str(item.assignee or ""),
        session.profile.label if session else "",
        session.pull_request_url if session else "",
        "" if shipped.cost_usd is None else f"{shipped.cost_usd:.2f}",
    ]
