from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from backlog.queries.health import poller_silent_since


@login_not_required
@require_safe
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        silent_since = poller_silent_since()
    except DatabaseError:
        # Not the driver's own words: they name hosts and users, and anyone may ask.
        return _unhealthy("The database does not answer.")
    if silent_since:
        return _unhealthy(f"The poller has been silent since {silent_since:%Y-%m-%d %H:%M:%S} UTC.")
    return JsonResponse({"status": "ok"})


def _unhealthy(cause: str) -> JsonResponse:
    return JsonResponse({"status": "unhealthy", "cause": cause}, status=503)
