"""What a fault test's three parties each know afterwards. Times are `time.monotonic()`."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Period(NamedTuple):
    """When a repository certainly had no consent: from a revocation's answer to the next grant."""

    repo: str
    start: float
    end: float


class Create(NamedTuple):
    """A request that reached the agent, whatever came of it."""

    repo: str
    at: float


class Task(NamedTuple):
    """A session at the agent. Its title names the order that it was made for."""

    id: str
    title: str
    at: float
    # How many were unfinished once it had started, itself included.
    concurrent: int


class Ending(NamedTuple):
    """The phase that a task calls for, and its pull request or the reason for its failure."""

    phase: str
    detail: str = ""


@dataclass
class Evidence:
    slots: int

    # The clients' log.
    daily_caps: list[tuple[float, int]] = field(default_factory=list)  # By when each was asked for.
    without_consent: list[Period] = field(default_factory=list)
    acknowledged_items: dict[str, int] = field(default_factory=dict)  # Ids, by title.
    acknowledged_sessions: dict[str, int] = field(default_factory=dict)
    acknowledged_notes: dict[int, str] = field(default_factory=dict)  # By item.
    tally: Counter[str] = field(default_factory=Counter)

    # The agent's.
    creates: list[Create] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    endings: dict[str, Ending] = field(default_factory=dict)  # By task id.
    spoiled: Counter[str] = field(default_factory=Counter)

    # The board's, as its MCP tools give them.
    items: list[dict] = field(default_factory=list)
    sessions: list[dict] = field(default_factory=list)
    notes: dict[int, list[str]] = field(default_factory=dict)
