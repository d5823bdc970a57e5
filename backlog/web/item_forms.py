"""Forms turn text into plain values. The operations judge those values."""

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any, Self

from django import forms

from backlog.items.fields import plain_fields
from backlog.models import BacklogItem
from backlog.queries.items import assignable_people
from backlog.states import COLUMNS, Priority, Status

AS_TEXT: dict[str, Callable[[Any], str]] = {
    "acceptance_criteria": "\n".join,
    "labels": ", ".join,
    "blocked_by": lambda numbers: ", ".join(f"#{number}" for number in numbers),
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

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Someone who has left stays on the list for as long as the item is theirs.
        people = dict.fromkeys(["", *assignable_people(), self["assignee"].value() or ""])
        self.fields["assignee"].widget.choices = [(name, name or "Nobody") for name in people]

    def clean_acceptance_criteria(self) -> list[str]:
        return str(self.cleaned_data["acceptance_criteria"]).splitlines()

    def clean_labels(self) -> list[str]:
        return str(self.cleaned_data["labels"]).split(",")

    def clean_priority(self) -> int:
        return int(self.cleaned_data["priority"] or Priority.NONE)


class NewItemForm(ItemForm):
    status = forms.ChoiceField(choices=[(s.value, s.label) for s in COLUMNS], initial=Status.READY)


class EditItemForm(ItemForm):
    version = forms.IntegerField(widget=forms.HiddenInput)
    # A digest of each field as it was when the form opened, to tell who changed what.
    opened = forms.CharField(required=False, widget=forms.HiddenInput)

    @classmethod
    def of(cls, item: BacklogItem) -> Self:
        return cls(initial=_as_typed(item))

    def rebased_on(self, item: BacklogItem) -> tuple[Self, dict[str, str]]:
        """This edit on top of a newer item, and that item's text wherever the two clash.

        A field that this person left alone takes the newer text, so saving again cannot undo it.
        """
        data, clashes = _as_typed(item), {}
        opened = self.cleaned_data["opened"].split()
        for name in ItemForm.base_fields:
            mine, theirs = self[name].data or "", data[name]
            if _digest(name, mine) in opened:
                continue
            data[name] = mine
            if _digest(name, theirs) not in (*opened, _digest(name, mine)):
                clashes[name] = item.get_priority_display() if name == "priority" else theirs
        return type(self)(data), clashes


class MoveForm(forms.Form):
    status = forms.CharField()
    after_id = forms.IntegerField(required=False)


class NoteForm(forms.Form):
    text = forms.CharField(label="Note", widget=forms.Textarea({"rows": 6, "autofocus": True}))


class SendBackForm(forms.Form):
    reason = forms.CharField(
        required=False,
        help_text="Optional. It is saved as a note.",
        widget=forms.Textarea({"rows": 3, "autofocus": True}),
    )


def _as_typed(item: BacklogItem) -> dict[str, str]:
    typed = {name: AS_TEXT.get(name, str)(value) for name, value in plain_fields(item).items()}
    opened = " ".join(_digest(name, text) for name, text in typed.items())
    return {**typed, "version": str(item.version), "opened": opened}


def _digest(name: str, text: str) -> str:
    return hashlib.sha256(json.dumps([name, text.strip().splitlines()]).encode()).hexdigest()[:16]
