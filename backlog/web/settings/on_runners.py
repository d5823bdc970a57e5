"""What only the section of an agent on runners has, and adding such an agent."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from backlog.admin.agents import LABEL_LIMIT, RECIPIENT_LIMIT, add_agent, cap_spend, set_recipient
from backlog.core.refusals import Invalid
from backlog.models import AgentAccount
from backlog.queries.reach import Reach
from backlog.queries.runners import Fleet
from backlog.web.compared import left_alone
from backlog.web.helpers import actor_of, done, leave, refusals_on


class AgentForm(forms.Form):
    label = forms.CharField(
        max_length=LABEL_LIMIT,
        widget=forms.TextInput({"autofocus": True, "placeholder": "Goose"}),
        help_text="How the board shows it.",
    )
    name = forms.CharField(
        widget=forms.TextInput({"placeholder": "goose", "autocapitalize": "none"}),
        help_text="For commands and a runner's settings: letters, digits and hyphens.",
    )
    recipient = forms.CharField(
        max_length=RECIPIENT_LIMIT,
        widget=forms.TextInput({"placeholder": "Anthropic"}),
        help_text="Whose model it uses. People consent to their code going there.",
    )


class SpendForm(forms.Form):
    cost_usd = forms.FloatField(
        show_hidden_initial=True,
        label="US dollars",
        required=False,
        widget=forms.NumberInput({"min": 0.01, "step": "any", "placeholder": "No cap"}),
    )
    tokens = forms.IntegerField(
        show_hidden_initial=True,
        required=False,
        widget=forms.NumberInput({"min": 1, "placeholder": "No cap"}),
    )


def panels(
    account: AgentAccount, repositories: list[Reach], user_id: int | None
) -> dict[str, object]:
    fleet, agent = Fleet.load(), account.agent
    serving = fleet.serving(agent, user_id)
    consents = {row.repo: row.consent for row in repositories if row.consent}
    return {
        "spend": SpendForm(
            initial={"cost_usd": account.max_cost_usd, "tokens": account.max_tokens}
        ),
        "runners": [(each, each.offers[agent]) for each in fleet.runners if agent in each.offers],
        "has_runners": bool(fleet.runners),
        "runner_settings": _runner_settings(account),
        "outgrown": {
            repo
            for repo, consent in consents.items()
            if not all(runner.is_within(consent) for runner in serving)
        },
    }


def _runner_settings(account: AgentAccount) -> str:
    """The lines that tell a runner what it cannot know by itself, if there is any such thing."""
    if not account.needs_recipient:
        return ""
    lines = [
        f"[agents.{account.agent}]",
        *(['command = ["PROGRAM", "ARGUMENT"]'] if account.is_custom else []),
        'hosts = ["api.example.com"]',
        'env = { MODEL_API_KEY = "..." }',
    ]
    return "\n".join(lines)


@require_http_methods(["GET", "POST"])
def add(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    actor.require_admin()
    form = AgentForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            account = add_agent(actor=actor, **form.cleaned_data)
            message = f"{account} is added. Tell a runner how to start it, then turn it on."
            return leave(request, message, to=_section_of(account))
    return render(request, "settings/agent_new.html", {"form": form, "back": reverse("settings")})


@require_POST
def save_spend(request: HttpRequest, agent: str) -> HttpResponse:
    form = SpendForm(request.POST)
    if not form.is_valid():
        raise Invalid("Give the dollars as a number and the tokens as a whole one, or no cap.")
    account = AgentAccount.objects.filter(pk=agent).first() or AgentAccount()
    stored: dict[str, Any] = {"cost_usd": account.max_cost_usd, "tokens": account.max_tokens}
    caps = form.cleaned_data | {name: stored[name] for name in left_alone(form)}
    account = cap_spend(actor=actor_of(request), agent=agent, **caps)
    return done(request, "The spend cap is saved.", to=_section_of(account))


@require_POST
def save_recipient(request: HttpRequest, agent: str) -> HttpResponse:
    recipient = request.POST.get("recipient", "")
    account = set_recipient(actor=actor_of(request), agent=agent, recipient=recipient)
    message = f"Consent for {account} names {account.profile.recipient}."
    return done(request, message, to=_section_of(account))


def _section_of(account: AgentAccount) -> str:
    return reverse("agent-settings", args=[account.agent])
