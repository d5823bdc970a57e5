from contextlib import nullcontext

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from backlog.core.changes import change
from backlog.models import Installation, Role, User
from backlog.people import sign_on
from backlog.web.compared import ComparedForm
from backlog.web.helpers import actor_of, done, refusals_on
from backlog.web.settings.sections import render_section
from backlog.web.sign_on import PROVIDER


class AdmissionForm(ComparedForm):
    domains = forms.CharField(
        required=False,
        help_text="Anyone whose address the provider has verified at one of these.",
        widget=forms.TextInput({"placeholder": "example.com", "autofocus": True}),
    )
    groups = forms.CharField(
        required=False, help_text="Or who is in one of these. Both take commas between."
    )
    role = forms.ChoiceField(label="They join as", choices=Role.choices)

    def __init__(self, data: QueryDict | None, board: Installation) -> None:
        rules = {"domains": ", ".join(board.sso_domains), "groups": ", ".join(board.sso_groups)}
        super().__init__(data, stored={**rules, "role": board.sso_role})


@require_safe
def section(request: HttpRequest) -> HttpResponse:
    people = User.objects.filter(is_active=True)
    context = {
        "board": Installation.load(),
        "issuer": settings.OIDC_ISSUER,
        "callback": settings.PUBLIC_URL + reverse("openid_connect_callback", args=[PROVIDER]),
        "unlinked": people.exclude(identities__issuer=settings.OIDC_ISSUER),
    }
    return render_section(request, "settings/sign_on.html", context, section="Single sign-on")


@require_http_methods(["GET", "POST"])
def admission(request: HttpRequest) -> HttpResponse:
    actor, back = actor_of(request), reverse("sign-on-settings")
    actor.require_admin()
    with change() if request.POST else nullcontext():
        form = AdmissionForm(request.POST, Installation.load())
        if form.is_valid():
            with refusals_on(form):
                domains, groups = (form.cleaned_data[n].split(",") for n in ("domains", "groups"))
                role = form.cleaned_data["role"]
                sign_on.set_admission(actor=actor, domains=domains, groups=groups, role=role)
                return done(request, "Saved.", to=back)
    return render(request, "settings/admission.html", {"form": form, "back": back})


@require_POST
def switch_passwords(request: HttpRequest) -> HttpResponse:
    allowed = request.POST.get("enabled") == "on"
    sign_on.allow_passwords(actor=actor_of(request), allowed=allowed)
    told = f"Passwords are {'on' if allowed else 'off'}."
    return done(request, told, to=reverse("sign-on-settings"))
