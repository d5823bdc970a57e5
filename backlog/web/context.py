from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from backlog.people.passwords import passwords_work
from backlog.queries import forge
from backlog.queries.pulse import Pulse
from backlog.web.live import waiting


def page(request: HttpRequest) -> dict[str, object]:
    """What base.html needs. A fragment never reads the pulse, and so never pays for it."""
    pulse = SimpleLazyObject(lambda: Pulse() if request.user.is_authenticated else None)
    return {
        "demo": settings.DEMO,
        "forge": forge.label(),
        "has_sign_on": bool(settings.OIDC_ISSUER),
        "passwords_work": passwords_work,
        "pulse": pulse,
        "csrf_cookie": settings.CSRF_COOKIE_NAME,
        # Only the ASGI application has somewhere for a tab to wait.
        "wait_url": waiting.PATH if "asgi.scope" in request.META else "",
    }
