"""Writing imported sessions and events. They are a record: never sent, polled or counted."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from backlog import states
from backlog.formats.own import SavedEvent, SavedSession
from backlog.importing.checking import Row
from backlog.models import Activity, AgentAccount, AgentSession, BacklogItem, Event, Patch
from backlog.states import Phase
from backlog.text.storable import storable


class History:
    def __init__(self, repository_id: Callable[[str], int | None]) -> None:
        self.repository_id = repository_id

    def add(self, pairs: Sequence[tuple[Row, BacklogItem]]) -> None:
        events: list[Event] = []
        for row, item in pairs:
            sessions = {saved.id: self._session(saved, item) for saved in row.sessions}
            if latest := sessions.get(row.saved.latest_session_id if row.saved else None):
                BacklogItem.objects.filter(pk=item.pk).update(latest_session=latest)
            if row.saved:
                events += _events(row.saved.events, item, sessions)
        Event.objects.bulk_create(events)

    def add_loose(self, sessions: Sequence[SavedSession]) -> None:
        for saved in sessions:
            if session := self._session(saved, None):
                Event.objects.bulk_create(_events(saved.events, None, {saved.id: session}))

    @cached_property
    def _taken(self) -> set[tuple[str, str]]:
        return set(AgentSession.objects.exclude(remote_id="").values_list("account", "remote_id"))

    def _session(self, saved: SavedSession, item: BacklogItem | None) -> AgentSession | None:
        """Make its row, or fill in the one that is here. None if that one is in use."""
        name = saved.agent, storable(saved.remote_id)
        if name not in self._taken:
            session = self._create(saved, item)
            if saved.remote_id:
                self._taken.add(name)
            _add_log(saved, session)
        else:
            session = AgentSession.objects.get(account=name[0], remote_id=name[1])
            if item is None or session.item_id or session.is_open:
                return None
            session.update(item_id=item.pk)
            if not session.activities.exists():
                _add_log(saved, session)
        if saved.patch:
            patch = _columns(saved.patch)
            digest = hashlib.sha256(patch["diff"].encode()).hexdigest()
            row = Patch(session=session, digest=digest, **patch)
            Patch.objects.bulk_create([row], ignore_conflicts=True)
        return session

    def _create(self, saved: SavedSession, item: BacklogItem | None) -> AgentSession:
        columns = _columns(saved, "id", "agent", "repo", "activities", "patch", "events")
        if saved.phase in states.OPEN:
            note = f"It was exported as “{Phase(saved.phase).label}”, and is not followed here."
            columns.update(phase=Phase.STOPPED, note=note)
        return AgentSession.objects.create(
            history=True,
            account=AgentAccount.load(saved.agent),
            item=item,
            repository_id=self.repository_id(saved.repo),
            **columns,
        )


def _add_log(saved: SavedSession, session: AgentSession) -> None:
    Activity.objects.bulk_create(
        Activity(session=session, **_columns(activity)) for activity in saved.activities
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
