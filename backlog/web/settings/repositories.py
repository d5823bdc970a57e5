from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from backlog.agents.registry import PROFILES
from backlog.models import Repository
from backlog.operations.cleaning import clean_repo
from backlog.operations.repositories import configure_repository
from backlog.queries.repositories import known_repositories
from backlog.web.helpers import actor_of, done, refusals_on
from backlog.web.settings.sections import render_section

PAGE_SIZE = 50


class RepositoryForm(forms.Form):
    instructions = forms.CharField(
        label="Standing instructions",
        required=False,
        help_text="Added to every prompt for this repository, such as how to run its tests.",
        widget=forms.Textarea({"rows": 7, "autofocus": True}),
    )
    review_limit = forms.IntegerField(
        required=False,
        help_text="The queue waits while this many pull requests await review or are on their way.",
        widget=forms.NumberInput({"min": 1, "placeholder": "No limit"}),
    )
    default_agent = forms.ChoiceField(
        required=False,
        choices=[("", "None"), *((name, each.label) for name, each in PROFILES.items())],
        help_text="Gets the work when nobody names an agent. This is not consent.",
    )


@require_safe
def section(request: HttpRequest) -> HttpResponse:
    page = Paginator(known_repositories(), PAGE_SIZE).get_page(request.GET.get("page"))
    context: dict[str, object] = {
        "page": page,
        "rows": [(repository, PROFILES.get(repository.default_agent)) for repository in page],
    }
    return render_section(request, "settings/repositories.html", context, section="Repositories")


@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, repo: str) -> HttpResponse:
    actor = actor_of(request)
    actor.require_admin()
    repository = get_object_or_404(Repository.objects.named(clean_repo(repo)))
    form = RepositoryForm(request.POST or None, initial=forms.model_to_dict(repository))
    if form.is_valid():
        with refusals_on(form):
            configure_repository(actor=actor, repo=repository.name, **form.cleaned_data)
            return done(request, f"Saved {repository}.", to=reverse("repository-settings"))
    context = {"form": form, "repository": repository, "back": reverse("repository-settings")}
    return render(request, "settings/repository.html", context)
