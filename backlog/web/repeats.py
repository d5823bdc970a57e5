"""A form that is sent twice is acted on once, and both senders get the first answer.

Each form carries an id, from `{% form_tokens %}`. An answer can hold a secret, so it is kept
encrypted under that id, which only the browser has.
"""

import json
from base64 import urlsafe_b64encode
from collections.abc import Callable

from cryptography.fernet import Fernet
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac

from backlog.core.busy import Busy, refusing_when_busy, unless_busy
from backlog.core.workers import lease
from backlog.models import Answer
from backlog.web.errors import explain
from backlog.web.helpers import is_final

FIELD = "form_id"
# Longer than any call that a view makes to an agent.
PATIENCE_SECONDS = 150
ALREADY_DONE = (
    "Your earlier attempt did go through, though its answer was lost. This one differs from it, "
    "so look at the page first. Send it again if you want both."
)


class RepeatMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        is_form = request.method == "POST" and request.user.is_authenticated
        # An upload only leads to a preview, and the digests below would not tell files apart.
        if not (is_form and request.POST.get(FIELD)) or request.FILES:
            return self.get_response(request)
        try:
            with refusing_when_busy():
                return self._once(request)
        except Busy as busy:
            return explain(request, str(busy), status=503)

    def _once(self, request: HttpRequest) -> HttpResponse:
        sender = [request.user.pk, request.path, request.POST[FIELD]]
        values = sorted(each for each in request.POST.lists() if each[0] != "csrfmiddlewaretoken")
        form, contents = _digest("form", sender).hex(), _digest("contents", [sender, values]).hex()
        cipher = Fernet(urlsafe_b64encode(_digest("key", sender)))
        with lease(f"form:{form}", wait_seconds=PATIENCE_SECONDS) as ours:
            if not ours:
                return explain(request, "This is still being done. Wait a moment.", status=503)
            earlier = Answer.objects.filter(form=form)
            if first := earlier.filter(contents=contents).first():
                return HttpResponse(**json.loads(cipher.decrypt(first.sealed)))
            if "X-Unanswered" in request.headers and earlier.exists():
                return explain(request, ALREADY_DONE, status=409)
            response = self.get_response(request)
            if is_final(response):
                sealed = cipher.encrypt(_as_json(response)).decode()
                with unless_busy():
                    Answer.objects.create(form=form, contents=contents, sealed=sealed)
            return response


def _digest(purpose: str, values: object) -> bytes:
    return salted_hmac(f"repeats {purpose}", json.dumps(values), algorithm="sha256").digest()


def _as_json(response: HttpResponse) -> bytes:
    parts = {"status": response.status_code, "headers": dict(response.headers)}
    return json.dumps({**parts, "content": response.text}).encode()
