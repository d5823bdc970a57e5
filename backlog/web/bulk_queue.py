"""Queueing a selection, with the consent that it lacks."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST
from django_htmx.http import retarget

from backlog.agents.protocol import Capability
from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.core.lookups import find_item
from backlog.core.refusals import Conflict
from backlog.items.bulk import Outcome, Skipped
from backlog.models import BacklogItem, EgressConsent, Repository
from backlog.queries.blockers import left_behind, numbered
from backlog.queries.items import possibly_under_way
from backlog.queries.offers import Offers
from backlog.queries.plans import plan_of
from backlog.queries.runners import Fleet
from backlog.queries.terms import Terms
from backlog.sessions.consent import TermsChanged, grant_consent
from backlog.sessions.queue import Need, missing_consent, queue_items
from backlog.web.bulk import SelectionForm, dialog, report
from backlog.web.helpers import actor_of
from backlog.web.issues import note_what_was_shown

# More than anyone would read at once. The rest are skipped, and say why.
MOST_TO_READ = 10


class QueueForm(SelectionForm):
    agent = forms.CharField(required=False)
    require_plan_approval = forms.BooleanField(label="Ask me to approve each plan", required=False)
    open_pull_request = forms.BooleanField(label="Open pull requests", required=False, initial=True)

    @property
    def repositories(self) -> list[Repository]:
        repositories = {item.repository for item in self.selected if item.repository}
        return sorted(repositories, key=lambda repository: repository.name.lower())


def queue(request: HttpRequest) -> HttpResponse:
    actor, form = actor_of(request), QueueForm(request)
    return _queue(request, actor, form) or _draw(request, actor, form, "bulk/queue.html")


@require_POST
def queue_plan(request: HttpRequest, item_id: int) -> HttpResponse:
    """The form on a plan's page. It is redrawn, with its choices, whenever the steps change."""
    actor, is_redraw = actor_of(request), "switching" in request.POST
    actor.require_member()
    plan, seal = plan_of(find_item(item_id)), request.POST.get("seal")
    if plan is None or not plan.idle:
        if is_redraw:
            return HttpResponse()
        raise Conflict("None of its steps is left to queue.")
    form = QueueForm(request, plan.idle)
    form.is_bound = bool(seal)  # At first it has no choices to keep.
    if not is_redraw and form.is_valid() and seal != plan.seal:
        form.add_error(None, "Nothing was queued: its steps have just changed. Look at them again.")
    if answer := _queue(request, actor, form):
        return answer
    drawn = _draw(request, actor, form, "plans/queue.html", seal=plan.seal)
    return drawn if is_redraw else retarget(drawn, "#plan-queue")


def _queue(request: HttpRequest, actor: Actor, form: QueueForm) -> HttpResponse | None:
    """None if the form is to be shown instead."""
    if "switching" in request.POST or not form.is_valid():
        return None
    note_what_was_shown(request)
    options = {**form.cleaned_data, "agent": form.cleaned_data["agent"] or None}
    needs = missing_consent(actor=actor, item_ids=form.item_ids, agent=options["agent"])
    try:
        _grant(actor, needs, request.POST.getlist("consent"))
    except TermsChanged as refusal:
        form.add_error(None, str(refusal))
        return None
    skipped = queue_items(actor=actor, item_ids=form.item_ids, **options).skipped
    outcome = Outcome(
        done=[item for item in form.selected if item.pk not in skipped],
        skipped=[Skipped(item, skipped[item.pk]) for item in form.selected if item.pk in skipped],
    )
    return report(request, outcome, "Queued {items}")


def _grant(actor: Actor, needs: list[Need], ticks: list[str]) -> None:
    """All that was ticked, or if the terms of any have changed, none."""
    seals = {sides: seal for sides, _, seal in (tick.partition(" ") for tick in ticks)}
    with change():
        for need in needs:
            if (seal := seals.get(_sides(need))) is not None:
                repo, agent = need.repository.name, need.profile.name
                grant_consent(actor=actor, repo=repo, agent=agent, seal=seal)


def _ask(need: Need, actor: Actor) -> tuple[Need, str, Terms]:
    """The tick names all that it shows, so it is never consent for anything else."""
    terms = Terms.load(need.repository.name, need.profile, actor.user)
    return need, f"{_sides(need)} {terms.seal}".strip(), terms


def _unread(form: QueueForm) -> list[BacklogItem]:
    """Those whose text is a stranger's, and so is shown before it can go."""
    plans = {item.parent_id for item in form.selected} - {None}
    unread = BacklogItem.objects.filter(pk__in={*form.item_ids, *plans}, unread=True)
    return list(unread.order_by("pk")[:MOST_TO_READ])


def _sides(need: Need) -> str:
    return f"{need.profile.name}:{need.repository}"


def _draw(
    request: HttpRequest, actor: Actor, form: QueueForm, template: str, *, seal: str = ""
) -> HttpResponse:
    offers = Offers.load()
    defaults = {repository: offers.implied_by(repository) for repository in form.repositories}
    has_defaults = any(defaults.values())
    agent = form["agent"].value() or ("" if has_defaults else next(iter(offers.usable), ""))
    agents = {agent} if agent in offers.profiles else {name for name in defaults.values() if name}
    profiles = [profile for name, profile in offers.profiles.items() if name in agents]
    fleet = Fleet.load()
    obstacles = [fleet.obstacle(each, actor.user_id) for each in profiles if each.on_runners]
    needs = missing_consent(actor=actor, item_ids=form.item_ids, agent=agent or None)
    given = EgressConsent.objects.filter(repository__in=form.repositories)
    consents = [
        each
        for each in given.select_related("repository")
        if each.agent == (agent or defaults[each.repository])
    ]
    key_warnings = [fleet.key_warning(each, actor.user_id) for each in profiles]
    return dialog(
        request,
        template,
        form,
        seal=seal,
        agent=agent,
        offers=offers,
        has_defaults=has_defaults,
        without_default=[] if agent else [repo for repo, name in defaults.items() if not name],
        profiles=profiles,
        obstacles=[obstacle for obstacle in obstacles if obstacle],
        unconfined=fleet.unconfined(consents, actor.user_id),
        key_warnings=[warning for warning in key_warnings if warning],
        can_approve_plan=all(profile.can(Capability.APPROVE_PLAN) for profile in profiles),
        needs=[_ask(need, actor) for need in needs],
        under_way=numbered(possibly_under_way(form.item_ids)),
        homeless=numbered([item.pk for item in form.selected if not item.repository]),
        left_behind=numbered(left_behind(form.item_ids)),
        unread=_unread(form),
        ticked=request.POST.getlist("consent"),
    )
