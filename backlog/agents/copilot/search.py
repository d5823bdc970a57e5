"""Finding the task that an unanswered create made. Only a read of that one task shows a prompt."""

import threading
from datetime import UTC, datetime, timedelta

from cachetools import LRUCache

from backlog.agents.copilot import translate, wire
from backlog.agents.copilot.client import CopilotClient, TaskPage
from backlog.agents.errors import AgentError, NotFound
from backlog.agents.protocol import CLOCK_SKEW
from backlog.agents.types import State

# How long after our request GitHub might still have acted on it.
LATEST_CREATION = timedelta(hours=1)
# A task usually shows its prompt well within this.
USUAL_START = timedelta(minutes=2)
# GitHub states no limit, but its own editor cuts a prompt at 29,950 characters.
SURELY_KEPT_BYTES = 29_000
# So that one search leaves requests for polls and sends. The next one carries on.
RULED_OUT_AT_ONCE = 5
REMEMBERED_CHARACTERS = 10_000_000


def findable(prompt: str) -> str:
    """Repeat a long prompt's last line, which holds the marker, where no cut can reach it."""
    if len(prompt.encode(errors="replace")) <= SURELY_KEPT_BYTES:
        return prompt
    marker_line = prompt.rstrip().rpartition("\n")[2]
    return f"{marker_line}\n\n{prompt}"


class TaskFinder:
    def __init__(self, client: CopilotClient) -> None:
        self._client = client
        self._lock = threading.Lock()
        # By task id: the lines of its prompts where a marker would be.
        self._lines: LRUCache[str, str] = LRUCache(REMEMBERED_CHARACTERS, getsizeof=len)

    def find(self, marker: str, sent_at: datetime) -> wire.Task | None:
        doubt: AgentError | None = None
        ruled_out = 0
        for archived in (False, True):
            pages = list(self._client.task_pages(since=sent_at - CLOCK_SKEW, archived=archived))
            for suspect in self._suspects(pages, marker, sent_at):
                if ruled_out == RULED_OUT_AT_ONCE:
                    raise AgentError("We are still looking for it among Copilot's other tasks.")
                try:
                    task = self._client.get_task(suspect.id)
                except NotFound:
                    continue
                if marker in _marker_lines(task):
                    return task
                ruled_out += self._remember(task)
                if _is_slow_to_start(task):
                    doubt = AgentError(
                        "Copilot has a queued task that may be this one, but does not show its "
                        "prompt yet."
                    )
            doubt = next((problem for page in pages for problem in page.problems), doubt)
            if pages[0].archive_is_empty:
                break
        if doubt:
            # "Not found" would let the task start twice.
            raise doubt
        return None

    def _suspects(self, pages: list[TaskPage], marker: str, sent_at: datetime) -> list[wire.Task]:
        """Those created near the request and not known to be another's, nearest first."""
        with self._lock:
            suspects = [
                task
                for page in pages
                for task in page.tasks
                if -CLOCK_SKEW <= task.created_at - sent_at <= LATEST_CREATION
                and (task.id not in self._lines or marker in self._lines[task.id])
            ]
        return sorted(suspects, key=lambda task: abs(task.created_at - sent_at))

    def _remember(self, task: wire.Task) -> bool:
        """Say whether it was remembered. A task that shows no prompt yet may still be ours."""
        lines, shown = _marker_lines(task), [bool(run.prompt) for run in task.sessions]
        if not (shown and all(shown)) or len(lines) > REMEMBERED_CHARACTERS:
            return False
        with self._lock:
            self._lines[task.id] = lines
        return True


def _marker_lines(task: wire.Task) -> str:
    prompts = (run.prompt.strip().split("\n") for run in task.sessions)
    return "\n".join(line for lines in prompts for line in (lines[0], lines[-1]))


def _is_slow_to_start(task: wire.Task) -> bool:
    waiting = not task.sessions and translate.STATES.get(task.state) == State.QUEUED
    return waiting and datetime.now(UTC) - task.created_at > USUAL_START
