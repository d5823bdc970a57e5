from typing import cast

from django import forms
from django.contrib.auth import authenticate, update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from backlog.models import Channel, User
from backlog.people import passwords
from backlog.people.sign_on import identity_of
from backlog.queries.deliveries import deliveries_to
from backlog.web.access import PasswordForm
from backlog.web.helpers import actor_of, leave, refusals_on
from backlog.web.settings.sections import render_section


class ChangePasswordForm(PasswordForm):
    current = forms.CharField(
        label="Current password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )

    field_order = ["current"]

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST or None)
        self.request = request
        self.fields["password"].label = "New password"
        self.fields["repeat"].label = "New password again"

    def clean_current(self) -> None:
        """Checked like a sign-in, so that guessing here is throttled too."""
        name, password = self.request.user.get_username(), self.cleaned_data["current"]
        if not authenticate(self.request, username=name, password=password):
            raise forms.ValidationError("That is not your current password.")


@require_http_methods(["GET", "POST"])
@sensitive_post_parameters()
def section(request: HttpRequest) -> HttpResponse:
    form = ChangePasswordForm(request)
    if form.is_valid():
        with refusals_on(form):
            password = form.cleaned_data["password"]
            user = passwords.change_password(actor=actor_of(request), password=password)
            update_session_auth_hash(request, user)
            message = "Your password is changed, and you are signed out everywhere else."
            return leave(request, message, to=reverse("account-settings"))
    person = cast(User, request.user)
    channel = Channel.objects.filter(owner=person).first()
    context: dict[str, object] = {
        "form": form,
        "identity": identity_of(person),
        "channel": channel,
        "deliveries": channel and deliveries_to(channel.target),
    }
    return render_section(request, "settings/account.html", context, section="Your account")
