"""Forms turn text into plain values. The operations judge those values."""

import re
from collections.abc import Callable
from typing import Any

from django import forms
from django.http import QueryDict

from backlog.items.fields import FIELDS, plain_fields
from backlog.models import BacklogItem, EventKind
from backlog.queries.items import assignable_people
from backlog.states import COLUMNS, Priority, Status
from backlog.web.compared import ComparedForm

AS_TEXT: dict[str, Callable[[Any], str]] = {
    "acceptance_criteria": "\n".join,
    "labels": ", ".join,
    "blocked_by": lambda numbers: ", ".join(f"#{number}" for number in numbers),
    "parent_id": lambda number: f"#{number}" if number else "",
}


class ItemNumbersField(forms.Field):
    """Such as "#12, #15" or "12 15"."""

    def to_python(self, value: str | None) -> list[int]:
        words = re.findall(r"[^\s,#]+", value or "")
        for word in words:
            if not re.fullmatch(r"[0-9]{1,18}", word):
                raise forms.ValidationError(f"“{word[:30]}” is not an item's number, such as #12.")
        return list(dict.fromkeys(map(int, words)))


class ItemForm(forms.Form):
    title = forms.CharField(widget=forms.TextInput({"autofocus": True, "autocomplete": "off"}))
    description = forms.CharField(
        required=False, help_text="Markdown works here.", widget=forms.Textarea({"rows": 5})
    )
    acceptance_criteria = forms.CharField(
        required=False, help_text="One on each line.", widget=forms.Textarea({"rows": 3})
    )
    repo = forms.CharField(
        label="Repository",
        required=False,
        widget=forms.TextInput(
            {"list": "repositories", "placeholder": "owner/name or URL", "autocomplete": "off"}
        ),
    )
    branch = forms.CharField(
        required=False, widget=forms.TextInput({"placeholder": "The repository's default"})
    )
    priority = forms.ChoiceField(choices=Priority.choices, initial=Priority.NONE, required=False)
    assignee = forms.CharField(required=False, widget=forms.Select)
    labels = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "bug, docs"}))
    blocked_by = ItemNumbersField(
        required=False,
        help_text="The numbers of the items that must be done first.",
        widget=forms.TextInput({"placeholder": "#12, #15", "autocomplete": "off"}),
    )
    parent_id = ItemNumbersField(
        label="Step of",
        required=False,
        help_text="The number of the item that is its plan.",
        widget=forms.TextInput({"placeholder": "#7", "autocomplete": "off"}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Someone who has left stays on the list for as long as the item is theirs.
        people = dict.fromkeys(["", *assignable_people(), self["assignee"].value() or ""])
        self.fields["assignee"].widget.choices = [(name, name or "Nobody") for name in people]

    def clean_acceptance_criteria(self) -> list[str]:
        return str(self.cleaned_data["acceptance_criteria"]).splitlines()

    def clean_labels(self) -> list[str]:
        return str(self.cleaned_data["labels"]).split(",")

    def clean_parent_id(self) -> int | None:
        numbers: list[int] = self.cleaned_data["parent_id"]
        if len(numbers) > 1:
            raise forms.ValidationError("An item is a step of one plan at most.")
        return numbers[0] if numbers else None

    def clean_priority(self) -> int:
        return int(self.cleaned_data["priority"] or Priority.NONE)


class NewItemForm(ItemForm):
    status = forms.ChoiceField(choices=[(s.value, s.label) for s in COLUMNS], initial=Status.READY)


class EditItemForm(ItemForm, ComparedForm):
    # For a sender that does not say what each field started as.
    version = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, item: BacklogItem) -> None:
        stored = {name: AS_TEXT.get(name, str)(value) for name, value in plain_fields(item).items()}
        super().__init__(data, stored={**stored, "version": item.version})
        self._edits = item.events.filter(kind=EventKind.EDITED)

    def editor_of(self, name: str) -> str | None:
        edits = self._edits.filter(text__contains=FIELDS[name].wording)
        return edits.values_list("actor", flat=True).last()

    def changes(self) -> dict[str, Any]:
        changes = self.cleaned_data | ({"version": None} if self.is_compared else {})
        if "parent_id" not in self.data:  # As from a script that knows of no plans.
            del changes["parent_id"]
        return changes


class MoveForm(forms.Form):
    status = forms.CharField()
    after_id = forms.IntegerField(required=False)
    seen_status = forms.CharField(required=False)


class NoteForm(forms.Form):
    text = forms.CharField(label="Note", widget=forms.Textarea({"rows": 6, "autofocus": True}))
    private = forms.BooleanField(label="Keep from the agent", required=False)


class SendBackForm(forms.Form):
    reason = forms.CharField(
        required=False,
        help_text="Optional. It is saved as a note, which the next prompt carries.",
        widget=forms.Textarea({"rows": 3, "autofocus": True}),
    )
