"""The dispatch dialog."""

from contextlib import suppress
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from backlog import prompts
from backlog.agents.protocol import Capability, Profile
from backlog.models import AgentAccount, BacklogItem, Source
from backlog.operations.actors import Actor
from backlog.operations.cleaning import clean_agent
from backlog.operations.consent import consent_meaning, find_consent, grant_consent
from backlog.operations.dispatching import AlreadyDispatched, Draft, dispatch_item, draft_dispatch
from backlog.operations.errors import Conflict, ConsentRequired, Invalid
from backlog.operations.lookups import find_item
from backlog.queries.usage import usage_of
from backlog.web.helpers import actor_of, done, refusals_on


class DispatchForm(forms.Form):
    branch = forms.CharField(
        required=False,
        help_text="Work starts from this branch, which must be on GitHub.",
        widget=forms.TextInput(
            {
                "data-testid": "jules-dispatch-branch",
                "list": "dispatch-branches",
                "autofocus": True,
                "autocomplete": "off",
                "autocapitalize": "none",
                "spellcheck": "false",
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

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(auto_id="dispatch-%s", **kwargs)


def dispatch(request: HttpRequest, item_id: int) -> HttpResponse:
    actor = actor_of(request)
    if request.method != "POST":
        draft = draft_dispatch(actor=actor, item_id=item_id, agent=request.GET.get("agent"))
        prompt = draft.prompt
        if draft.feedback and "retry" in request.GET:
            prompt = f"{prompt.rstrip()}\n\n{prompts.feedback_section(draft.feedback)}"
        form = DispatchForm(initial={"branch": draft.branch, "prompt": prompt})
        return _dialog(request, form, draft.item, draft.profile, draft=draft)

    actor.require_member()
    item, profile = find_item(item_id), clean_agent(request.POST.get("agent", ""))
    form = DispatchForm(data=request.POST)
    if form.is_valid():
        with refusals_on(form):
            # What the dialog named, which is all that the person can have agreed to.
            repo = request.POST.get("repo", "")
            if "consent" in request.POST:
                grant_consent(actor=actor, repo=repo, agent=profile.name)
            _send(actor, item, profile, repo, form.cleaned_data)
            message = f"Dispatched #{item.pk} to {profile.label}."
            return done(request, message, to=item.get_absolute_url())
    return _dialog(request, form, item, profile)


def _send(
    actor: Actor, item: BacklogItem, profile: Profile, repo: str, choices: dict[str, Any]
) -> None:
    if item.repository and item.repository.name.lower() != repo.lower():
        raise Conflict(
            f"This item's repository is now {item.repository}. "
            "Check the branch and the prompt, then dispatch again."
        )
    try:
        with suppress(AlreadyDispatched):  # A double click: the first one did what was asked.
            dispatch_item(actor=actor, item_id=item.pk, agent=profile.name, **choices)
    except ConsentRequired as refusal:
        raise Invalid(f"{refusal.repo} needs your consent. Tick the confirmation.") from refusal


def _dialog(
    request: HttpRequest,
    form: DispatchForm,
    item: BacklogItem,
    profile: Profile,
    *,
    draft: Draft | None = None,
) -> HttpResponse:
    """Needs no draft, so a refused form comes back whatever has become of the item or agent."""
    repo = item.repository.name if item.repository else ""
    needs_consent = repo and not find_consent(repo, profile)
    context = {
        "form": form,
        "item": item,
        "profile": profile,
        "problem": draft.problem if draft else " ".join(map(str, form.non_field_errors())),
        "warnings": draft.warnings if draft else [],
        "repo": repo,
        "source": Source.objects.filter(repository=item.repository, agent=profile.name).first(),
        "confirmation": consent_meaning(repo, profile) if needs_consent else "",
        "can_approve_plan": profile.can(Capability.APPROVE_PLAN),
        "usage": usage_of(AgentAccount.load(profile.name)),
    }
    if draft and draft.feedback:
        context |= {
            "feedback": draft.feedback,
            "addition": "" if "retry" in request.GET else prompts.feedback_section(draft.feedback),
        }
    return render(request, "dispatch/dialog.html", context)
