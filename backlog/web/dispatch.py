"""The dispatch dialog."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from backlog.agents.protocol import Capability, Profile
from backlog.core.actors import Actor
from backlog.core.cleaning import clean_agent
from backlog.core.lookups import find_item
from backlog.core.refusals import Blocked, CapReached, Conflict, ConsentRequired, Invalid
from backlog.models import AgentAccount, AgentSession, BacklogItem, Source
from backlog.queries.offers import Offers
from backlog.queries.runners import Fleet
from backlog.queries.terms import Terms
from backlog.queries.usage import usage_of
from backlog.sessions import prompts
from backlog.sessions.checks import has_consent
from backlog.sessions.consent import grant_consent
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.draft import Draft, draft_dispatch
from backlog.states import Phase
from backlog.web.helpers import actor_of, done, refusals_on, valid

NAME_A_BRANCH = (
    "We could not learn this repository's branches, so name one that is on GitHub. "
    "A GitHub token in Settings lets us look them up."
)
VERBATIM = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}


class DispatchForm(forms.Form):
    branch = forms.CharField(
        required=False,
        help_text="Work starts from this branch, which must be on GitHub.",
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
            {"list": "dispatch-models", "placeholder": "The agent's choice", **VERBATIM}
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
    """The item's latest session when the dialog was drawn, or 0 for none."""

    seen_session_id = forms.IntegerField(required=False, min_value=0)


def dispatch(request: HttpRequest, item_id: int) -> HttpResponse:
    if request.method != "POST":
        return _open(request, item_id)
    # `agent` is who the form was drawn for, so a tick in it is never consent for another pick.
    agent = request.POST.get("agent", "")
    if "switching" in request.POST or request.POST.get("pick", agent) != agent:
        return _switch(request, item_id)
    return _submit(request, item_id)


def _open(request: HttpRequest, item_id: int) -> HttpResponse:
    agent, retry = request.GET.get("agent"), "retry" in request.GET
    draft = draft_dispatch(actor=actor_of(request), item_id=item_id, agent=agent, retry=retry)
    form = DispatchForm(
        draft.profile, initial={**vars(draft), "suggested_branch": draft.usual_branch}
    )
    return _dialog(request, form, draft.item, draft.profile, draft=draft)


def _switch(request: HttpRequest, item_id: int) -> HttpResponse:
    """The form for another agent, holding what has been typed. Nothing is sent or granted."""
    draft = draft_dispatch(actor=actor_of(request), item_id=item_id, agent=request.POST.get("pick"))
    posted = DispatchForm(draft.profile, data=request.POST)
    initial = {field.name: field.value() for field in posted}
    if draft.branch and initial["branch"] in ("", initial["suggested_branch"]):
        initial["branch"] = initial["suggested_branch"] = draft.branch
    if draft.profile.name != request.POST.get("agent"):
        initial["model"] = draft.model  # One agent's model means nothing to another.
    form = DispatchForm(draft.profile, initial=initial)
    form.leave_typing_undisturbed()
    return _dialog(
        request, form, draft.item, draft.profile, draft=draft, seen=_seen(request, draft.item)
    )


def _submit(request: HttpRequest, item_id: int) -> HttpResponse:
    actor = actor_of(request)
    actor.require_member()
    item, profile = find_item(item_id), clean_agent(request.POST.get("agent", ""))
    form, queue = DispatchForm(profile, data=request.POST), "queue" in request.POST
    can_queue = queue
    if form.is_valid():
        with refusals_on(form):
            # What the dialog named, which is all that the person can have agreed to.
            repo = request.POST.get("repo", "")
            if "consent" in request.POST:
                seal = request.POST.get("terms", "")
                grant_consent(actor=actor, repo=repo, agent=profile.name, seal=seal)
            choices = {**form.choices(item, queue=queue), "seen_session_id": _seen(request, item)}
            try:
                session = _send(actor, item, profile, repo, choices)
            except (CapReached, Blocked):
                can_queue = True
                raise
            wording = (
                "Queued #{} for {}." if session.phase == Phase.WAITING else "Dispatched #{} to {}."
            )
            message = wording.format(item.pk, session.profile.label)
            return done(request, message, to=item.get_absolute_url())
    return _dialog(request, form, find_item(item_id), profile, can_queue=can_queue)


def _seen(request: HttpRequest, item: BacklogItem) -> int:
    """A sender who does not say is taken to know of any session that has ended."""
    seen: int | None = valid(SeenForm(request.POST))["seen_session_id"]
    if seen is None:
        return 0 if item.has_open_session else item.latest_session_id or 0
    return seen


def _send(
    actor: Actor, item: BacklogItem, profile: Profile, repo: str, choices: dict[str, Any]
) -> AgentSession:
    if item.repository and item.repository.name.lower() != repo.lower():
        raise Conflict(
            f"This item's repository is now {item.repository}. "
            "Check the branch and the prompt, then dispatch again."
        )
    try:
        return dispatch_item(actor=actor, item_id=item.pk, agent=profile.name, **choices)
    except ConsentRequired as refusal:
        if not actor.role.may_consent:
            raise
        raise Invalid(f"{refusal.repo} needs your consent. Tick the confirmation.") from refusal


def _dialog(
    request: HttpRequest,
    form: DispatchForm,
    item: BacklogItem,
    profile: Profile,
    *,
    draft: Draft | None = None,
    can_queue: bool = False,
    seen: int | None = None,
) -> HttpResponse:
    """Needs no draft, so a refused form comes back whatever has become of the item or agent."""
    actor, repo = actor_of(request), item.repository.name if item.repository else ""
    needs_consent = repo and not has_consent(repo, profile, actor)
    fleet, terms = Fleet.load(), Terms.load(repo, profile, actor.user)
    source = Source.objects.filter(repository=item.repository, agent=profile.name).first()
    if draft and not draft.branch and not profile.on_runners:
        form.fields["branch"].help_text = NAME_A_BRANCH
    context = {
        "form": form,
        "item": item,
        "profile": profile,
        "problem": draft.problem if draft else " ".join(map(str, form.non_field_errors())),
        "warnings": draft.warnings if draft else [],
        "can_queue": draft.can_queue if draft else can_queue,
        "instructions": item.repository.instructions if item.repository else "",
        "repo": repo,
        "choices": Offers.load().by_agent(),
        "branches": draft.branches if draft else source and source.branches,
        "models": fleet.models(profile.name),
        "terms": terms if needs_consent else None,
        "unconfined": [] if needs_consent else fleet.unconfined([terms.standing], actor.user_id),
        "key_warnings": list(filter(None, [fleet.key_warning(profile, actor.user_id)])),
        "seen_session_id": (item.latest_session_id or 0) if seen is None else seen,
        "usage": usage_of(AgentAccount.load(profile.name)),
    }
    if draft and draft.feedback:
        section = prompts.feedback_section(draft.feedback)
        added = section in (form["prompt"].value() or "").replace("\r\n", "\n")
        context |= {"feedback": draft.feedback, "addition": "" if added else section}
    return render(request, "dispatch/dialog.html", context)
