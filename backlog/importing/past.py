"""Writing the sessions and timelines that come with an import."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from pydantic import BaseModel

from backlog import states
from backlog.core.changes import change
from backlog.formats.own import SavedActivity, SavedEvent, SavedSession
from backlog.importing.rows import Row
from backlog.importing.turns import portions
from backlog.models import (
    Activity,
    AgentAccount,
    AgentSession,
    BacklogItem,
    Event,
    Patch,
    Screenshot,
)
from backlog.states import Phase
from backlog.text.storable import storable


class History:
    """Imported sessions and events are a record: never sent, polled or counted."""

    def __init__(
        self,
        repository_id: Callable[[str], int | None],
        turn: Callable[[], AbstractContextManager[None]] = nullcontext,
        numbers: Iterable[int] = (),
    ) -> None:
        self.repository_id, self.turn, self.numbers = repository_id, turn, iter(numbers)
        # For sessions that were here without an item: see `Amendments.sessions`.
        self.adopted: list[tuple[int, int, bool]] = []

    def add(self, pairs: Sequence[tuple[Row, BacklogItem]]) -> None:
        events: list[Event] = []
        for row, item in pairs:
            latest = row.saved.latest_session_id if row.saved else None
            sessions = {s.id: self._session(s, item, s.id == latest) for s in row.sessions}
            if row.saved:
                events += _events(row.saved.events, item, sessions)
        self.write(events)

    def add_loose(self, sessions: Sequence[SavedSession]) -> None:
        for saved in sessions:
            if session := self._session(saved, None, False):
                self.write(_events(saved.events, None, {saved.id: session}))

    def write(self, events: Iterable[Event]) -> None:
        for portion in portions(events, lambda event: len(event.text)):
            with self.turn():
                Event.objects.bulk_create(portion)

    def _session(
        self, saved: SavedSession, item: BacklogItem | None, is_latest: bool
    ) -> AgentSession | None:
        """Make its row, or fill in the one that is here. None if that one is in use."""
        # Under the lock, since the board may be about to discover the same session.
        with self.turn(), change():
            known = AgentSession.objects.filter(
                account=saved.agent, remote_id=storable(saved.remote_id)
            )
            session = known.exclude(remote_id="").first()
            if not session:
                session, log = self._create(saved, item), saved.activities
                if item and is_latest:
                    BacklogItem._base_manager.filter(pk=item.pk).update(latest_session=session)
            elif item is None or session.item_id or session.is_open:
                return None
            else:
                self.adopted.append((session.pk, item.pk, is_latest))
                # In one piece, since undoing the import leaves it, and nothing would complete it.
                _add_log([] if session.activities.exists() else saved.activities, session)
                log = []
            if saved.patch:
                patch = _columns(saved.patch)
                digest = hashlib.sha256(patch["diff"].encode()).hexdigest()
                row = Patch(session=session, digest=digest, **patch)
                Patch.objects.bulk_create([row], ignore_conflicts=True)
        for portion in portions(log):
            with self.turn():
                _add_log(portion, session)
        return session

    def _create(self, saved: SavedSession, item: BacklogItem | None) -> AgentSession:
        columns = _columns(saved, "id", "agent", "repo", "activities", "patch", "events")
        if saved.phase in states.OPEN:
            note = f"It was exported as “{Phase(saved.phase).label}”, and is not followed here."
            columns.update(phase=Phase.STOPPED, note=note)
        return AgentSession.objects.create(
            pk=next(self.numbers, None),
            history=True,
            account=AgentAccount.load(saved.agent),
            item=item,
            repository_id=self.repository_id(saved.repo),
            **columns,
        )


def _add_log(log: list[SavedActivity], session: AgentSession) -> None:
    activities = Activity.objects.bulk_create(
        Activity(session=session, **_columns(each, "screenshots")) for each in log
    )
    Screenshot.objects.bulk_create(
        Screenshot(activity=activity, **_columns(screenshot))
        for activity, each in zip(activities, log, strict=True)
        for screenshot in each.screenshots
    )


def _events(
    events: list[SavedEvent],
    item: BacklogItem | None,
    sessions: dict[int | None, AgentSession | None],
) -> Iterator[Event]:
    for event in events:
        session = sessions.get(event.session_id) if event.session_id else None
        yield Event(item=item, session=session, imported=True, **_columns(event, "session_id"))


def _columns(saved: BaseModel, *left_out: str) -> dict[str, Any]:
    return {name: _storable(v) for name, v in saved.model_dump(exclude=set(left_out)).items()}


def _storable(value: object) -> object:
    match value:
        case str():
            return storable(value)
        case list():
            return [_storable(each) for each in value]
        case dict():
            return {name: _storable(each) for name, each in value.items()}
    return value
