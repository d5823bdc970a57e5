"""Where the forge tells us that something has changed."""

import hmac

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from backlog.pulls.webhooks import Hint, take_hint


@login_not_required
@csrf_exempt
@require_POST
def from_forge(request: HttpRequest) -> HttpResponse:
    if not settings.FORGE_WEBHOOK_SECRET:
        return _refuse(404, "Webhooks are off. Set DISPATCHER_WEBHOOK_SECRET, and restart.")
    if request.content_type == "multipart/form-data":  # Its body may have been read already.
        return _refuse(415, "Send it as JSON.")
    digest = hmac.new(settings.FORGE_WEBHOOK_SECRET.encode(), request.body, "sha256").hexdigest()
    signature = request.headers.get("X-Hub-Signature-256", "")
    if not hmac.compare_digest(signature.encode(), f"sha256={digest}".encode()):
        return _refuse(403, "The signature is wrong. Use DISPATCHER_WEBHOOK_SECRET as the secret.")
    try:
        # A form is what GitHub sends unless it is told otherwise.
        hint = Hint.model_validate_json(request.POST.get("payload") or request.body)
    except ValidationError:
        return _refuse(400, "This is not an event from a forge.")
    take_hint(hint)
    return HttpResponse(status=204)


def _refuse(status: int, why: str) -> HttpResponse:
    return HttpResponse(why, "text/plain; charset=utf-8", status=status)
