from typing import cast

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from backlog.models import Token, User
from backlog.people import tokens
from backlog.web.addresses import address_for
from backlog.web.helpers import actor_of, done, final, refusals_on
from backlog.web.settings.assistant_setups import setups
from backlog.web.settings.sections import render_section


class TokenForm(forms.Form):
    label = forms.CharField(
        max_length=tokens.LABEL_LIMIT,
        widget=forms.TextInput({"autofocus": True, "placeholder": "Claude Code"}),
        help_text="Timelines show what it does as your name, “via” this label.",
    )
    read_only = forms.BooleanField(label="Read-only: it can look, but not act", required=False)


@require_safe
def section(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    visible = Token.objects.all() if user.is_admin else Token.objects.filter(user=user)
    context: dict[str, object] = {
        "tokens": visible.select_related("user"),
        "setups": setups(url=address_for(request), token="YOUR_TOKEN"),
    }
    return render_section(
        request, "settings/assistants.html", context, section="Connect an assistant"
    )


@never_cache
@require_http_methods(["GET", "POST"])
def create(request: HttpRequest) -> HttpResponse:
    form = TokenForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            secret = tokens.create_token(
                actor=actor_of(request), user=cast(User, request.user), **form.cleaned_data
            )
            context = {"secret": secret, "setups": setups(url=address_for(request), token=secret)}
            return final(render(request, "settings/token_created.html", context))
    back = reverse("assistant-settings")
    return render(request, "settings/token_new.html", {"form": form, "back": back})


@require_POST
def revoke(request: HttpRequest, token_id: int) -> HttpResponse:
    token = tokens.revoke_token(actor=actor_of(request), token_id=token_id)
    return done(request, f"“{token.label}” is revoked.", to=reverse("assistant-settings"))
