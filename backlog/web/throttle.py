"""How django-axes tells one guesser from another, and what it says to them."""

from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from backlog.people.passwords import lockout_name
from backlog.web.errors import explain

Credentials = dict[str, Any] | None


def username(request: HttpRequest, credentials: Credentials) -> str:
    return lockout_name((credentials or {}).get("username") or "")


def address(request: HttpRequest) -> str | None:
    """uvicorn has already put a trusted proxy's X-Forwarded-For here, and ignored anyone else's."""
    try:
        client = ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return None
    if isinstance(client, IPv6Address):
        # One subscriber has a whole /64 to choose from.
        return str(client.ipv4_mapped or ip_network((int(client), 64), strict=False)[0])
    return str(client)


def locked_out(
    request: HttpRequest, response: HttpResponse, credentials: Credentials
) -> HttpResponse:
    minutes = settings.AXES_COOLOFF_TIME.seconds // 60
    advice = f"Wait {minutes} minutes and try again, or ask an admin for a password link."
    return explain(request, f"That was too many wrong passwords. {advice}", status=429)
