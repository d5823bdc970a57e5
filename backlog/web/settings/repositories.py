from contextlib import nullcontext
from typing import Any, cast

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from backlog import limits
from backlog.admin.repositories import configure_repository
from backlog.core.changes import change
from backlog.core.cleaning import clean_repo
from backlog.models import AgentAccount, MergePolicy, Repository
from backlog.queries.agents import known_agents
from backlog.queries.repositories import known_repositories
from backlog.web.compared import ComparedForm
from backlog.web.helpers import actor_of, done, refusals_on
from backlog.web.settings.sections import render_section

PAGE_SIZE = 50
COMMAND = {"rows": 2, "class": "command", "spellcheck": "false", "autocapitalize": "none"}


def _either(label: str, *, no: str, yes: str) -> forms.Field:
    """Not a checkbox, which cannot be told from a field that was not sent."""
    choices = [("False", no), ("True", yes)]
    return forms.TypedChoiceField(
        label=label, required=False, choices=choices, coerce="True".__eq__, empty_value=None
    )


class RepositoryForm(ComparedForm):
    instructions = forms.CharField(
        label="Standing instructions",
        required=False,
        help_text="Added to every prompt for this repository, such as how to run its tests.",
        widget=forms.Textarea({"rows": 4, "autofocus": True}),
    )
    review_limit = forms.IntegerField(
        required=False,
        help_text="The queue waits while this many pull requests await review or are on their way.",
        widget=forms.NumberInput({"min": 1, "placeholder": "No limit"}),
    )
    default_agent = forms.ChoiceField(
        required=False,
        help_text="Gets the work when nobody names an agent. This is not consent.",
    )
    default_model = forms.CharField(
        required=False,
        help_text="For the default agent, as it names its models.",
        widget=forms.TextInput({"placeholder": "The agent's choice", "autocapitalize": "none"}),
    )
    setup_command = forms.CharField(
        required=False,
        help_text="Runs on the runner before the agent starts: in the sandbox, but with the "
        "network open, so that it can install packages.",
        widget=forms.Textarea(COMMAND | {"placeholder": "npm ci"}),
    )
    check_command = forms.CharField(
        required=False,
        help_text="Runs on the runner, in the sandbox, once the agent has finished. If it fails, "
        "its output goes back to the agent.",
        widget=forms.Textarea(COMMAND | {"placeholder": "npm test"}),
    )
    fix_rounds = forms.IntegerField(
        required=False,
        help_text="How often a red pull request goes back to its agent by itself. Each one spends.",
        widget=forms.NumberInput({"min": 0, "max": limits.FIX_ROUNDS_COUNT, "placeholder": "None"}),
    )
    trusted_bots = forms.CharField(
        required=False,
        help_text="A round sends their comments unread, as it does those of people who can write.",
        widget=forms.TextInput({"placeholder": "review-helper[bot]", "autocapitalize": "none"}),
    )
    merge_policy = forms.ChoiceField(
        label="Merging",
        required=False,
        choices=MergePolicy.choices,
        help_text="Someone with write access must approve the latest commit, and all checks pass.",
    )
    watch_label = forms.CharField(
        label="Watched label",
        required=False,
        help_text="Open issues with this label become items, and stay in step.",
        widget=forms.TextInput({"placeholder": "None", "autocapitalize": "none"}),
    )
    watch_as_ready = _either("They arrive in", no="Idea", yes="Ready")
    comments_on_issues = _either("On the issue", no="Write nothing", yes="Keep one status comment")

    def __init__(self, data: QueryDict | None, repository: Repository) -> None:
        bots = ", ".join(repository.trusted_bots)
        super().__init__(data, stored=forms.model_to_dict(repository) | {"trusted_bots": bots})
        labels = {"": "None"} | {name: each.label for name, each in known_agents().items()}
        if (default := repository.default_agent) not in labels:
            labels[default] = f"{AgentAccount(agent=default)} (retired)"
        cast(forms.ChoiceField, self.fields["default_agent"]).choices = labels.items()

    def clean_fix_rounds(self) -> int | None:
        """Clearing it turns them off. Left blank, it stays undecided."""
        rounds: int | None = self.cleaned_data["fix_rounds"]
        return 0 if rounds is None and self.initial["fix_rounds"] is not None else rounds

    def clean_trusted_bots(self) -> list[str]:
        return str(self.cleaned_data["trusted_bots"]).split(",")

    def changes(self) -> dict[str, Any]:
        """A newer field that was not sent stays, and so does an untouched agent's model."""
        first = {"instructions", "review_limit", "default_agent", "default_model"}
        left_out = {name for name in self.fields.keys() - first if name not in self.data}
        defaults = ("default_agent", "default_model")
        if all(self.cleaned_data[name] == self.initial[name] for name in defaults):
            left_out.add("default_model")
        return {name: value for name, value in self.cleaned_data.items() if name not in left_out}


@require_safe
def section(request: HttpRequest) -> HttpResponse:
    page = Paginator(known_repositories().select_related("issue_watch"), PAGE_SIZE).get_page(
        request.GET.get("page")
    )
    agents = known_agents()
    context: dict[str, object] = {
        "page": page,
        "rows": [(repository, agents.get(repository.default_agent)) for repository in page],
    }
    return render_section(request, "settings/repositories.html", context, section="Repositories")


@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, repo: str) -> HttpResponse:
    actor = actor_of(request)
    actor.require_admin()
    with change() if request.POST else nullcontext():
        repository = get_object_or_404(Repository.objects.named(clean_repo(repo)))
        form = RepositoryForm(request.POST, repository)
        if form.is_valid():
            with refusals_on(form):
                configure_repository(actor=actor, repo=repository.name, **form.changes())
                return done(request, f"Saved {repository}.", to=reverse("repository-settings"))
    context = {"form": form, "repository": repository, "back": reverse("repository-settings")}
    return render(request, "settings/repository.html", context)
