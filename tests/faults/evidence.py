"""What a fault test's three parties each know afterwards. Times are `time.monotonic()`."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

# What people send. No two are alike, and each has the number of the order that it is about.
WORDS = re.compile(r"(?:Order|Retry|Message) (?P<order>\d+)(?:\.\d+)?")


class Period(NamedTuple):
    """When a repository certainly had no consent: from a revocation's answer to the next grant."""

    agent: str
    repo: str
    start: float
    end: float


class Create(NamedTuple):
    """A request that reached the agent, whatever came of it."""

    repo: str
    at: float


class Task(NamedTuple):
    """A session at an agent, or a job on the runner."""

    id: str
    agent: str
    at: float
    # How many were unfinished there once it had started, itself included, but for those let go.
    concurrent: int


class Ending(NamedTuple):
    """The phase that a task calls for, and its pull request or the reason for its failure."""

    phase: str
    detail: str = ""


@dataclass
class Evidence:
    slots: int  # For each agent, as the daily caps are.

    # The clients' log.
    daily_caps: list[tuple[float, int]] = field(default_factory=list)  # By when each was asked for.
    without_consent: list[Period] = field(default_factory=list)
    acknowledged_items: dict[str, int] = field(default_factory=dict)  # Ids, by title.
    acknowledged_sessions: dict[str, int] = field(default_factory=dict)
    acknowledged_notes: dict[int, str] = field(default_factory=dict)  # By item.
    stopped: set[int] = field(default_factory=set)  # Sessions.
    # Orders that someone has tried to stop or follow up on, so that they may work with no slot.
    let_go: set[int] = field(default_factory=set)
    reviewed: set[int] = field(default_factory=set)  # Items whose pull request someone has seen.
    plans_read: set[str] = field(default_factory=set)
    stale_messages: set[str] = field(default_factory=set)
    tally: Counter[str] = field(default_factory=Counter)

    # The agents'.
    creates: dict[str, list[Create]] = field(default_factory=dict)  # By agent.
    spoiled: dict[str, Counter[str]] = field(default_factory=dict)
    tasks: list[Task] = field(default_factory=list)
    endings: dict[str, Ending] = field(default_factory=dict)  # By task id.
    heard: dict[str, list[str]] = field(default_factory=dict)  # The WORDS that each task got.
    plans_approved: set[str] = field(default_factory=set)

    # The board's, as its MCP tools give them.
    items: list[dict] = field(default_factory=list)
    sessions: list[dict] = field(default_factory=list)
    notes: dict[int, list[str]] = field(default_factory=dict)
