"""Finding the task that an unanswered create made. Only a read of that one task shows a prompt."""

import re
import threading
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from cachetools import LRUCache

from backlog.agents.copilot import translate, wire
from backlog.agents.copilot.client import CopilotClient, TaskPage
from backlog.agents.errors import AgentError, NotFound
from backlog.agents.protocol import CLOCK_SKEW, SeenTasks
from backlog.agents.types import State

# How long after our request GitHub might still have acted on it.
LATEST_CREATION = timedelta(hours=1)
# A task usually shows its prompt well within this.
USUAL_START = timedelta(minutes=2)
# GitHub states no limit, but its own editor cuts a prompt at 29,950 characters.
SURELY_KEPT_BYTES = 29_000
# So that one search leaves requests for polls and sends. The next one carries on.
READS_AT_ONCE = 5
REMEMBERED = 10_000
MARKER = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
ENDED = (State.COMPLETED, State.FAILED, State.CANCELLED)
NEVER = datetime.min.replace(tzinfo=UTC)


def findable(prompt: str) -> str:
    """Repeat a long prompt's last line, which holds the marker, where no cut can reach it."""
    if len(prompt.encode(errors="replace")) <= SURELY_KEPT_BYTES:
        return prompt
    marker_line = prompt.rstrip().rpartition("\n")[2]
    return f"{marker_line}\n\n{prompt}"


class RememberedTasks:
    """For a connection that has nowhere to store them."""

    def __init__(self) -> None:
        self._markers: dict[str, Collection[str]] = {}

    def note(self, task_id: str, markers: Collection[str]) -> None:
        self._markers[task_id] = markers

    def ruled_out(self, task_ids: Collection[str], marker: str) -> set[str]:
        return {each for each in task_ids if marker not in self._markers.get(each, [marker])}


class TaskFinder:
    def __init__(self, client: CopilotClient, seen: SeenTasks | None = None) -> None:
        self._client = client
        self._seen = seen or RememberedTasks()
        self._lock = threading.Lock()
        # Tasks that a read left undecided take turns, so that they cannot hide one behind them.
        self._undecided_at: LRUCache[str, datetime] = LRUCache(REMEMBERED)

    def find(self, marker: str, sent_at: datetime) -> wire.Task | None:
        doubt: AgentError | None = None
        suspects: list[wire.Task] = []
        for archived in (False, True):
            pages = list(self._client.task_pages(since=sent_at - CLOCK_SKEW, archived=archived))
            suspects += (task for page in pages for task in self._suspects(page, marker, sent_at))
            doubt = next((problem for page in pages for problem in page.problems), doubt)
            if pages[0].archive_is_empty:
                break
        for suspect in self._in_turn(suspects, sent_at)[:READS_AT_ONCE]:
            task = self._read(suspect.id)
            if task and marker in _markers(task):
                return task
            if task and _is_slow_to_start(task):
                doubt = AgentError(
                    "Copilot has a queued task that may be this one, but does not show its "
                    "prompt yet."
                )
        # "Not found" would let the task start twice.
        if doubt:
            raise doubt
        if len(suspects) > READS_AT_ONCE:
            raise AgentError("We are still looking for it among Copilot's other tasks.")
        return None

    def _suspects(self, page: TaskPage, marker: str, sent_at: datetime) -> list[wire.Task]:
        """Those created near the request and not known to be another's."""
        near = [t for t in page.tasks if -CLOCK_SKEW <= t.created_at - sent_at <= LATEST_CREATION]
        ruled_out = self._seen.ruled_out([task.id for task in near], marker)
        return [task for task in near if task.id not in ruled_out]

    def _in_turn(self, suspects: list[wire.Task], sent_at: datetime) -> list[wire.Task]:
        """Unread ones first, and of those the nearest to the request."""
        with self._lock:
            return sorted(
                suspects,
                key=lambda t: (self._undecided_at.get(t.id, NEVER), abs(t.created_at - sent_at)),
            )

    def _read(self, task_id: str) -> wire.Task | None:
        try:
            task = self._client.get_task(task_id)
        except NotFound:
            task = None
        if task and _has_shown_all(task):
            self._seen.note(task_id, _markers(task))
        else:
            with self._lock:
                self._undecided_at[task_id] = datetime.now(UTC)
        return task


def _markers(task: wire.Task) -> set[str]:
    """Only these are kept of a prompt, which may be anybody's."""
    prompts = (run.prompt.strip().split("\n") for run in task.sessions)
    return {each for lines in prompts for each in MARKER.findall(f"{lines[0]} {lines[-1]}")}


def _has_shown_all(task: wire.Task) -> bool:
    """A task that shows no prompt may still be ours, unless it ended a while ago without one."""
    if task.sessions and all(run.prompt for run in task.sessions):
        return True
    still_for = datetime.now(UTC) - (task.updated_at or task.created_at)
    return translate.STATES.get(task.state) in ENDED and still_for > USUAL_START


def _is_slow_to_start(task: wire.Task) -> bool:
    waiting = not task.sessions and translate.STATES.get(task.state) == State.QUEUED
    return waiting and datetime.now(UTC) - task.created_at > USUAL_START
