"""The way to the OpenID Connect provider and back. django-allauth speaks the protocol."""

from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialLogin
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect
from requests import RequestException

from backlog.core.refusals import Forbidden, Refusal
from backlog.models import Installation, User
from backlog.people import sign_on
from backlog.web.access import BACKEND
from backlog.web.errors import explain
from backlog.web.helpers import actor_of, leave

PROVIDER = "oidc"
INTENT = "sign_on_intent"
UNREACHABLE = "The sign-on provider could not be reached. Try again, or tell an admin."
UNFINISHED = (
    "Signing in did not finish: it was cancelled, took too long, or the provider refused it. "
    "Start again from the sign-in page."
)


@login_not_required
@require_POST
def intend(request: HttpRequest) -> HttpResponse:
    """Linking starts with a post, so that no other site can start it for someone."""
    token = request.POST.get("token", "")
    request.session[INTENT] = {"token": token} if token else {"user": actor_of(request).user_id}
    # The pages' policy lets no form lead to another site, so the browser is sent on by itself.
    return HttpResponseClientRedirect(reverse("sign-on"))


@login_not_required
@never_cache
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    provider = get_adapter().get_provider(request, PROVIDER)
    # Google refuses a scope that it does not know, so this is asked for only where it is used.
    groups = ["groups"] if Installation.load().sso_groups else []
    try:
        answer: HttpResponse = provider.redirect(
            request,
            "login",
            next_url=request.GET.get("next"),
            data=request.session.pop(INTENT, {}),
            scope=["openid", "profile", "email", *groups],
        )
    except (RequestException, KeyError):
        return explain(request, UNREACHABLE, status=502)
    return answer


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """It answers for allauth once the provider has spoken, so none of allauth's sign-up runs."""

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> NoReturn:
        account, state = sociallogin.account, sociallogin.state
        told = account.extra_data.get("id_token", {}) | account.extra_data.get("userinfo", {})
        try:
            user = _person(request, sign_on.Claims.of(account.uid, told), state.get("data") or {})
        except Refusal as refusal:
            raise ImmediateHttpResponse(explain(request, str(refusal), status=403)) from refusal
        login(request, user, BACKEND)
        is_ours = url_has_allowed_host_and_scheme(state.get("next"), {request.get_host()})
        onward = state["next"] if is_ours else reverse("board")
        raise ImmediateHttpResponse(leave(request, f"You are signed in as {user}.", to=onward))

    def on_authentication_error(self, request: HttpRequest, *_: Any, **details: Any) -> NoReturn:
        is_away = isinstance(details.get("exception"), RequestException)
        raise ImmediateHttpResponse(
            explain(request, UNREACHABLE if is_away else UNFINISHED, status=400)
        )


def _person(request: HttpRequest, claims: sign_on.Claims, intent: dict[str, Any]) -> User:
    if "token" in intent:
        return sign_on.accept_link(claims, token=intent["token"])
    if "user" not in intent:
        return sign_on.sign_in(claims)
    if request.user.pk != intent["user"]:
        raise Forbidden("You are no longer signed in to the account that was to be linked.")
    return sign_on.link_own(claims, actor=actor_of(request))


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        answer: HttpResponse = views.callback(request, provider_id)
    except (RequestException, KeyError):  # Its description is fetched outside allauth's own guard.
        return explain(request, UNREACHABLE, status=502)
    return answer


urlpatterns = [
    path("", start, name="sign-on"),
    path("link/", intend, name="sign-on-link"),
    path("<slug:provider_id>/callback/", callback, name="openid_connect_callback"),
]
