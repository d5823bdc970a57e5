"""The dispatch dialog."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from backlog.agents.protocol import Profile
from backlog.core.actors import Actor
from backlog.core.cleaning import clean_agent
from backlog.core.lookups import find_item
from backlog.core.refusals import Blocked, CapReached, Conflict, ConsentRequired, Invalid
from backlog.models import AgentAccount, AgentSession, BacklogItem, Source
from backlog.queries.insights.worth import records_in
from backlog.queries.offers import Offers
from backlog.queries.runners import Fleet
from backlog.queries.terms import Terms
from backlog.queries.usage import usage_of
from backlog.sessions import linked_issue, prompts
from backlog.sessions.checks import has_consent
from backlog.sessions.consent import grant_consent
from backlog.sessions.context import context_for
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.draft import Draft, draft_dispatch, warnings_about
from backlog.states import Phase
from backlog.web.dispatch_forms import DispatchForm, SeenForm
from backlog.web.helpers import actor_of, done, refusals_on, valid
from backlog.web.issues import note_what_was_shown

NAME_A_BRANCH = (
    "We could not learn this repository's branches, so name one that has been pushed. "
    "A token for the forge in Settings lets us look them up."
)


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
        request, form, draft.item, draft.profile, draft=draft, seen=SeenForm(request.POST)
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
            if not item.has_open_session and linked_issue.look(item):
                item = find_item(item_id)
            valid(seen := SeenForm(request.POST))
            seen.require_current(item, form)
            if not item.has_open_session:
                _require_context_seen(request, item, profile)
                note_what_was_shown(request)
            choices = {**form.choices(item, queue=queue), "seen_session_id": seen.session_id(item)}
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


def _require_context_seen(request: HttpRequest, item: BacklogItem, profile: Profile) -> None:
    context = context_for(item, profile, sender_id=request.user.pk)
    if request.POST.get("seen_context", context.digest) != context.digest:
        raise Conflict("Nothing was sent: what goes with the prompt has changed. Read it again.")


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
    seen: SeenForm | None = None,
) -> HttpResponse:
    """Needs no draft, so a refused form comes back whatever has become of the item or agent."""
    actor, repo = actor_of(request), item.repository.name if item.repository else ""
    needs_consent = repo and not has_consent(repo, profile, actor)
    fleet, terms = Fleet.load(), Terms.load(repo, profile, actor.user)
    source = Source.objects.filter(repository=item.repository, agent=profile.name).first()
    if draft and not draft.branch and not profile.on_runners:
        form.fields["branch"].help_text = NAME_A_BRANCH
    warnings = draft.warnings if draft else warnings_about(item)
    context = {
        "form": form,
        "item": item,
        "profile": profile,
        "problem": draft.problem if draft else " ".join(map(str, form.non_field_errors())),
        "warnings": warnings,
        "can_queue": draft.can_queue if draft else can_queue,
        "instructions": item.repository.instructions if item.repository else "",
        "context": context_for(item, profile, sender_id=actor.user_id),
        "unread": [each for each in (item, item.parent) if each and each.unread],
        "records": records_in(item.repository),
        "repo": repo,
        "choices": Offers.load().by_agent(),
        "branches": draft.branches if draft else source and source.branches,
        "models": fleet.models(profile.name),
        "terms": terms if needs_consent else None,
        "unconfined": [] if needs_consent else fleet.unconfined([terms.standing], actor.user_id),
        "key_warnings": list(filter(None, [fleet.key_warning(profile, actor.user_id)])),
        "seen": seen or SeenForm.of(item, warnings),
        "usage": usage_of(AgentAccount.load(profile.name)),
    }
    if draft and draft.feedback:
        section = prompts.feedback_section(draft.feedback)
        added = section in (form["prompt"].value() or "").replace("\r\n", "\n")
        context |= {"feedback": draft.feedback, "addition": "" if added else section}
    return render(request, "dispatch/dialog.html", context)
