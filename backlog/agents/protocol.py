"""The one interface that every agent stands behind."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import Protocol

from backlog.agents.types import ActivityPage, RemoteSession, RemoteSource, SessionPage, Task

# How far an agent's clock may be from ours.
CLOCK_SKEW = timedelta(minutes=10)


class Capability(StrEnum):
    APPROVE_PLAN = auto()
    # A message can reach a session that is still open.
    REPLY = auto()
    # A message can set a finished session working again.
    FOLLOW_UP = auto()
    # A follow-up is a new Task with `head_branch`, which takes over the open pull request.
    FOLLOW_UP_TASK = auto()
    STOP = auto()
    ARCHIVE = auto()
    # The agent has no cancel, so stopping a session archives it.
    STOP_ARCHIVES = auto()
    DELETE = auto()
    ACTIVITIES = auto()
    PATCH = auto()
    # Sending the same Task twice makes one session, so a doubtful create may be repeated.
    DEDUPLICATES = auto()
    CHOOSE_MODEL = auto()


@dataclass(frozen=True, kw_only=True)
class Service:
    """Something that we hold a key for."""

    name: str
    label: str
    key_label: str
    key_variable: str
    key_url: str


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A vendor's subscription, as a preset for the caps."""

    label: str
    concurrent: int
    daily: int


class SeenTasks(Protocol):
    """What `find` has learnt, for an agent that has to read each task to see its marker."""

    def note(self, task_id: str, markers: Collection[str]) -> None:
        """The task's prompt has these markers, and will never have another."""

    def ruled_out(self, task_ids: Collection[str], marker: str) -> set[str]:
        """Those of the tasks that are known not to have this marker."""


@dataclass(frozen=True, kw_only=True)
class Connection:
    base_url: str
    key: str = field(repr=False)
    seen_tasks: SeenTasks | None = None
    retry: bool = True
    # Runs before each HTTP request, retries included, so that the caller can keep a budget.
    on_request: Callable[[], None] = lambda: None


class Agent(Protocol):
    """A thread-safe client for one account. Every method may raise an AgentError."""

    def check_connection(self) -> None:
        """Make the cheapest read that proves the key."""

    def list_sources(self) -> Iterator[RemoteSource]: ...

    def get_source(self, repo: str) -> RemoteSource:
        """Raise NotFound if the agent cannot reach `repo`. A person is waiting: fail quickly."""

    def create(self, task: Task) -> RemoteSession:
        """Send `task` once, with no retry. An error's `delivery` says what became of it."""

    def find(self, task: Task, *, sent_at: datetime) -> RemoteSession | None:
        """Search for the session that an unanswered `create` may have made."""

    def glance(self, created: Mapping[str, datetime]) -> dict[str, RemoteSession]:
        """Get many sessions' states in few calls, given their ids and creation times.

        Sessions that are cheaper to `read`, unlisted or malformed are left out.
        """

    def read(self, session_id: str) -> RemoteSession: ...

    def list_sessions(self, *, token: str = "") -> SessionPage:
        """List the account's sessions, newest first, archived ones too, as briefly as it can."""

    def list_activities(self, session_id: str, *, cursor: str = "") -> ActivityPage: ...

    def send_message(self, session_id: str, text: str) -> None: ...

    def approve_plan(self, session_id: str) -> None: ...

    def stop(self, session_id: str) -> None:
        """A person is waiting: fail quickly."""

    def archive(self, session_id: str) -> None: ...

    def unarchive(self, session_id: str) -> None: ...

    def delete(self, session_id: str) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Profile:
    """All that the rest of the product may know about an agent."""

    name: str
    label: str
    # Who receives the repository's contents, as named when a person consents.
    recipient: str
    service: Service
    capabilities: frozenset[Capability]
    requests_per_minute: int
    connect: Callable[[Connection], Agent]
    # Where a person gives the agent access to a repository.
    sources_url: str
    # Requests' worth of budget that reading activities costs on top, where they are rationed.
    activity_surcharge: int = 0
    # How many seconds' worth of requests a burst may borrow.
    burst_seconds: int = 120
    # The least time between two polls, where polling could use up the whole budget.
    poll_gap_seconds: int = 0
    plans: tuple[Plan, ...] = ()
    # Shown in Settings and in the dispatch dialog.
    notice: str = ""
    notice_url: str = ""
    # Added to the explanation when the agent refuses us or disappears for no known cause.
    likely_cause: str = ""
    # Its list also holds chats from editors, which push no branch and use none of the account.
    lists_chats: bool = False
    # It asks a question by ending its work, so a session that needs a reply takes up no room there.
    asks_by_ending: bool = False
    # It runs on the team's runners, which hold its key. The board has no key or URL for it.
    on_runners: bool = False
    # Where a runner reaches its model, unless that runner says otherwise.
    hosts: tuple[str, ...] = ()
    # The hosts whose repositories it can work on, as patterns. With none, it can work on any.
    forges: tuple[str, ...] = ()
    # No longer known here. Its sessions can only be read.
    retired: bool = False

    @property
    def shares_key(self) -> bool:
        """Whether its key is that of a wider service, and may be there for other reasons."""
        return self.service.name != self.name

    @property
    def has_own_sessions(self) -> bool:
        """Whether it keeps sessions that this board did not start, and can list them."""
        return not (self.on_runners or self.retired)

    def can(self, capability: Capability) -> bool:
        return capability in self.capabilities
