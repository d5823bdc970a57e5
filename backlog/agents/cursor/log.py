"""A session's log: the streams of its runs, one after another and one to a page."""

from datetime import UTC, datetime, timedelta

from pydantic import BaseModel

from backlog.agents.cursor import wire
from backlog.agents.cursor.client import CursorClient
from backlog.agents.cursor.http import Refused, Stream
from backlog.agents.cursor.memory import Memory
from backlog.agents.cursor.transcript import Transcript
from backlog.agents.cursor.translate import ENDINGS
from backlog.agents.errors import AgentError
from backlog.agents.types import ActivityPage, RemoteActivity

# Streams often fail, and often work at the next try.
CONNECTIONS = 2
# For so long after a run's end, its broken stream is worth waiting for. Later runs wait too.
PATIENCE = timedelta(minutes=5)


class Place(BaseModel):
    run: str = ""
    # The last event that we need not see again.
    event: str = ""
    run_is_read: bool = False
    # Events bear no time. The times that we give them must never go backwards.
    time: datetime | None = None


class Log:
    def __init__(self, client: CursorClient, memory: Memory) -> None:
        self._client = client
        self._memory = memory

    def read_page(self, agent_id: str, cursor: str) -> ActivityPage:
        place = Place.model_validate_json(cursor) if cursor else Place()
        if place.run and not place.run_is_read:
            return self._read_run(agent_id, place, self._memory.ending(agent_id, place.run))
        run = self._run_after(agent_id, place.run)
        if run is None:
            return ActivityPage(activities=(), cursor=cursor)
        ended = self._memory.ending(agent_id, run.id) or (run if run.status in ENDINGS else None)
        return self._read_run(agent_id, Place(run=run.id, time=place.time), ended)

    def _run_after(self, agent_id: str, run_id: str) -> wire.Run | None:
        following = None
        for run in self._client.list_runs(agent_id).items:
            if following is None and not self._memory.ending(agent_id, run.id):
                self._memory.note_latest_run(agent_id, run)
            if run.id == run_id:
                break
            following = run
        return following

    def _read_run(self, agent_id: str, place: Place, ended: wire.Run | None) -> ActivityPage:
        time = (ended and ended.updated_at) or datetime.now(UTC)
        place.time = max(time, place.time or time)
        activities: dict[str, RemoteActivity] = {}
        for _ in range(CONNECTIONS):
            stream = self._stream(agent_id, place, to_the_end=ended is not None)
            transcript = Transcript(place.run, after=place.event, time=place.time)
            for event in stream.events if stream else ():
                transcript.take(event)
            if not (stream and stream.broke_off):
                break
            activities |= {activity.id: activity for activity in transcript.activities}
            place.event = transcript.settled_event

        if (stream is None or stream.broke_off) and not (ended and ended.result):
            run = self._client.get_run(agent_id, place.run)
            ended = run if run.status in ENDINGS else None
        if stream is None:
            transcript.note_expiry()
        elif stream.broke_off and ended:
            if ended.updated_at and datetime.now(UTC) - ended.updated_at < PATIENCE:
                raise AgentError("Cursor broke off the log. It may give the rest shortly.")
            transcript.note_gap()
        transcript.close(ended)
        activities |= {activity.id: activity for activity in transcript.activities}

        place.event, place.run_is_read = transcript.settled_event, transcript.has_ended
        latest = self._memory.latest_run(agent_id)
        return ActivityPage(
            activities=tuple(activities.values()),
            cursor=place.model_dump_json(exclude_defaults=True),
            has_more=place.run_is_read and (latest is None or latest.id != place.run),
        )

    def _stream(self, agent_id: str, place: Place, *, to_the_end: bool) -> Stream | None:
        """Give None if Cursor no longer keeps it."""
        try:
            return self._client.stream_run(
                agent_id, place.run, after=place.event, to_the_end=to_the_end
            )
        except Refused as error:
            if error.code == "stream_expired":
                return None
            if error.code != "invalid_last_event_id":
                raise
        # Activities keep their ids, so starting over only repeats some.
        return self._client.stream_run(agent_id, place.run, after="", to_the_end=to_the_end)
