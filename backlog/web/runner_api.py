"""What runners call. `runner/messages.py` describes the exchange."""

from collections.abc import Callable
from typing import TypeVar

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from backlog.core.refusals import Conflict
from backlog.fleet.claims import check_in
from backlog.fleet.reports import take_report
from backlog.fleet.runners import authenticate
from backlog.models import Runner
from backlog.runner import messages

M = TypeVar("M", bound=messages.Message)

BAD_TOKEN = (
    "The runner's token is missing, wrong or removed. An admin can add a runner in Settings, or "
    "with `dispatcher runner add NAME`."
)


def bearer(authorization: str) -> str:
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _view(
    shape: type[M], act: Callable[[Runner, M], messages.Message | None]
) -> Callable[[HttpRequest], HttpResponse]:
    @login_not_required
    @csrf_exempt
    @require_POST
    def view(request: HttpRequest) -> HttpResponse:
        runner = authenticate(bearer(request.headers.get("Authorization", "")))
        if runner is None:
            return _refuse(BAD_TOKEN, 401)
        try:
            message = shape.model_validate_json(request.body)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "body"
            return _refuse(f"The board cannot read this message's {field}: {first['msg']}.", 400)
        try:
            answer = act(runner, message)
        except Conflict as refusal:
            return _refuse(str(refusal), 409)
        if answer is None:
            return HttpResponse(status=204)
        return HttpResponse(answer.model_dump_json(), "application/json")

    return view


def _refuse(problem: str, status: int) -> HttpResponse:
    return JsonResponse(messages.Problem(problem=problem).model_dump(), status=status)


urlpatterns = [
    path(messages.CHECK_IN.lstrip("/"), _view(messages.CheckIn, check_in)),
    path(messages.REPORT.lstrip("/"), _view(messages.Report, take_report)),
]
