"""Errors as people see them: a toast after an htmx request, and a page otherwise."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import urlencode

from backlog.core.busy import Busy, is_busy
from backlog.core.refusals import Forbidden, Invalid, Missing, Refusal
from backlog.web.helpers import is_htmx

STATUSES: dict[type[Refusal], int] = {Invalid: 400, Forbidden: 403, Missing: 404, Busy: 503}
HEADINGS = {403: "Not allowed", 404: "Not found", 429: "Too many attempts"}


class RefusalMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if is_busy(exception):
            exception = Busy()
        if not isinstance(exception, Refusal):
            return None
        statuses = (status for kind, status in STATUSES.items() if isinstance(exception, kind))
        return explain(request, str(exception), status=next(statuses, 409))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return explain(request, "There is nothing at this address. Check the link.", status=404)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    is_way_in = request.path.startswith((reverse("login"), "/access/"))
    if is_way_in and request.user.is_authenticated:
        # They have signed in since, in another tab or by a first press. That page sends them on.
        onward = urlencode({"next": request.POST.get("next", "")})
        return redirect(f"{reverse('login')}?{onward}")
    explanation = (
        "This form has expired, or came from another address than DISPATCHER_URL. "
        "Copy what you typed, reload the page and try again."
    )
    return explain(request, explanation, status=403)


def explain(request: HttpRequest, explanation: str, *, status: int) -> HttpResponse:
    if is_htmx(request):
        return HttpResponse(explanation, status=status, content_type="text/plain; charset=utf-8")
    context = {"heading": HEADINGS.get(status, "That did not work"), "explanation": explanation}
    return render(request, "errors/page.html", context, status=status)
