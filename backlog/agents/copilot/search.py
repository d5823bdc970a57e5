"""Finding the task that an unanswered create made. Only a read of that one task shows a prompt."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from backlog.agents.copilot import translate, wire
from backlog.agents.copilot.client import CopilotClient
from backlog.agents.errors import AgentError, NotFound
from backlog.agents.protocol import CLOCK_SKEW
from backlog.agents.types import State

# How long after our request GitHub might still have acted on it.
LATEST_CREATION = timedelta(hours=1)
# A task usually shows its prompt well within this.
USUAL_START = timedelta(minutes=2)
# GitHub states no limit, but its own editor cuts a prompt at 29,950 characters.
SURELY_KEPT_BYTES = 29_000


def findable(prompt: str) -> str:
    """Repeat a long prompt's last line, which holds the marker, where no cut can reach it."""
    if len(prompt.encode(errors="replace")) <= SURELY_KEPT_BYTES:
        return prompt
    marker_line = prompt.rstrip().rpartition("\n")[2]
    return f"{marker_line}\n\n{prompt}"


def search(client: CopilotClient, marker: str, sent_at: datetime) -> wire.Task | None:
    doubt: AgentError | None = None
    for archived in (False, True):
        pages = list(client.task_pages(since=sent_at - CLOCK_SKEW, archived=archived))
        for task in _read_suspects(client, [t for page in pages for t in page.tasks], sent_at):
            if any(_is_marked(run.prompt, marker) for run in task.sessions):
                return task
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


def _is_marked(prompt: str, marker: str) -> bool:
    lines = prompt.strip().split("\n")
    return marker in lines[0] or marker in lines[-1]


def _read_suspects(
    client: CopilotClient, listed: list[wire.Task], sent_at: datetime
) -> Iterator[wire.Task]:
    for task in sorted(listed, key=lambda task: abs(task.created_at - sent_at)):
        if -CLOCK_SKEW <= task.created_at - sent_at <= LATEST_CREATION:
            with suppress(NotFound):
                yield client.get_task(task.id)


def _is_slow_to_start(task: wire.Task) -> bool:
    waiting = not task.sessions and translate.STATES.get(task.state) == State.QUEUED
    return waiting and datetime.now(UTC) - task.created_at > USUAL_START
