"""Naming the cause when a call holds half of an emoji. The SDK says only "Parse error"."""

import json

from mcp.types import PARSE_ERROR
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


async def if_legible(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    try:
        body = await Request(scope, receive).body()
    except ClientDisconnect:
        return
    if half := _lone_surrogate(body):
        message = (
            f"This call has half of a surrogate pair (U+{ord(half):04X}), such as an emoji that "
            "was cut in two, so nothing was done. Remove it."
        )
        refusal = {"jsonrpc": "2.0", "id": None, "error": {"code": PARSE_ERROR, "message": message}}
        await JSONResponse(refusal, 400)(scope, receive, send)
        return
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    await app(scope, receive_again, send)


def _lone_surrogate(body: bytes) -> str:
    try:
        json.dumps(json.loads(body), ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        return error.object[error.start]
    except (ValueError, RecursionError):
        pass  # The SDK's own words will do.
    return ""
