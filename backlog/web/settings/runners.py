from shlex import quote

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from backlog.fleet.runners import add_runner, remove_runner
from backlog.models import Job, Role, Runner, User
from backlog.queries.agents import known_agents
from backlog.web.addresses import address_for
from backlog.web.helpers import actor_of, done, final, refusals_on
from backlog.web.settings.sections import render_section


def _owners() -> list[tuple[str, str]]:
    people = User.objects.filter(is_active=True).exclude(role=Role.VIEWER)
    return [("", "Nobody: the team shares it"), *((p.username, p.username) for p in people)]


class RunnerForm(forms.Form):
    name = forms.CharField(
        max_length=Runner.NAME_LIMIT,
        widget=forms.TextInput({"autofocus": True, "placeholder": "build-box"}),
        help_text="What people call that machine.",
    )
    owner = forms.ChoiceField(
        required=False,
        choices=_owners,
        help_text="A personal runner takes only the tasks that its owner dispatches.",
    )


@require_safe
def section(request: HttpRequest) -> HttpResponse:
    agents = known_agents()
    rows = [
        (runner, [(name, agents.get(name), offer) for name, offer in runner.offers.items()])
        for runner in Runner.objects.select_related("owner")
    ]
    return render_section(request, "settings/runners.html", {"rows": rows}, section="Runners")


@never_cache
@require_http_methods(["GET", "POST"])
def add(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    actor.require_admin()
    form = RunnerForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            token = add_runner(actor=actor, **form.cleaned_data)
            variables = (
                f"DISPATCHER_URL={quote(address_for(request))} DISPATCHER_RUNNER_TOKEN={token}"
            )
            context = {
                "name": form.cleaned_data["name"],
                "token": token,
                "command": f"{variables} dispatcher runner start",
            }
            return final(render(request, "settings/runner_added.html", context))
    back = reverse("runner-settings")
    return render(request, "settings/runner_new.html", {"form": form, "back": back})


@require_http_methods(["GET", "POST"])
def remove(request: HttpRequest, runner_id: int) -> HttpResponse:
    actor, back = actor_of(request), reverse("runner-settings")
    actor.require_admin()
    if request.method == "POST":
        runner = remove_runner(actor=actor, runner_id=runner_id)
        return done(request, f"{runner} is removed.", to=back)
    runner = get_object_or_404(Runner, pk=runner_id)
    tasks = Job.objects.claimed().filter(runner=runner).values_list("title", flat=True)
    context = {"runner": runner, "tasks": tasks, "back": back}
    return render(request, "settings/runner_remove.html", context)
