"""Signing in and out, and the links that let a person in."""

from typing import Any

from django import forms
from django.contrib.auth import authenticate, login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, UsernameField
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache

from backlog.core.refusals import Missing
from backlog.models import AccessLink, User
from backlog.people import passwords
from backlog.people.accounts import admin_exists, join
from backlog.people.passwords import find_link
from backlog.web.helpers import leave, refusals_on

BACKEND = "django.contrib.auth.backends.ModelBackend"


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That username and password do not match. Check both and try again.",
    }

    def clean(self) -> dict[str, Any]:
        if not passwords.passwords_work():
            raise forms.ValidationError("Passwords are off on this board. Use single sign-on.")
        return super().clean()


class PasswordForm(forms.Form):
    password = forms.CharField(
        strip=False,
        help_text="At least 8 characters, and not a common password.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    repeat = forms.CharField(
        label="Password again",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    def clean_repeat(self) -> None:
        if self.cleaned_data["repeat"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ. Type them again.")


class JoinForm(PasswordForm):
    name = UsernameField(label="Username", widget=forms.TextInput({"autofocus": True}))

    field_order = ["name"]


@login_not_required
@never_cache
def follow_link(request: HttpRequest, token: str) -> HttpResponse:
    try:
        return _follow_link(request, token)
    except Missing:
        # A second press finds the link spent by the first, whose answer the browser has dropped.
        name, password = request.POST.get("name"), request.POST.get("password")
        if not passwords.passwords_work():
            raise
        if user := name and password and authenticate(request, username=name, password=password):
            return _let_in(request, user, "board")
        raise


def _let_in(request: HttpRequest, user: User, landing: str) -> HttpResponse:
    login(request, user, BACKEND)
    return leave(request, f"You are signed in as {user}.", to=reverse(landing))


def _follow_link(request: HttpRequest, token: str) -> HttpResponse:
    link = find_link(token)
    if link.purpose == AccessLink.Purpose.SIGN_IN:
        login(request, link.user, BACKEND)
        return redirect("board")

    joining = link.purpose == AccessLink.Purpose.JOIN
    form = (JoinForm if joining else PasswordForm)(request.POST or None)
    if form.is_valid():
        password = form.cleaned_data["password"]
        with refusals_on(form):
            if joining:
                user = join(token=token, name=form.cleaned_data["name"], password=password)
            else:
                user = passwords.reset_password(token=token, password=password)
            return _let_in(request, user, "welcome" if link.creates_first_admin else "board")
    return render(request, "access/link.html", {"form": form, "link": link, "token": token})


sign_in = LoginView.as_view(
    template_name="access/login.html",
    authentication_form=SignInForm,
    redirect_authenticated_user=True,
    extra_context={"admin_exists": admin_exists},
)

urlpatterns = [
    path("login/", sign_in, name="login"),
    path("logout/", login_not_required(LogoutView.as_view()), name="logout"),
    path("access/<slug:token>/", follow_link),
]
