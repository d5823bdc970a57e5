from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from backlog.admin import keys as admin_keys
from backlog.admin.keys import check_token
from backlog.connections.forge import rate_limit_notice
from backlog.core import keys
from backlog.forge.types import PullState
from backlog.models import GitHubAccount
from backlog.queries import forge
from backlog.queries.agents import known_agents
from backlog.queries.pull_requests import followed, troubles
from backlog.web.helpers import actor_of, done
from backlog.web.settings.sections import render_section


@require_safe
def section(request: HttpRequest) -> HttpResponse:
    account, service = GitHubAccount.load(), forge.service()
    context = {
        "account": account,
        "rate_limit": rate_limit_notice(account),
        "service": service,
        "key_store": keys.location(service.name),
        "store_for_new_keys": keys.store_for_new_keys,
        "sharing": [
            each.label for each in known_agents().values() if each.service.name == service.name
        ],
        "open_count": followed().filter(state=PullState.OPEN, problem="").count(),
        "troubles": troubles(),
        "webhook_url": settings.PUBLIC_URL + reverse("forge-webhook"),
        "takes_webhooks": bool(settings.FORGE_WEBHOOK_SECRET),
    }
    return render_section(request, "settings/github.html", context, section=service.label)


@require_POST
@sensitive_post_parameters("key")
def save_token(request: HttpRequest) -> HttpResponse:
    admin_keys.save_token(actor=actor_of(request), token=request.POST.get("key", ""))
    return done(request, "The token is saved and works.", to=reverse("github-settings"))


@require_POST
def remove_token(request: HttpRequest) -> HttpResponse:
    admin_keys.remove_token(actor=actor_of(request))
    return done(request, "The token is removed.", to=reverse("github-settings"))


@require_POST
def check(request: HttpRequest) -> HttpResponse:
    check_token(actor=actor_of(request))
    return done(request, "The connection works.", to=reverse("github-settings"))
