"""What we tell an agent and what it tells us, in words that belong to no vendor."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto


class State(StrEnum):
    QUEUED = auto()
    RUNNING = auto()
    NEEDS_APPROVAL = auto()
    NEEDS_REPLY = auto()
    PAUSED = auto()
    COMPLETED = auto()
    FAILED = auto()
    CANCELLED = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, kw_only=True)
class RemoteSource:
    """A repository that the agent can reach. Without `branches`, the agent does not tell."""

    repo: str
    default_branch: str = ""
    branches: tuple[str, ...] = ()
    is_private: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Task:
    """One request for work. `marker` is a UUID, and the prompt's last line contains it."""

    marker: str
    repo: str
    branch: str
    title: str
    prompt: str
    require_plan_approval: bool = False
    open_pull_request: bool = True
    # The branch of an open pull request to carry on with, rather than starting a new one.
    head_branch: str = ""
    # Blank for the agent's own choice.
    model: str = ""


@dataclass(frozen=True, kw_only=True)
class RemotePullRequest:
    url: str
    title: str = ""
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class RemotePatch:
    diff: str
    base_commit: str = ""
    commit_message: str = ""


class Setback(StrEnum):
    """A failure that is not the task's own fault, so that the next task would meet it too."""

    # The same task may succeed later.
    QUOTA = auto()
    BROKEN = auto()


@dataclass(frozen=True, kw_only=True)
class TodoStep:
    title: str
    # pending, in_progress or completed.
    status: str


@dataclass(frozen=True, kw_only=True)
class RemoteSession:
    """A session as one answer gave it. A list may leave out anything that has a default."""

    id: str
    state: State
    raw_state: str
    url: str = ""
    title: str = ""
    prompt: str = ""
    repo: str = ""
    branch: str = ""
    # Where the agent pushes its work, by which its pull request can be looked up.
    head_branch: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None
    archived: bool = False
    pull_request: RemotePullRequest | None = None
    # If it has opened several, those before the last.
    earlier_pull_requests: tuple[RemotePullRequest, ...] = ()
    patch: RemotePatch | None = None
    failure: str = ""
    setback: Setback | None = None
    # How a completed session ended, where the agent knows better than we could guess.
    outcome: str = ""
    model: str = ""
    tokens: int | None = None
    cost_usd: float | None = None
    todo: tuple[TodoStep, ...] = ()
    # When it ended its work with a question. If a pull request turns up, that was only an offer.
    ended_asking_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class SessionPage:
    sessions: tuple[RemoteSession, ...]
    next_token: str = ""
    # One sentence for each entry that had the wrong shape and was left out.
    problems: tuple[str, ...] = ()


class ActivityKind(StrEnum):
    PLAN = auto()
    PLAN_APPROVED = auto()
    USER_MESSAGE = auto()
    AGENT_MESSAGE = auto()
    PROGRESS = auto()
    COMPLETED = auto()
    FAILED = auto()
    OTHER = auto()


@dataclass(frozen=True, kw_only=True)
class PlanStep:
    title: str
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class Command:
    command: str
    output: str = ""
    # None where the agent does not say.
    exit_code: int | None = 0


@dataclass(frozen=True, kw_only=True)
class Media:
    content: bytes
    mime_type: str


@dataclass(frozen=True, kw_only=True)
class RemoteActivity:
    """One entry of a session's log. `text` is the message, the detail or the reason it failed."""

    id: str
    kind: ActivityKind
    created_at: datetime
    title: str = ""
    text: str = ""
    steps: tuple[PlanStep, ...] = ()
    # The answers that a question offers.
    choices: tuple[str, ...] = ()
    commands: tuple[Command, ...] = ()
    media: tuple[Media, ...] = ()
    patch: RemotePatch | None = None


@dataclass(frozen=True, kw_only=True)
class ActivityPage:
    """Activities, oldest first. Passing `cursor` back gives what follows, perhaps with repeats."""

    activities: tuple[RemoteActivity, ...]
    cursor: str
    has_more: bool = False
