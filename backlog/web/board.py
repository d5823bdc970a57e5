from collections.abc import Sequence

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from backlog import limits
from backlog.queries.board import (
    PAGE,
    SORTS,
    Filters,
    columns,
    filter_choices,
    ids_in,
    page_below,
    sorted_list,
)
from backlog.queries.pulse import Pulse
from backlog.states import COLUMNS, Status
from backlog.web.helpers import valid

# The most cards of one column that a live update redraws.
MOST_SHOWN = 2_000
LIST_PAGE = 100
FILTER_WORDING = {
    "repo": ("Filter by repository", "All repositories"),
    "label": ("Filter by label", "All labels"),
    "assignee": ("Filter by assignee", "Anyone"),
}


class FilterForm(forms.Form):
    q = forms.CharField(required=False, max_length=300)
    repo = forms.CharField(required=False, max_length=300)
    label = forms.CharField(required=False, max_length=300)
    assignee = forms.CharField(required=False, max_length=300)


class SortForm(forms.Form):
    sort = forms.ChoiceField(
        required=False, choices=[(sign + name, name) for name in SORTS for sign in ("", "-")]
    )


class ColumnForm(forms.Form):
    status = forms.TypedChoiceField(choices=Status.choices, coerce=Status)


class PlaceForm(ColumnForm):
    position = forms.FloatField()
    item_id = forms.IntegerField()


@require_safe
def board(request: HttpRequest) -> HttpResponse:
    searched = [Status.ARCHIVED] if _filters(request).q else []
    return _render_columns(request, "board/board.html", [*COLUMNS, *searched])


@require_safe
def archive(request: HttpRequest) -> HttpResponse:
    return _render_columns(request, "board/archive.html", [Status.ARCHIVED])


@require_safe
def as_list(request: HttpRequest) -> HttpResponse:
    pulse, filters = Pulse(), _filters(request)
    sort = valid(SortForm(request.GET))["sort"] or "status"
    items = sorted_list(filters, by=sort.removeprefix("-"), descending=sort.startswith("-"))
    page = Paginator(items, LIST_PAGE).get_page(request.GET.get("page"))
    context = {
        "pulse": pulse,
        "filters": filters,
        "page": page,
        "total": page.paginator.count,
        "sort": sort,
        "headings": [(name, f"-{name}") for name in SORTS],
        "selects": _selects(filters),
        "selection_limit": limits.SELECTION_COUNT,
    }
    return render(request, "board/list.html", context)


@require_safe
def more(request: HttpRequest) -> HttpResponse:
    page = page_below(filters=_filters(request), **valid(PlaceForm(request.GET)))
    return render(request, "board/cards.html", {"page": page, "continued": True})


@require_safe
def column(request: HttpRequest) -> HttpResponse:
    """What selecting a whole column selects. One id past the limit shows that there are more."""
    status = valid(ColumnForm(request.GET))["status"]
    ids = ids_in(status, filters=_filters(request), most=limits.SELECTION_COUNT + 1)
    return JsonResponse({"items": ids})


def _render_columns(
    request: HttpRequest, template: str, statuses: Sequence[Status]
) -> HttpResponse:
    pulse, filters = Pulse(), _filters(request)
    shown = columns(sizes=_sizes(request, statuses), filters=filters)
    context = {
        "pulse": pulse,
        "filters": filters,
        "columns": shown,
        "total": sum(column.total for column in shown),
        "has_uncounted": any(column.has_uncounted for column in shown),
        "selects": _selects(filters),
        "statuses": COLUMNS,
        "selection_limit": limits.SELECTION_COUNT,
        "in_archive": statuses == [Status.ARCHIVED],
    }
    return render(request, template, context)


def _filters(request: HttpRequest) -> Filters:
    return Filters(**valid(FilterForm(request.GET)))


def _sizes(request: HttpRequest, statuses: Sequence[Status]) -> dict[Status, int]:
    """A live update says how many cards it has of each column, as in `?ready=60`."""
    form = forms.Form(request.GET)
    form.fields = {status: forms.IntegerField(required=False) for status in statuses}
    asked = valid(form)
    return {status: min(max(asked[status] or 0, PAGE), MOST_SHOWN) for status in statuses}


def _selects(filters: Filters) -> list[dict[str, object]]:
    selects: list[dict[str, object]] = []
    for name, choices in filter_choices().items():
        (label, blank), chosen = FILTER_WORDING[name], getattr(filters, name)
        if chosen and chosen not in choices:
            choices.append(chosen)
        selects.append(
            {"name": name, "label": label, "blank": blank, "chosen": chosen, "choices": choices}
        )
    return selects
