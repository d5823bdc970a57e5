from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from backlog.admin import keys as admin_keys
from backlog.admin.keys import check_token
from backlog.agents.registry import PROFILES
from backlog.connections.forge import rate_limit_notice
from backlog.core import keys
from backlog.forge import SERVICE
from backlog.forge.types import PullState
from backlog.models import GitHubAccount
from backlog.queries.pull_requests import followed, troubles
from backlog.web.helpers import actor_of, done
from backlog.web.settings.sections import render_section


@require_safe
def section(request: HttpRequest) -> HttpResponse:
    account = GitHubAccount.load()
    context = {
        "account": account,
        "rate_limit": rate_limit_notice(account),
        "service": SERVICE,
        "key_store": keys.location(SERVICE.name),
        "store_for_new_keys": keys.store_for_new_keys,
        "sharing": [profile.label for profile in PROFILES.values() if profile.service == SERVICE],
        "open_count": followed().filter(state=PullState.OPEN, problem="").count(),
        "troubles": troubles(),
    }
    return render_section(request, "settings/github.html", context, section=SERVICE.label)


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
