"""What a person chooses in the dispatch dialog, and what the dialog had shown them."""

import hashlib
from typing import Any

from django import forms

from backlog.agents.protocol import Capability, Profile
from backlog.core.refusals import Conflict
from backlog.models import BacklogItem
from backlog.sessions.dispatch import default_prompt
from backlog.sessions.draft import warnings_about

KEPT_WITH_DRAFT = forms.HiddenInput({"data-seen": True})
VERBATIM = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}


class DispatchForm(forms.Form):
    branch = forms.CharField(
        required=False,
        help_text="Work starts from this branch, which must have been pushed.",
        widget=forms.TextInput(
            {
                "data-testid": "jules-dispatch-branch",
                "list": "dispatch-branches",
                "autofocus": True,
                **VERBATIM,
            }
        ),
    )
    # What the branch started as. One that was left alone follows the agent.
    suggested_branch = forms.CharField(required=False, widget=forms.HiddenInput)
    model = forms.CharField(
        required=False,
        widget=forms.TextInput(
            {
                "list": "dispatch-models",
                "placeholder": "The agent's choice",
                "data-no-draft": True,
                **VERBATIM,
            }
        ),
    )
    prompt = forms.CharField(
        help_text="We add one last line, a reference that keeps the task from starting twice.",
        widget=forms.Textarea({"data-testid": "jules-dispatch-prompt", "rows": 7}),
    )
    require_plan_approval = forms.BooleanField(label="Ask me to approve the plan", required=False)
    open_pull_request = forms.BooleanField(
        label="Open a pull request", required=False, initial=True
    )

    def __init__(self, profile: Profile, **kwargs: Any) -> None:
        super().__init__(auto_id="dispatch-%s", **kwargs)
        if not profile.can(Capability.CHOOSE_MODEL):
            del self.fields["model"]
        if not profile.can(Capability.APPROVE_PLAN):
            # Kept out of sight, for if they switch to an agent that can.
            self.fields["require_plan_approval"].widget = forms.HiddenInput()
        if profile.on_runners:
            self.fields["branch"].widget.attrs["placeholder"] = "The repository's default"

    def choices(self, item: BacklogItem, *, queue: bool) -> dict[str, Any]:
        """As `dispatch_item` takes them."""
        chosen = {**self.cleaned_data, "queue": queue}
        if chosen.pop("suggested_branch") == chosen["branch"] and queue and not item.branch:
            chosen["branch"] = ""  # It was left at the default, which may change while it waits.
        if self["require_plan_approval"].is_hidden:
            chosen["require_plan_approval"] = False
        return chosen

    def leave_typing_undisturbed(self) -> None:
        """For a form that replaces one in use: focus stays, and so do the latest keystrokes."""
        del self.fields["branch"].widget.attrs["autofocus"]
        self.fields["prompt"].widget.attrs["hx-preserve"] = True


class SeenForm(forms.Form):
    """The item as it was when the dialog was drawn. A script may leave all of this out."""

    # Its latest, or 0 for none.
    seen_session_id = forms.IntegerField(required=False, min_value=0, widget=forms.HiddenInput)
    seen_branch = forms.CharField(required=False, widget=KEPT_WITH_DRAFT)
    # Digests.
    seen_prompt = forms.CharField(required=False, widget=KEPT_WITH_DRAFT)
    seen_warnings = forms.CharField(required=False, widget=forms.HiddenInput)

    @classmethod
    def of(cls, item: BacklogItem, warnings: list[str]) -> "SeenForm":
        seen = {
            "seen_session_id": item.latest_session_id or 0,
            "seen_branch": item.branch,
            "seen_prompt": _digest(default_prompt(item)),
            "seen_warnings": " ".join(map(_digest, warnings)),
        }
        return cls(initial=seen)

    def session_id(self, item: BacklogItem) -> int:
        """A sender who does not say is taken to know of any session that has ended."""
        seen: int | None = self.cleaned_data["seen_session_id"]
        if seen is None:
            return 0 if item.has_open_session else item.latest_session_id or 0
        return seen

    def require_current(self, item: BacklogItem, form: DispatchForm) -> None:
        """If the item has been edited, bring what was left alone in `form` up to date."""
        seen = self.cleaned_data
        # The dispatch itself tells of a newer session, and knows a double click.
        if not seen["seen_prompt"] or self.session_id(item) != (item.latest_session_id or 0):
            return
        prompt = default_prompt(item)
        if (seen["seen_prompt"], seen["seen_branch"]) != (_digest(prompt), item.branch):
            typed, news = form.cleaned_data, "Your own prompt is kept, so compare the two."
            form.data = dict(form.data.items())
            if _digest(typed["prompt"]) == seen["seen_prompt"]:
                form.data["prompt"], news = prompt, "The prompt now follows it."
            if item.branch != seen["seen_branch"] and typed["branch"] == typed["suggested_branch"]:
                form.data["branch"] = form.data["suggested_branch"] = item.branch
            raise Conflict(
                f"Nothing was sent: the item has been edited since you opened this. {news}"
            )
        if not {*map(_digest, warnings_about(item))} <= {*seen["seen_warnings"].split()}:
            raise Conflict("Nothing was sent. Read the warning below, then dispatch again.")


def _digest(text: str) -> str:
    return hashlib.sha256("\n".join(text.strip().splitlines()).encode()).hexdigest()[:16]
