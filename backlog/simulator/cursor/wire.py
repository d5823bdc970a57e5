"""Cursor's formats: times, pages, errors, and what a request may hold."""

from collections.abc import Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from backlog.simulator.exchange import Call, Json, Refusal

CODES = {
    400: "validation_error",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    429: "rate_limit_exceeded",
}
HELP_URL = "https://cursor.com/dashboard/integrations?connect=github"
PROMPT: Json = {"text": str}
BODIES: dict[str, Json] = {
    "create": {
        "agentId": str,
        "prompt": PROMPT,
        "repos": [{"url": str, "startingRef": str}],
        "autoCreatePR": bool,
        "name": str,
        "model": {"id": str},
    },
    "send_message": {"prompt": PROMPT, "delivery": str, "runId": str},
}


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def complaint(refusal: Refusal) -> Json:
    unconnected = refusal.status == "integration_not_connected"
    return {
        "code": refusal.status or CODES.get(refusal.code, "internal_error"),
        "message": refusal.message or HTTPStatus(refusal.code).phrase,
        **({"helpUrl": HELP_URL, "provider": "github"} if unconnected else {}),
    }


def page(call: Call, entries: Sequence[Json], *, most: int) -> Json:
    """The cursor is the id of the entry that starts the next page."""
    limit, ids = call.query.get("limit", "20"), [entry["id"] for entry in entries]
    if not (limit.isdecimal() and 1 <= int(limit) <= 100):
        raise Refusal(400, "limit must be between 1 and 100.")
    if "cursor" in call.query and call.query["cursor"] not in ids:
        raise Refusal(400, "Invalid cursor.")
    start = ids.index(call.query["cursor"]) if "cursor" in call.query else 0
    end = start + min(int(limit), most)
    return {"items": entries[start:end]} | ({"nextCursor": ids[end]} if end < len(ids) else {})


def check_request(call: Call) -> None:
    paging = {"limit", "cursor"} if call.name in ("list_sessions", "list_runs") else set()
    if unknown := set(call.query) - paging:
        raise Refusal(400, f"Unrecognized parameter: {min(unknown)}")
    if call.body is not None or call.name in BODIES:
        _check_shape(call.body, BODIES.get(call.name, {}), "body")
    if call.name in BODIES and not call.body.get("prompt", {}).get("text", "").strip():
        raise Refusal(400, "prompt.text is required.")


def _check_shape(value: object, shape: object, path: str) -> None:
    if isinstance(shape, dict) and isinstance(value, dict):
        for name, item in value.items():
            if name not in shape:
                raise Refusal(400, f"Unrecognized key in {path}: {name}")
            _check_shape(item, shape[name], f"{path}.{name}")
    elif isinstance(shape, list) and isinstance(value, list):
        for item in value:
            _check_shape(item, shape[0], path)
    elif not (isinstance(shape, type) and isinstance(value, shape)):
        raise Refusal(400, f"Invalid value at {path}.")
