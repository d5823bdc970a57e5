"""What can be done to a selection of cards. static/js/selection.js is the other half."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django_htmx.http import trigger_client_event

from backlog.core.lookups import find_items
from backlog.items import bulk
from backlog.queries.items import assignable_people, connected_repositories, labels_on
from backlog.states import COLUMNS, Priority, Status
from backlog.text.plurals import counted
from backlog.web.helpers import actor_of, done, final, refusals_on, valid
from backlog.web.item_forms import ItemNumbersField


class NumbersForm(forms.Form):
    items = ItemNumbersField(required=False)
    # The column that each was in when it was selected.
    seen = forms.CharField(required=False)


class SelectionForm(forms.Form):
    """A dialog's form. Its selection comes in the query string at first, and then is posted."""

    def __init__(self, request: HttpRequest, item_ids: list[int] | None = None) -> None:
        actor_of(request).require_member()
        posted = request.POST if request.method == "POST" else None
        super().__init__(posted, auto_id="bulk-%s")
        selection = valid(NumbersForm(posted or request.GET))
        self.item_ids: list[int] = item_ids or selection["items"]
        self.selected = find_items(self.item_ids)
        now = {item.pk: item.status for item in self.selected}
        told = dict(zip(self.item_ids, selection["seen"].split(","), strict=False))
        self.seen = {item_id: told.get(item_id) or now[item_id] for item_id in self.item_ids}


class MoveForm(SelectionForm):
    status = forms.TypedChoiceField(
        label="Move to",
        choices=[(status.value, status.label) for status in COLUMNS],
        coerce=Status,
        initial=Status.READY,
        widget=forms.Select({"autofocus": True}),
    )


class LabelForm(SelectionForm):
    labels = forms.CharField(
        label="Add labels",
        required=False,
        help_text="Separated by commas.",
        widget=forms.TextInput(
            {"autofocus": True, "autocomplete": "off", "placeholder": "bug, docs"}
        ),
    )


class RepositoryForm(SelectionForm):
    repo = forms.CharField(
        label="Repository",
        help_text="It replaces any that they have.",
        widget=forms.TextInput(
            {
                "autofocus": True,
                "autocomplete": "off",
                "list": "bulk-repositories",
                "placeholder": "owner/name or URL",
            }
        ),
    )


class PriorityForm(SelectionForm):
    priority = forms.ChoiceField(choices=Priority.choices, widget=forms.Select({"autofocus": True}))


class AssigneeForm(SelectionForm):
    assignee = forms.ChoiceField(
        required=False,
        choices=lambda: [("", "Nobody"), *((name, name) for name in assignable_people())],
        widget=forms.Select({"autofocus": True}),
    )


def move(request: HttpRequest) -> HttpResponse:
    form = MoveForm(request)
    if form.is_valid():
        status = form.cleaned_data["status"]
        outcome = bulk.move_items(
            actor=actor_of(request), item_ids=form.item_ids, status=status, seen=form.seen
        )
        return report(request, outcome, f"Moved {{items}} to {status.label}")
    return dialog(request, "bulk/move.html", form)


def archive(request: HttpRequest) -> HttpResponse:
    form = SelectionForm(request)
    if form.is_valid():
        outcome = bulk.move_items(
            actor=actor_of(request), item_ids=form.item_ids, status=Status.ARCHIVED, seen=form.seen
        )
        return report(request, outcome, "Archived {items}")
    return dialog(request, "bulk/archive.html", form)


def label(request: HttpRequest) -> HttpResponse:
    form, remove = LabelForm(request), request.POST.getlist("remove")
    if form.is_valid():
        with refusals_on(form):
            outcome = bulk.label_items(
                actor=actor_of(request),
                item_ids=form.item_ids,
                add=form.cleaned_data["labels"].split(","),
                remove=remove,
                seen=form.seen,
            )
            return report(request, outcome, "Updated the labels of {items}")
    return dialog(request, "bulk/label.html", form, labels=labels_on(form.item_ids), remove=remove)


def repository(request: HttpRequest) -> HttpResponse:
    form = RepositoryForm(request)
    if form.is_valid():
        with refusals_on(form):
            outcome = bulk.set_repository(
                actor=actor_of(request),
                item_ids=form.item_ids,
                repo=form.cleaned_data["repo"],
                seen=form.seen,
            )
            return report(request, outcome, "Set the repository of {items}")
    return dialog(request, "bulk/repository.html", form, repositories=connected_repositories())


def priority(request: HttpRequest) -> HttpResponse:
    return _set(request, PriorityForm(request), bulk.set_priority, "priority")


def assignee(request: HttpRequest) -> HttpResponse:
    form = AssigneeForm(request)
    form.initial["assignee"] = request.user.get_username()
    return _set(request, form, bulk.set_assignee, "assignee")


def _set(
    request: HttpRequest, form: SelectionForm, act: Callable[..., bulk.Outcome], name: str
) -> HttpResponse:
    if form.is_valid():
        chosen = {"item_ids": form.item_ids, "seen": form.seen, **form.cleaned_data}
        return report(
            request, act(actor=actor_of(request), **chosen), f"Set the {name} of {{items}}"
        )
    return dialog(request, "bulk/set.html", form, name=name, field=form[name])


def dialog(
    request: HttpRequest, template: str, form: SelectionForm, **context: Any
) -> HttpResponse:
    return render(request, template, {"form": form, "items": form.selected, **context})


def report(request: HttpRequest, outcome: bulk.Outcome, wording: str) -> HttpResponse:
    """A toast if all went well. Otherwise a dialog, since reasons take time to read."""
    summary = wording.format(items=counted(len(outcome.done), "item"))
    if outcome.skipped:
        context = {"summary": summary, "outcome": outcome}
        response = final(render(request, "bulk/report.html", context))
    else:
        response = done(request, f"{summary}.", to=reverse("board"))
    return trigger_client_event(response, "selection:used", {"target": "body"})
