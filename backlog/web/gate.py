"""What is refused before Django or the MCP SDK reads a request.

The whole body is taken in here, so that a slow or stalled sender holds no thread.
"""

from tempfile import SpooledTemporaryFile
from typing import IO

from django.utils.http import parse_header_parameters
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backlog import limits
from backlog.formats.records import MAX_BYTES

IN_MEMORY_BYTES = 2**18
UPLOAD_PATH = "/import/"
TOO_LARGE = (
    f"This is larger than {limits.REQUEST_BYTES // 2**20} MB, the limit for one request, so "
    "nothing was saved. Shorten it and send it again."
)
UPLOAD_TOO_LARGE = (
    f"This is larger than {MAX_BYTES // 2**20} MB, the limit for one upload. Split it up."
)
NOT_UTF8 = "Send this as UTF-8. No other charset is accepted."
INVALID_REQUEST = -32600


async def to_pages(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    if _names_another_charset(scope):
        await PlainTextResponse(NOT_UTF8, 415)(scope, receive, send)
    elif scope["path"] == UPLOAD_PATH:
        # The form around the largest file needs a little room too.
        bounded = _bounded(app, MAX_BYTES + 2**20, PlainTextResponse(UPLOAD_TOO_LARGE, 413))
        await bounded(scope, receive, send)
    else:
        bounded = _bounded(app, limits.REQUEST_BYTES, PlainTextResponse(TOO_LARGE, 413))
        await bounded(scope, receive, send)


async def to_tools(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """An MCP client shows a refusal's words only if they come as a JSON-RPC error."""
    error = {"code": INVALID_REQUEST, "message": TOO_LARGE}
    refusal = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 413)
    await _bounded(app, limits.REQUEST_BYTES, refusal)(scope, receive, send)


def _names_another_charset(scope: Scope) -> bool:
    """Django would decode with it, and UTF-7, for one, can spell text that no page can hold."""
    try:
        _, options = parse_header_parameters(",".join(Headers(scope=scope).getlist("content-type")))
    except (TypeError, ValueError):
        return True  # Django would raise the same, before it could answer.
    return options.get("charset", "utf-8").lower() != "utf-8"


def _bounded(app: ASGIApp, most_bytes: int, refusal: Response) -> ASGIApp:
    async def run(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if int(request.headers.get("content-length", 0)) > most_bytes:
            await refusal(scope, receive, send)
            return
        with SpooledTemporaryFile(IN_MEMORY_BYTES) as body:
            try:
                async for chunk in request.stream():
                    body.write(chunk)
                    if body.tell() > most_bytes:  # A chunked body declares no length.
                        await refusal(scope, receive, send)
                        return
            except ClientDisconnect:
                return
            if body.tell():
                MutableHeaders(scope=scope)["content-length"] = str(body.tell())
            await app(scope, _replaying(body, then=receive), send)

    return run


def _replaying(body: IO[bytes], *, then: Receive) -> Receive:
    size, has_more = body.tell(), True
    body.seek(0)

    async def receive() -> Message:
        nonlocal has_more
        if not has_more:
            return await then()
        chunk = body.read(IN_MEMORY_BYTES)
        has_more = body.tell() < size
        return {"type": "http.request", "body": chunk, "more_body": has_more}

    return receive
