"""The ASGI application at /mcp: check the Host, Origin and token, then hand over to the SDK."""

from functools import cache, partial

from anyio import to_thread
from django.conf import settings
from django.http.request import split_domain_port, validate_host
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from backlog.agents.protocol import Capability
from backlog.core.actors import Actor
from backlog.mcp.calls import DatabaseAway, caller, in_thread
from backlog.mcp.instructions import enabled_capabilities
from backlog.people.tokens import authenticate

NO_TOKEN = (
    "The token is missing, wrong or revoked. Send “Authorization: Bearer TOKEN”, with a token "
    "from Settings or from `dispatcher token create NAME`."
)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    answer = await _admit(scope["method"], Headers(scope=scope))
    await answer(scope, receive, send)


async def _admit(method: str, headers: Headers) -> ASGIApp:
    domain, _ = split_domain_port(headers.get("host", ""))
    if not domain or not validate_host(domain, settings.ALLOWED_HOSTS):
        return _refuse(421, "This board does not answer to that host name. See DISPATCHER_URL.")
    if "origin" in headers and headers["origin"].lower() not in _own_origins(headers["host"]):
        return _refuse(403, "Pages from another origin may not call this board.")
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    token = secret.strip() if scheme.lower() == "bearer" else ""
    try:
        actor, capabilities = await in_thread(lambda: _identify(token))
    except DatabaseAway:
        return _refuse(503, "The board's database is not answering. Try again in a moment.")
    if actor is None:
        return _refuse(401, NO_TOKEN, {"WWW-Authenticate": "Bearer"})
    if method != "POST":
        return _refuse(405, "This server is stateless: use POST.", {"Allow": "POST"})
    caller.set(actor)
    return await to_thread.run_sync(_sdk, capabilities)


def _identify(token: str) -> tuple[Actor | None, frozenset[Capability]]:
    actor = authenticate(token)
    return actor, enabled_capabilities() if actor else frozenset()


def _own_origins(host: str) -> set[str]:
    origins = {settings.PUBLIC_URL.lower()}
    # Where any Host is let in, an Origin that matches it proves nothing.
    if validate_host(split_domain_port(host)[0], set(settings.ALLOWED_HOSTS) - {"*"}):
        origins.add(f"http://{host.lower()}")
    return origins


def _refuse(status: int, reason: str, headers: dict[str, str] | None = None) -> ASGIApp:
    return JSONResponse({"error": reason}, status, headers)


@cache
def _sdk(capabilities: frozenset[Capability]) -> ASGIApp:
    """Imported at the first call, so a board with no assistant starts sooner and stays smaller."""
    from backlog.mcp.server import answer, server_for

    return partial(answer, server_for(capabilities))
