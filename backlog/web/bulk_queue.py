"""Queueing a selection, with the consent that it lacks."""

from django import forms
from django.http import HttpRequest, HttpResponse

from backlog.agents.protocol import Capability
from backlog.core.actors import Actor
from backlog.items.bulk import Outcome, Skipped
from backlog.models import Repository
from backlog.queries.blockers import left_behind, numbered
from backlog.queries.items import possibly_under_way
from backlog.queries.offers import Offers
from backlog.queries.runners import Fleet
from backlog.sessions.checks import has_consent
from backlog.sessions.consent import grant_consent
from backlog.sessions.queue import Need, missing_consent, queue_items
from backlog.web.bulk import SelectionForm, dialog, report
from backlog.web.consent import OUTDATED, Terms
from backlog.web.helpers import actor_of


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
    if "switching" in request.POST or not form.is_valid():
        return _dialog(request, actor, form)
    options = {**form.cleaned_data, "agent": form.cleaned_data["agent"] or None}
    needs = missing_consent(actor=actor, item_ids=form.item_ids, agent=options["agent"])
    if not _grant(actor, needs, request.POST.getlist("consent")):
        form.add_error(None, OUTDATED)
        return _dialog(request, actor, form)
    skipped = queue_items(actor=actor, item_ids=form.item_ids, **options).skipped
    outcome = Outcome(
        done=[item for item in form.selected if item.pk not in skipped],
        skipped=[Skipped(item, skipped[item.pk]) for item in form.selected if item.pk in skipped],
    )
    return report(request, outcome, "Queued {items}")


def _grant(actor: Actor, needs: list[Need], ticks: list[str]) -> bool:
    """Give the consent that was ticked, and tell whether each tick still went far enough."""
    shown = {sides: hosts for sides, *hosts in (tick.split(" ") for tick in ticks)}
    ticked = [need for need in needs if _sides(need) in shown]
    for need in ticked:
        repo, hosts = need.repository.name, shown[_sides(need)]
        grant_consent(actor=actor, repo=repo, agent=need.profile.name, hosts=hosts)
    return all(has_consent(need.repository.name, need.profile, actor) for need in ticked)


def _ask(need: Need, actor: Actor) -> tuple[Need, str, Terms]:
    """The tick names all that it shows, so it is never consent for anything else."""
    terms = Terms.load(need.repository.name, need.profile, actor)
    return need, " ".join([_sides(need), *terms.hosts]), terms


def _sides(need: Need) -> str:
    return f"{need.profile.name}:{need.repository}"


def _dialog(request: HttpRequest, actor: Actor, form: QueueForm) -> HttpResponse:
    offers = Offers.load()
    defaults = {repository: offers.implied_by(repository) for repository in form.repositories}
    has_defaults = any(defaults.values())
    agent = form["agent"].value() or ("" if has_defaults else next(iter(offers.usable), ""))
    agents = {agent} if agent in offers.profiles else {name for name in defaults.values() if name}
    profiles = [profile for name, profile in offers.profiles.items() if name in agents]
    fleet = Fleet.load()
    obstacles = [fleet.obstacle(each, actor.user_id) for each in profiles if each.on_runners]
    needs = missing_consent(actor=actor, item_ids=form.item_ids, agent=agent or None)
    return dialog(
        request,
        "bulk/queue.html",
        form,
        agent=agent,
        offers=offers,
        has_defaults=has_defaults,
        without_default=[] if agent else [repo for repo, name in defaults.items() if not name],
        profiles=profiles,
        obstacles=[obstacle for obstacle in obstacles if obstacle],
        can_approve_plan=all(profile.can(Capability.APPROVE_PLAN) for profile in profiles),
        needs=[_ask(need, actor) for need in needs],
        under_way=numbered(possibly_under_way(form.item_ids)),
        homeless=numbered([item.pk for item in form.selected if not item.repository]),
        left_behind=numbered(left_behind(form.item_ids)),
        ticked=request.POST.getlist("consent"),
    )
