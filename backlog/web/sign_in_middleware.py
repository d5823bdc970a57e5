"""Every page needs a sign-in, unless its view says otherwise."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseBase


class SignInMiddleware(LoginRequiredMiddleware):
    def process_view(
        self,
        request: HttpRequest,
        view_func: Callable[..., HttpResponseBase],
        view_args: tuple[Any, ...],
        view_kwargs: dict[Any, Any],
    ) -> HttpResponseBase | None:
        # The page's owner has signed out, and its text is not for whoever has signed in since.
        if (drawn_for := request.headers.get("X-Drawn-For")) and drawn_for != str(request.user.pk):
            return HttpResponse(status=401)
        # Django loads the person first, and /healthz has to answer with the database down.
        if not getattr(view_func, "login_required", True):
            return None
        return super().process_view(request, view_func, view_args, view_kwargs)
