"""Editing what someone else may be editing too."""

import hashlib
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.functional import cached_property

CHOOSE = "Choose which to keep wherever you both changed the same field, then save again."


@dataclass(frozen=True)
class Clash:
    name: str
    theirs: str
    # As a person reads it, where the value is a choice's code.
    shown: str
    answer: str

    @property
    def options(self) -> list[tuple[str, str]]:
        """Each names the text that was on show, so that a further edit asks again."""
        seen = hashlib.sha256(self.theirs.encode()).hexdigest()[:16]
        return [(f"mine:{seen}", "Keep mine"), (f"theirs:{seen}", "Keep theirs")]

    @property
    def is_decided(self) -> bool:
        return self.answer in dict(self.options)


class ComparedForm(forms.Form):
    """Each field posts back what it started as, and `initial` is what is stored now.

    A field that this person left alone takes what is stored. One that both have changed needs a
    choice. Make and validate it inside `change()`, so that nothing is stored in between.
    """

    def __init__(self, data: QueryDict | None, *, stored: dict[str, Any]) -> None:
        super().__init__(data.copy() if data else None, initial=stored)
        for field in self.fields.values():
            field.show_hidden_initial = not field.widget.is_hidden
        for name in filter(self._is_compared, self.fields):
            if name not in self.data or self._same(name, self.data[name]):
                self._take_stored(name)

    @property
    def is_compared(self) -> bool:
        return any(map(self._is_compared, self.fields))

    @cached_property
    def clashes(self) -> list[Clash]:
        return [
            Clash(name, theirs, self._label(name, theirs), self.data.get(f"keep-{name}", ""))
            for name in filter(self._is_compared, self.fields)
            if not self._same(name, theirs := self._stored(name))
            and _lines(theirs) != _lines(self.data.get(name))
        ]

    def full_clean(self) -> None:
        typed = self.data
        if self.is_bound:
            # Only what is saved changes. If the form comes back, it still shows what was typed.
            kept = [c for c in self.clashes if c.is_decided and c.answer.startswith("theirs")]
            self.data = {**dict(typed.items()), **{clash.name: clash.theirs for clash in kept}}
        super().full_clean()
        self.data = typed
        if undecided := [clash.name for clash in self.clashes if not clash.is_decided]:
            editor = self.editor_of(undecided[0]) or "Someone"
            self.add_error(None, f"{editor} changed this while you were editing. {CHOOSE}")

    def editor_of(self, name: str) -> str | None:
        return None

    def _is_compared(self, name: str) -> bool:
        return self.add_initial_prefix(name) in self.data

    def _stored(self, name: str) -> str:
        value = self.initial.get(name)
        return "" if value is None else str(value)

    def _same(self, name: str, text: str | None) -> bool:
        """As it was when the form was opened."""
        return _lines(text) == _lines(self.data[self.add_initial_prefix(name)])

    def _take_stored(self, name: str) -> None:
        assert isinstance(self.data, QueryDict)
        self.data[name] = self.data[self.add_initial_prefix(name)] = self._stored(name)

    def _label(self, name: str, value: str) -> str:
        choices = getattr(self.fields[name], "choices", [])
        return next((str(label) for code, label in choices if str(code) == value), value)


def left_alone(form: forms.Form) -> set[str]:
    """For a few numbers, which need no choice: those with `show_hidden_initial` still as drawn."""
    drawn = {name for name in form.fields if form.add_initial_prefix(name) in form.data}
    return drawn - set(form.changed_data)


def _lines(text: str | None) -> list[str]:
    return (text or "").strip().splitlines()
