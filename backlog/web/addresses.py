"""The board's own address, when DISPATCHER_URL does not give it or gives another."""

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.views import defaults

UNLISTED_HOST = (
    "This board does not answer to the name in your address bar. On the server, set "
    "DISPATCHER_URL to the address that people type, such as http://board.example.com:8000, "
    "and restart. With Compose, that goes in .env."
)


def address_is_unknown() -> bool:
    """It listens on every interface, and nobody has said which name other machines know it by."""
    return "*" in settings.ALLOWED_HOSTS


def address_for(request: HttpRequest) -> str:
    """What a link should start with, if this person is to copy it to another machine."""
    if address_is_unknown():
        return f"{request.scheme}://{request.get_host()}"
    return settings.PUBLIC_URL


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return HttpResponse(UNLISTED_HOST, status=400, content_type="text/plain; charset=utf-8")
    return defaults.bad_request(request, exception)
