"""Holding each row to the rules for anything typed. No database, so no waiting for the lock."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from backlog import limits, states
from backlog.core.cleaning import clean_line, clean_repo, clean_text
from backlog.core.refusals import Invalid
from backlog.formats import own
from backlog.formats.records import Backlog, BadRow, ItemRecord
from backlog.importing.keys import issue_key, key_for
from backlog.importing.progress import Progress, batches
from backlog.importing.saved import check_events, clean_repository, clean_session, finished_task
from backlog.importing.wording import bad_row
from backlog.items.fields import FIELDS, clean_fields
from backlog.states import Phase, Status

T = TypeVar("T")

# A file's reader has already named the priority, and its blockers are keys rather than numbers.
AS_TYPED = [name for name in FIELDS if name not in ("priority", "blocked_by")]


@dataclass(kw_only=True)
class Row:
    record: ItemRecord
    key: str
    # What the key would be had no default repository been given.
    bare_key: str
    sessions: list[own.SavedSession]
    # All else that our own export says of the item.
    saved: own.SavedItem | None

    @property
    def was_under_way(self) -> bool:
        return any(session.phase in states.OPEN for session in self.sessions)

    @property
    def was_queued(self) -> bool:
        return any(session.phase == Phase.WAITING for session in self.sessions)

    @property
    def status(self) -> Status:
        """Nobody follows an imported session, so the item of an open one must not wait for it."""
        return Status.READY if self.was_under_way else Status(self.record.status)


@dataclass(kw_only=True)
class Checked:
    backlog: Backlog
    rows: list[Row] = field(default_factory=list)
    # Those without an item.
    sessions: list[own.SavedSession] = field(default_factory=list)
    repositories: list[own.SavedRepository] = field(default_factory=list)
    bad_rows: list[BadRow]


def check(backlog: Backlog, *, repo: str, progress: Progress) -> Checked:
    repo = clean_repo(repo) if repo.strip() else ""
    checked = Checked(backlog=backlog, bad_rows=list(backlog.bad_rows))
    for batch in batches(backlog.items, "Checking", progress):
        for record in batch:
            try:
                checked.rows.append(_row(record, source=backlog.source, repo=repo))
            except Invalid as error:
                checked.bad_rows.append(bad_row(record, str(error)))
    if isinstance(backlog, own.SavedBoard):
        checked.sessions += _each(backlog.sessions, clean_session, "Session", checked)
        checked.repositories += _each(backlog.repositories, clean_repository, "Repository", checked)
    return checked


def _each(entries: Sequence[T], clean: Callable[[T], T], noun: str, into: Checked) -> Iterator[T]:
    for number, entry in enumerate(entries, start=1):
        try:
            yield clean(entry)
        except Invalid as error:
            into.bad_rows.append(BadRow(0, f"{noun} {number}: {error}"))


def _row(record: ItemRecord, *, source: str, repo: str) -> Row:
    if len(record.blocked_by) > limits.BLOCKERS_COUNT:
        raise Invalid(f"An item can have up to {limits.BLOCKERS_COUNT} blockers.")
    defaulted = repo and not record.repo.strip()
    typed = {name: getattr(record, name) for name in AS_TYPED}
    fields = clean_fields(typed | {"repo": record.repo.strip() or repo})
    record = replace(
        record,
        **fields,
        key=_id(record.key),
        blocked_by=tuple(filter(None, map(_id, record.blocked_by))),
        notes=tuple(clean_text(n, field="comment", limit=limits.DESCRIPTION) for n in record.notes),
        url=record.url if issue_key(record.url) else "",
    )
    saved = record.saved if isinstance(record, own.SavedRecord) else None
    sessions = [finished_task(record, record.session)] if record.session else []
    if saved:
        check_events(saved.events)
        sessions = saved.sessions
    key = key_for(record, source)
    return Row(
        record=record,
        key=key,
        bare_key=key_for(replace(record, repo=""), source) if defaulted else key,
        sessions=list(map(clean_session, sessions)),
        saved=saved,
    )


def _id(value: str) -> str:
    return clean_line(value, field="id", limit=limits.TITLE)
