"""Checking the sessions, events and settings that come with items."""

from collections.abc import Sequence

from django.utils import timezone

from backlog import limits
from backlog.agents.types import ActivityKind
from backlog.core.cleaning import clean_agent_name, clean_line, clean_repo, clean_text
from backlog.core.refusals import Invalid
from backlog.formats import own
from backlog.formats.records import ItemRecord, SessionRecord
from backlog.importing.wording import quote
from backlog.models import EventKind, Origin
from backlog.states import Phase
from backlog.text.names import parse_pull_request, web_link

_EVENT_KINDS = EventKind.values
_EVENT_PHASES = ["", *Phase.values]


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


def clean_session(session: own.SavedSession) -> own.SavedSession:
    _require_among(Phase.values, session.phase, "phase")
    _require_among(Origin.values, session.origin, "origin")
    check_events(session.events)
    if session.pull_request_url and not parse_pull_request(session.pull_request_url):
        raise Invalid(f"{quote(session.pull_request_url)} is not a pull request on GitHub.")
    if len({activity.remote_id for activity in session.activities}) < len(session.activities):
        raise Invalid("Two activities of one session have the same id.")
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
