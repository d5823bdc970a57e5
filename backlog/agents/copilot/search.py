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


def search(client: CopilotClient, marker: str, sent_at: datetime) -> wire.Task | None:
    doubt: AgentError | None = None
    for archived in (False, True):
        pages = list(client.task_pages(since=sent_at - CLOCK_SKEW, archived=archived))
        for task in _read_suspects(client, [t for page in pages for t in page.tasks], sent_at):
            if any(marker in run.prompt.rstrip().rpartition("\n")[2] for run in task.sessions):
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
