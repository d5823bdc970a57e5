from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from backlog.queries.pulse import Pulse


def page(request: HttpRequest) -> dict[str, object]:
    """What base.html needs. A fragment never reads the pulse, and so never pays for it."""
    pulse = SimpleLazyObject(lambda: Pulse() if request.user.is_authenticated else None)
    return {"demo": settings.DEMO, "pulse": pulse, "csrf_cookie": settings.CSRF_COOKIE_NAME}
