"""From Copilot's words to the neutral ones."""

import re
from urllib.parse import quote

from backlog.agents.copilot import wire
from backlog.agents.types import RemoteSession, State

STATES = {
    "queued": State.QUEUED,
    "in_progress": State.RUNNING,
    # Its turn is over and nothing is pending.
    "idle": State.COMPLETED,
    "waiting_for_user": State.NEEDS_REPLY,
    "completed": State.COMPLETED,
    "failed": State.FAILED,
    "timed_out": State.FAILED,
    "cancelled": State.CANCELLED,
}
TIMED_OUT = "Copilot ran out of time."
# A task gives its repository only as an id, but its addresses may spell the name.
REPO_IN_ADDRESS = re.compile(
    r"(?:/agents/repos|//github\.com)/([\w-]+/[\w.-]+)(?:/copilot)?/tasks/", re.ASCII
)


def session(task: wire.Task) -> RemoteSession:
    runs = sorted(task.sessions, key=lambda run: run.created_at)
    first, last = (runs[0], runs[-1]) if runs else [wire.Session(created_at=task.created_at)] * 2
    branch = task.artifact("branch")
    named = REPO_IN_ADDRESS.search(f"{task.url} {task.html_url}")
    return RemoteSession(
        id=task.id,
        state=STATES.get(task.state, State.UNKNOWN),
        # Not plain "idle", which a session that is stored as Paused would take for no news.
        raw_state="idle (finished)" if task.state == "idle" else task.state,
        url=_link(task),
        title=task.name,
        prompt=first.prompt,
        repo=named[1] if named else "",
        branch=(branch.base_ref or last.base_ref).removeprefix("refs/heads/"),
        head_branch=(branch.head_ref or last.head_ref).removeprefix("refs/heads/"),
        created_at=task.created_at,
        updated_at=task.updated_at,
        archived=task.archived_at is not None,
        failure=last.error.message or (TIMED_OUT if task.state == "timed_out" else ""),
        # Its usage comes in GitHub's billing units, which are neither tokens nor dollars.
        model=last.model,
    )


def _link(task: wire.Task) -> str:
    if task.html_url.startswith(("https://", "http://")):
        return task.html_url
    return f"https://github.com/copilot/tasks/{quote(task.id, safe='')}"
