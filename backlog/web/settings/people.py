"""Everyone can see who is on the board. Only an admin changes it."""

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from backlog import limits
from backlog.admin import roles
from backlog.models import AccessLink, Role, User
from backlog.people import accounts, passwords
from backlog.people.accounts import reset_link, withdraw_invitation
from backlog.web.addresses import address_for
from backlog.web.helpers import actor_of, done, final, leave, refusals_on
from backlog.web.settings.sections import render_section

POWERS = {
    Role.ADMIN: "Also manages keys, caps, people and notifications, and revokes consent.",
    Role.MEMBER: "Edits items, dispatches and steers.",
    Role.VIEWER: "Only reads.",
}
ROLE_CHOICES = [(role, role.label) for role in (Role.VIEWER, Role.MEMBER, Role.ADMIN)]


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=ROLE_CHOICES, initial=Role.MEMBER)

    def options(self) -> list[tuple[Role, str]]:
        return [(role, POWERS[role]) for role, _ in ROLE_CHOICES]


class InviteForm(RoleForm):
    invitee = forms.CharField(
        label="Who is it for? (optional)",
        required=False,
        max_length=limits.USERNAME,
        widget=forms.TextInput({"autofocus": True, "autocomplete": "off"}),
        help_text="To tell invitations apart. They choose their own username.",
    )


@require_safe
def section(request: HttpRequest) -> HttpResponse:
    context = {
        "people": User.objects.order_by("-is_active", "username"),
        "invitations": AccessLink.objects.invitations(),
        "members_may_merge": Role.MEMBER.may_merge,
        "members_may_consent": Role.MEMBER.may_consent,
    }
    return render_section(request, "settings/people.html", context, section="People")


@never_cache
@require_http_methods(["GET", "POST"])
def invite(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    actor.require_admin()
    form = InviteForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            link = accounts.invite(actor=actor, **form.cleaned_data)
            return _show_link(request, link, role=form.cleaned_data["role"])
    return render(request, "settings/invite.html", {"form": form})


@require_POST
def withdraw(request: HttpRequest, link_id: int) -> HttpResponse:
    withdraw_invitation(actor=actor_of(request), link_id=link_id)
    return _done(request, "The invitation is withdrawn.")


@require_http_methods(["GET", "POST"])
def manage(request: HttpRequest, user_id: int) -> HttpResponse:
    actor, person = actor_of(request), _person(request, user_id)
    form = RoleForm(request.POST or None, initial={"role": person.role})
    if form.is_valid():
        with refusals_on(form):
            person = roles.set_role(actor=actor, name=person.username, **form.cleaned_data)
            message = f"The role of {person} is now {person.role}."
            # One's own role decides what the whole page offers.
            finish = leave if person == actor.user else done
            return finish(request, message, to=reverse("people-settings"))
    return render(request, "settings/person.html", {"form": form, "person": person})


@never_cache
@require_POST
def reset(request: HttpRequest, user_id: int) -> HttpResponse:
    person = _person(request, user_id)
    link = reset_link(actor=actor_of(request), name=person.username)
    return _show_link(request, link, person=person)


@require_POST
def deactivate(request: HttpRequest, user_id: int) -> HttpResponse:
    person = roles.deactivate(actor=actor_of(request), name=_person(request, user_id).username)
    return _done(request, f"{person} is deactivated.")


@require_POST
def reactivate(request: HttpRequest, user_id: int) -> HttpResponse:
    person = roles.reactivate(actor=actor_of(request), name=_person(request, user_id).username)
    return _done(request, f"{person} can sign in again.")


@require_POST
def switch_consent(request: HttpRequest) -> HttpResponse:
    allowed = request.POST.get("enabled") == "on"
    roles.let_members_consent(actor=actor_of(request), allowed=allowed)
    return _done(request, f"{'Members and' if allowed else 'Only'} admins can give consent.")


@require_POST
def switch_merging(request: HttpRequest) -> HttpResponse:
    allowed = request.POST.get("enabled") == "on"
    roles.let_members_merge(actor=actor_of(request), allowed=allowed)
    return _done(request, f"{'Members and' if allowed else 'Only'} admins can merge.")


def _person(request: HttpRequest, user_id: int) -> User:
    actor_of(request).require_admin()
    return get_object_or_404(User, pk=user_id)


def _show_link(request: HttpRequest, link: str, **context: object) -> HttpResponse:
    link = address_for(request) + link.removeprefix(settings.PUBLIC_URL)
    context |= {"link": link, "days": passwords.LIFETIME.days}
    return final(render(request, "settings/link_created.html", context))


def _done(request: HttpRequest, message: str) -> HttpResponse:
    return done(request, message, to=reverse("people-settings"))
