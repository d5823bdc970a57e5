"""An agent's section. All that differs between agents comes from its Profile."""

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from backlog import limits
from backlog.admin import keys as admin_keys
from backlog.admin.agents import set_caps, set_enabled, stop_open_sessions
from backlog.admin.repositories import set_default_agent
from backlog.agents.protocol import Capability
from backlog.connections.sources import refresh_sources
from backlog.core import keys
from backlog.core.cleaning import clean_agent
from backlog.core.refusals import Invalid
from backlog.models import AgentAccount, Origin
from backlog.queries.agents import known_agents
from backlog.queries.offers import Offers
from backlog.queries.reach import reach_of
from backlog.queries.usage import usage_of
from backlog.sessions.consent import revoke_consent
from backlog.web.compared import left_alone
from backlog.web.helpers import actor_of, done
from backlog.web.settings import history, on_runners
from backlog.web.settings.sections import render_section


class CapsForm(forms.Form):
    concurrent = forms.IntegerField(
        show_hidden_initial=True, label="Sessions at once", min_value=1, max_value=limits.CAP
    )
    daily = forms.IntegerField(
        show_hidden_initial=True, label="Dispatches in 24 hours", min_value=1, max_value=limits.CAP
    )


@require_safe
def first_section(request: HttpRequest) -> HttpResponse:
    """That of the first agent that is on, or with none on, of the first of all."""
    offers = Offers.load()
    return section(request, next(iter(offers.enabled or offers.profiles)))


@require_safe
def section(request: HttpRequest, agent: str) -> HttpResponse:
    if agent not in known_agents():
        raise Http404
    account = AgentAccount.load(agent)
    profile, repositories = account.profile, reach_of(agent)
    context: dict[str, object] = {
        "account": account,
        "profile": profile,
        "service": profile.service,
        "caps": CapsForm(
            initial={"concurrent": account.max_concurrent, "daily": account.max_daily}
        ),
        "usage": usage_of(account),
        "open_sessions": account.sessions.open().filter(origin=Origin.HERE).count(),
        "repositories": repositories,
        "has_rivals": AgentAccount.objects.filter(enabled=True).exclude(pk=agent).exists(),
    }
    if profile.on_runners:
        context |= on_runners.panels(account, repositories, actor_of(request).user_id)
    else:
        context |= {
            "key_store": keys.location(profile.service.name),
            "store_for_new_keys": keys.store_for_new_keys,
            "history": history.panel(agent),
        }
    url = reverse("agent-settings", args=[agent])
    return render_section(request, "settings/agent.html", context, section=profile.label, url=url)


@require_POST
def switch(request: HttpRequest, agent: str) -> HttpResponse:
    enabled = request.POST.get("enabled") == "on"
    account = set_enabled(actor=actor_of(request), agent=agent, enabled=enabled)
    return _done(request, agent, f"{account} is {'on' if enabled else 'off'}.")


@require_POST
def stop_sessions(request: HttpRequest, agent: str) -> HttpResponse:
    stop_open_sessions(actor=actor_of(request), agent=agent)
    profile, message = clean_agent(agent), "The sessions are stopped, and their items are in Ready."
    if not profile.can(Capability.STOP):
        message += f" The tasks go on at {profile.service.label}, unless you cancel them there."
    return _done(request, agent, message)


@require_POST
@sensitive_post_parameters("key")
def save_key(request: HttpRequest, agent: str) -> HttpResponse:
    count = admin_keys.save_key(
        actor=actor_of(request), agent=agent, key=request.POST.get("key", "")
    )
    return _done(request, agent, f"The {_key_label(agent)} is saved and works. {_found(count)}")


@require_POST
def remove_key(request: HttpRequest, agent: str) -> HttpResponse:
    admin_keys.remove_key(actor=actor_of(request), agent=agent)
    return _done(request, agent, f"The {_key_label(agent)} is removed.")


@require_POST
def check(request: HttpRequest, agent: str) -> HttpResponse:
    admin_keys.check_connection(actor=actor_of(request), agent=agent)
    return _done(request, agent, "The connection works.")


@require_POST
def save_caps(request: HttpRequest, agent: str) -> HttpResponse:
    form = CapsForm(request.POST)
    if not form.is_valid():
        raise Invalid(f"Each cap must be a whole number from 1 to {limits.CAP:,}.")
    caps = form.cleaned_data | dict.fromkeys(left_alone(form))
    set_caps(actor=actor_of(request), agent=agent, **caps)
    return _done(request, agent, "The caps are saved.")


@require_POST
def refresh(request: HttpRequest, agent: str) -> HttpResponse:
    return _done(request, agent, _found(refresh_sources(actor=actor_of(request), agent=agent)))


@require_POST
def revoke(request: HttpRequest, agent: str) -> HttpResponse:
    revoke_consent(actor=actor_of(request), repo=request.POST.get("repo", ""), agent=agent)
    return _done(request, agent, "Consent is revoked. Sessions that have started go on.")


@require_POST
def make_default(request: HttpRequest, agent: str) -> HttpResponse:
    repo, default = request.POST.get("repo", ""), request.POST.get("default") == "on"
    set_default_agent(actor=actor_of(request), repo=repo, agent=agent, default=default)
    return _done(request, agent, f"The default agent is {'set' if default else 'cleared'}.")


def _key_label(agent: str) -> str:
    return clean_agent(agent).service.key_label


def _found(count: int) -> str:
    return f"Found {count} {pluralize(count, 'repository,repositories')}."


def _done(request: HttpRequest, agent: str, message: str) -> HttpResponse:
    return done(request, message, to=reverse("agent-settings", args=[agent]))
