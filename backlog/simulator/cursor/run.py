"""One prompt's worth of work, and its stream of events."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

from backlog.simulator.cursor.wire import timestamp
from backlog.simulator.exchange import Json, Refusal

ENDINGS = ("FINISHED", "ERROR", "CANCELLED", "EXPIRED")


@dataclass(eq=False, kw_only=True)
class Run:
    prompt: str
    created_at: datetime
    id: str = field(default_factory=lambda: f"run-{uuid4()}")
    status: str = "CREATING"
    result: str = ""
    error: str = ""
    steers: list[str] = field(default_factory=list)
    ended_at: datetime | None = None
    events: list[tuple[str, str, Json]] = field(default_factory=list, repr=False)

    @property
    def is_active(self) -> bool:
        return self.status not in ENDINGS

    def log(self, kind: str, data: Json) -> None:
        self.events.append((f"{self.id[-8:]}-{len(self.events)}", kind, data))

    def end(self, status: str, result: str = "") -> None:
        self.result, self.ended_at = result, datetime.now(UTC)
        text = {"text": result} if result else {}
        self.log("result", {"runId": self.id, "status": status, **text, **self._error()})
        self.log("done", {})
        self.status = status

    def as_json(self) -> Json:
        return {
            "id": self.id,
            "status": self.status,
            "createdAt": timestamp(self.created_at),
            # It stands still while the run works.
            "updatedAt": timestamp(self.ended_at or self.created_at),
            **({"result": self.result} if self.result else {}),
            **self._error(),
        }

    def _error(self) -> Json:
        return {"error": {"code": "agent_error", "message": self.error}} if self.error else {}

    def stream(self, *, after: str | None, most: int | None = None) -> str:
        ids = [event_id for event_id, _, _ in self.events]
        if after is not None and after not in ids:
            raise Refusal(400, "That event is not of this run.", "invalid_last_event_id")
        events = self.events[0 if after is None else ids.index(after) + 1 :][:most]
        opening = frame("status", {"runId": self.id, "status": self.status})
        return opening + "".join(f"id: {id}\n{frame(kind, data)}" for id, kind, data in events)


def frame(kind: str, data: Json) -> str:
    return f"event: {kind}\ndata: {json.dumps(data)}\n\n"
