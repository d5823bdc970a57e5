"""Our own JSON export. These models are the format: a field that is not here never leaves."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from backlog.agents.types import ActivityKind, Command, PlanStep
from backlog.formats.documents import Listed
from backlog.formats.records import (
    Backlog,
    BadRow,
    ItemRecord,
    PriorityName,
    StatusName,
    Unreadable,
)
from backlog.formats.spool import Spool

VERSION = 1
SOURCE = "Backlog Dispatcher JSON"
OPENING = '{"format_version": '

# Far enough from the calendar's ends for any time zone.
Moment = Annotated[
    AwareDatetime, Field(gt=datetime(2, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]
Name = Annotated[str, Field(max_length=200)]
Number = Annotated[int, Field(gt=0, lt=2**31)]
Model = TypeVar("Model", bound=BaseModel)


class SavedEvent(BaseModel):
    kind: str
    text: str
    created_at: Moment
    phase: str = ""
    actor: Name = ""
    # The `id` of the session that it is about.
    session_id: int | None = None
    replaced: dict[Name, str] = {}
    for_agent: bool | None = None


class SavedScreenshot(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    mime_type: str
    content: bytes


class SavedActivity(BaseModel):
    remote_id: Name
    kind: ActivityKind
    created_at: Moment
    title: str = ""
    text: str = ""
    steps: list[PlanStep] = []
    choices: list[str] = []
    commands: list[Command] = []
    changed_code: bool = False
    screenshots: list[SavedScreenshot] = []


class SavedPatch(BaseModel):
    diff: str
    base_commit: str = ""
    commit_message: str = ""


class SavedSession(BaseModel):
    id: int | None = None
    agent: str
    phase: str
    created_at: Moment
    phase_since: Moment
    origin: str = "elsewhere"
    repo: str = ""
    branch: str = ""
    title: str = ""
    prompt: str = ""
    require_plan_approval: bool = False
    open_pull_request: bool = True
    model: str = ""
    tokens: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    cost_usd: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    sent_by: Name = ""
    note: str = ""
    remote_id: Name = ""
    remote_state: str = ""
    url: str = ""
    archived: bool = False
    deleted: bool = False
    head_branch: str = ""
    pull_request_url: str = ""
    pull_request_title: str = ""
    pull_request_description: str = ""
    activities: list[SavedActivity] = []
    patch: SavedPatch | None = None
    # Only of a session without an item. The others' are on their item's timeline.
    events: list[SavedEvent] = []


class SavedItem(BaseModel):
    id: Number | None = None
    key: str = ""
    title: str
    description: str = ""
    acceptance_criteria: tuple[str, ...] = ()
    status: StatusName = "idea"
    previous_status: StatusName = "idea"
    repo: str | None = None
    branch: str = ""
    priority: PriorityName = "none"
    labels: tuple[str, ...] = ()
    assignee: str = ""
    # Other items' keys.
    blocked_by: tuple[str, ...] = ()
    parent: str = ""
    issue_url: str = ""
    unread: bool = False
    created_at: Moment | None = None
    moved_at: Moment | None = None
    latest_session_id: int | None = None
    events: list[SavedEvent] = []
    sessions: list[SavedSession] = []


class SavedRepository(BaseModel):
    name: str
    default_agent: str = ""
    default_model: str = ""
    setup_command: str = ""
    check_command: str = ""
    instructions: str = ""
    review_limit: Number | None = None


@dataclass(frozen=True, kw_only=True)
class SavedRecord(ItemRecord):
    saved: SavedItem


@dataclass(kw_only=True)
class SavedBoard(Backlog):
    # Those without an item.
    sessions: Spool[SavedSession] = field(default_factory=Spool)
    repositories: list[SavedRepository] = field(default_factory=list)


def write(**lists: Iterable[BaseModel]) -> Iterator[str]:
    """One entry on each line, so that no board is ever in memory as a whole."""
    yield f"{OPENING}{VERSION}"
    for name, entries in lists.items():
        yield f',\n"{name}": ['
        for index, entry in enumerate(entries):
            yield f"{',' if index else ''}\n{entry.model_dump_json()}"
        yield "\n]"
    yield "}\n"


def read(document: dict[str, Any]) -> SavedBoard:
    version = document.get("format_version")
    if not isinstance(version, int) or "items" not in document:
        raise Unreadable(
            "This JSON is neither a list of records nor an export of ours, "
            "which has “format_version” and “items”."
        )
    if version > VERSION:
        raise Unreadable(
            f"This export has format version {version}, and this installation reads up to "
            f"{VERSION}. Upgrade Backlog Dispatcher, then import it again."
        )
    board = SavedBoard(source=SOURCE)
    board.items = Spool(map(_record, _entries(document, "items", SavedItem, board.bad_rows)))
    board.sessions = Spool(_entries(document, "sessions", SavedSession, board.bad_rows))
    board.repositories += _entries(document, "repositories", SavedRepository, board.bad_rows)
    return board


def _entries(
    document: dict[str, Any], name: str, model: type[Model], bad_rows: list[BadRow]
) -> Iterator[Model]:
    entries = document.get(name, Listed())
    if not isinstance(entries, Listed):
        raise Unreadable(f"“{name}” in this export is not a list.")
    for number, (_, entry) in enumerate(entries, start=1):
        try:
            yield model.model_validate(entry)
        except ValidationError as error:
            first = error.errors()[0]
            place = "".join(f", {part}" for part in first["loc"])
            bad_rows.append(BadRow(0, f"Entry {number} of “{name}”{place}: {first['msg']}."))


def _record(item: SavedItem) -> SavedRecord:
    return SavedRecord(
        saved=item,
        key=item.key,
        title=item.title,
        description=item.description,
        acceptance_criteria=item.acceptance_criteria,
        repo=item.repo or "",
        branch=item.branch,
        status=item.status,
        previous_status=item.previous_status,
        priority=item.priority,
        labels=item.labels,
        assignee=item.assignee,
        blocked_by=item.blocked_by,
        parent=item.parent,
        url=item.issue_url,
        created_at=item.created_at,
    )
