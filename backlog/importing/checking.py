"""Holding each row to the rules for anything typed. No database, so no waiting for the lock."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from django.utils import timezone
from django.utils.text import Truncator

from backlog import limits
from backlog.agents.types import ActivityKind
from backlog.core.cleaning import clean_agent_name, clean_line, clean_repo, clean_text
from backlog.core.refusals import Invalid
from backlog.formats import own
from backlog.formats.records import Backlog, BadRow, ItemRecord, SessionRecord
from backlog.formats.spool import Spool
from backlog.importing.matching import key_for
from backlog.importing.rows import Outline, Row
from backlog.items.fields import FIELDS, clean_fields
from backlog.models import EventKind, Origin, Screenshot
from backlog.queries import forge
from backlog.queries.forge import issue_key
from backlog.states import Phase
from backlog.text.names import parse_pull_request, web_link

BATCH = 500

# Told the stage, how many rows have been through it, and how many there are.
Progress = Callable[[str, int, int], None]
T = TypeVar("T")

# A file's reader has already named the priority, and its blockers are keys rather than numbers.
AS_TYPED = [name for name in FIELDS if name not in ("priority", "blocked_by", "parent_id")]
_EVENT_KINDS = EventKind.values
_EVENT_PHASES = ["", *Phase.values]


@dataclass(kw_only=True)
class Checked:
    backlog: Backlog
    # For the rows that name none.
    repo: str = ""
    rows: list[Outline] = field(default_factory=list)
    # What the file calls the rows that failed.
    bad_ids: set[str] = field(default_factory=set)
    # Those without an item.
    sessions: Spool[own.SavedSession] = field(default_factory=Spool)
    repositories: list[own.SavedRepository] = field(default_factory=list)
    bad_rows: list[BadRow]


def check(backlog: Backlog, *, repo: str, progress: Progress) -> Checked:
    repo = clean_repo(repo) if repo.strip() else ""
    checked = Checked(backlog=backlog, repo=repo, bad_rows=list(backlog.bad_rows))
    spool, total = Spool[Row](), len(backlog.items)
    for done, record in enumerate(backlog.items, start=1):
        try:
            checked.rows.append(Outline(_row(record, source=backlog.source, repo=repo), spool))
        except Invalid as error:
            checked.bad_rows.append(bad_row(record, str(error)))
            checked.bad_ids.add(record.key)
        if done % BATCH == 0 or done == total:
            progress("Checking", done, total)
    if isinstance(backlog, own.SavedBoard):
        checked.sessions = Spool(_each(backlog.sessions, clean_session, "Session", checked))
        checked.repositories += _each(backlog.repositories, clean_repository, "Repository", checked)
    return checked


def unwatched(stage: str, done: int, total: int) -> None:
    pass


def batches(rows: Sequence[T], stage: str, progress: Progress) -> Iterator[Sequence[T]]:
    for start in range(0, len(rows), BATCH):
        yield rows[start : start + BATCH]
        progress(stage, min(start + BATCH, len(rows)), len(rows))


def quote(text: str) -> str:
    return f"“{Truncator(text).chars(60)}”"


def bad_row(record: ItemRecord, message: str) -> BadRow:
    """A row that has no line is found by its title."""
    return BadRow(record.line, message if record.line else f"{quote(record.title)}: {message}")


def _each(entries: Sequence[T], clean: Callable[[T], T], noun: str, into: Checked) -> Iterator[T]:
    for number, entry in enumerate(entries, start=1):
        try:
            yield clean(entry)
        except Invalid as error:
            into.bad_rows.append(BadRow(0, f"{noun} {number}: {error}"))


def _row(record: ItemRecord, *, source: str, repo: str) -> Row:
    if len(record.blocked_by) > limits.BLOCKERS_COUNT:
        raise Invalid(f"An item can have up to {limits.BLOCKERS_COUNT} blockers.")
    typed = {name: getattr(record, name) for name in AS_TYPED}
    fields = clean_fields(typed | {"repo": record.repo.strip() or repo})
    record = replace(
        record,
        **fields,
        key=_id(record.key),
        parent=_id(record.parent),
        blocked_by=tuple(filter(None, map(_id, record.blocked_by))),
        notes=tuple(clean_text(n, field="comment", limit=limits.DESCRIPTION) for n in record.notes),
        url=record.url if issue_key(record.url) else "",
    )
    saved = record.saved if isinstance(record, own.SavedRecord) else None
    sessions = [finished_task(record, record.session)] if record.session else []
    if saved:
        check_events(saved.events)
        sessions = saved.sessions
    sessions = list(map(clean_session, sessions))
    return Row(record=record, key=key_for(record, source), sessions=sessions, saved=saved)


def _id(value: str) -> str:
    return clean_line(value, field="id", limit=limits.TITLE)


def finished_task(record: ItemRecord, task: SessionRecord) -> own.SavedSession:
    when = record.created_at or timezone.now()
    # A session has one patch, its last. The others are kept in its log.
    log = [
        (ActivityKind.PROGRESS, f"Patch {number}", "    " + diff.replace("\n", "\n    "))
        for number, diff in enumerate(task.patches[:-1], start=1)
    ]
    if task.summary:
        log.append((ActivityKind.AGENT_MESSAGE, "Summary", task.summary))
    return own.SavedSession.model_construct(
        agent=task.agent,
        phase=task.phase,
        created_at=when,
        phase_since=when,
        repo=record.repo,
        branch=record.branch,
        title=record.title,
        prompt=record.description,
        remote_id=clean_line(task.remote_id, field="task's id", limit=200),
        remote_state=task.remote_state,
        head_branch=task.head_branch,
        patch=own.SavedPatch(diff=task.patches[-1]) if task.patches else None,
        activities=[
            own.SavedActivity.model_construct(
                remote_id=title, kind=kind, created_at=when, title=title, text=text
            )
            for kind, title, text in log
        ],
    )


def _is_pull_request(url: str) -> bool:
    """A team that has moved from github.com keeps its history."""
    return bool(forge.parse_pull_request(url) or parse_pull_request(url))


def clean_session(session: own.SavedSession) -> own.SavedSession:
    _require_among(Phase.values, session.phase, "phase")
    _require_among(Origin.values, session.origin, "origin")
    check_events(session.events)
    if session.pull_request_url and not _is_pull_request(session.pull_request_url):
        raise Invalid(
            f"{quote(session.pull_request_url)} is not a pull request on {forge.label()}."
        )
    if len({activity.remote_id for activity in session.activities}) < len(session.activities):
        raise Invalid("Two activities of one session have the same id.")
    for screenshot in (each for entry in session.activities for each in entry.screenshots):
        _require_among(Screenshot.TYPES, screenshot.mime_type, "kind of screenshot")
    cleaned = {
        "agent": clean_agent_name(session.agent),
        "repo": session.repo and clean_repo(session.repo),
        "url": web_link(session.url),
    }
    return session.model_copy(update=cleaned)


def check_events(events: list[own.SavedEvent]) -> None:
    for event in events:
        _require_among(_EVENT_KINDS, event.kind, "kind of event")
        _require_among(_EVENT_PHASES, event.phase, "phase")


def clean_repository(repository: own.SavedRepository) -> own.SavedRepository:
    return own.SavedRepository(
        name=clean_repo(repository.name),
        default_agent=repository.default_agent and clean_agent_name(repository.default_agent),
        default_model=clean_line(repository.default_model, field="model", limit=limits.MODEL),
        setup_command=clean_text(repository.setup_command, field="setup", limit=limits.COMMAND),
        check_command=clean_text(repository.check_command, field="check", limit=limits.COMMAND),
        instructions=clean_text(
            repository.instructions, field="instructions", limit=limits.INSTRUCTIONS
        ),
        review_limit=repository.review_limit,
    )


def _require_among(known: Sequence[str], value: str, noun: str) -> None:
    if value not in known:
        raise Invalid(f"There is no {noun} {quote(value)}.")
