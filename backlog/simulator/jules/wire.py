"""The conventions of Google's JSON APIs: times, omitted values, paging and strict requests."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol

from backlog.simulator.exchange import Call, Json, Refusal, Response

STATUSES = {
    400: ("INVALID_ARGUMENT", "Request contains an invalid argument."),
    401: ("UNAUTHENTICATED", "API keys are not supported by this API."),
    403: ("PERMISSION_DENIED", "The caller does not have permission."),
    404: ("NOT_FOUND", "Requested entity was not found."),
    409: ("ABORTED", "The operation was aborted."),
    429: ("RESOURCE_EXHAUSTED", "Resource has been exhausted."),
    500: ("INTERNAL", "Internal error encountered."),
    503: ("UNAVAILABLE", "The service is currently unavailable."),
    504: ("DEADLINE_EXCEEDED", "The deadline expired."),
}


class Resource(Protocol):
    def as_json(self) -> Json: ...


@dataclass(frozen=True, order=True)
class Timestamp:
    """A time to the nanosecond, which is finer than a datetime can hold."""

    moment: datetime
    nanoseconds: int = 0

    @classmethod
    def parse(cls, text: str) -> "Timestamp":
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is None:
            raise ValueError(f"{text} has no offset")
        fraction = text.partition(".")[2].replace("+", "Z").replace("-", "Z").partition("Z")[0]
        return cls(moment, int(fraction.ljust(9, "0")[6:9]))

    def __str__(self) -> str:
        extra_digits = f"{self.nanoseconds:03}" if self.nanoseconds else ""
        return f"{self.moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}{extra_digits}Z"


def error_response(refusal: Refusal) -> Response:
    status, message = STATUSES.get(refusal.code, ("UNKNOWN", "Unknown error."))
    if refusal.status == "FAILED_PRECONDITION":
        message = "Precondition check failed."
    error = {
        "code": refusal.code,
        "message": refusal.message or message,
        "status": refusal.status or status,
    }
    return Response.json({"error": error}, refusal.code)


def omit_empty(value: Any) -> Any:
    """Leave out zero values. An empty object stays, as `sessionCompleted` must."""
    if isinstance(value, list):
        return [omit_empty(item) for item in value]
    if isinstance(value, dict):
        return {key: omit_empty(item) for key, item in value.items() if item or item == {}}
    return value


def page(
    call: Call, key: str, items: Sequence[Resource], *, default_size: int, max_size: int
) -> Json:
    try:
        size = int(call.query.get("pageSize", 0))
        start = int(urlsafe_b64decode(call.query.get("pageToken", "")) or 0)
    except ValueError:
        raise Refusal(400, "Invalid pageSize or pageToken.") from None
    if size < 0:
        raise Refusal(400, "pageSize must not be negative.")
    end = start + min(size or default_size, max_size)
    document: Json = {}
    if found := items[start:end]:
        document[key] = [item.as_json() for item in found]
    if end < len(items):
        document["nextPageToken"] = urlsafe_b64encode(b"%09d" % end).decode()
    return document


def check_body(value: object, shape: Json | type, path: str = "body") -> None:
    """Refuse fields that `shape` lacks, and values of another type than it gives."""
    if not isinstance(value, shape if isinstance(shape, type) else dict):
        raise Refusal(400, f"Invalid JSON payload received. Invalid value at '{path}'.")
    if isinstance(value, dict) and isinstance(shape, dict):
        for name, item in value.items():
            if name not in shape:
                raise Refusal(400, f'Invalid JSON payload received. Unknown name "{name}".')
            if item is not None:
                check_body(item, shape[name], f"{path}.{name}")
