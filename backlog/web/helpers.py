"""What every view does before and after it calls an operation."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from backlog.core.actors import Actor
from backlog.core.busy import refusing_when_busy
from backlog.core.refusals import Forbidden, Invalid, Missing, Refusal
from backlog.models import User


def actor_of(request: HttpRequest) -> Actor:
    if not isinstance(request.user, User):
        raise Forbidden("Sign in first.")
    return Actor.of(request.user)


def is_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Show a refusal on a validated form, at the field that it names, and carry on below.

    A refusal that no view catches becomes a toast or an error page: see `errors.py`.
    """
    try:
        with refusing_when_busy():
            yield
    except (Forbidden, Missing):
        raise
    except Refusal as refusal:
        field = refusal.field if isinstance(refusal, Invalid) else None
        form.add_error(field if field in form.fields else None, str(refusal))


def done(request: HttpRequest, message: str = "", *, to: str) -> HttpResponse:
    """Close the dialog, show the message and refresh the page. Without htmx, go to `to`."""
    if not is_htmx(request):
        return leave(request, message, to=to)
    detail = {"message": message, "target": "body"}
    return final(trigger_client_event(HttpResponse(status=204), "done", detail))


def leave(request: HttpRequest, message: str = "", *, to: str) -> HttpResponse:
    """Go to another page, and show the message there."""
    messages.success(request, message)
    return final(HttpResponseClientRedirect(to) if is_htmx(request) else HttpResponseRedirect(to))


def final(response: HttpResponse) -> HttpResponse:
    """The form has been acted on. A repeat gets this same answer, and the draft is dropped."""
    response.headers["X-Final"] = "1"
    return response


def is_final(response: HttpResponse) -> bool:
    return "X-Final" in response.headers


def valid(form: BaseForm) -> dict[str, Any]:
    """The values of a form that the person never sees, such as a query string."""
    for field, errors in form.errors.items():
        raise Invalid(f"{field}: {errors[0]}")
    return form.cleaned_data
