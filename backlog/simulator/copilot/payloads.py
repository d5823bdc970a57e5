"""A task as the API gives it."""

from uuid import UUID, uuid5

from backlog.simulator.copilot.task import Task
from backlog.simulator.exchange import Json
from backlog.simulator.github.payloads import API
from backlog.simulator.github.wire import stamp

USER = {"id": 1}
DEFAULT_MODEL = "claude-sonnet-4.6"


def listed_task(task: Task) -> Json:
    """It has no prompt, and names its repository and its pull request by database id."""
    return {
        "id": task.id,
        "url": f"{API}/agents/repos/{task.repo.name}/tasks/{task.id}",
        "html_url": task.url,
        "name": task.title,
        "creator": USER,
        "creator_type": "user",
        "owner": USER,
        "repository": {"id": task.repo.id},
        "state": task.state,
        "session_count": int(task.started),
        "artifacts": _artifacts(task),
        "archived_at": stamp(task.archived_at),
        "created_at": stamp(task.created_at),
        "updated_at": stamp(task.updated_at),
        **task.overrides,
    }


def full_task(task: Task) -> Json:
    return {"sessions": [_session(task)] if task.started else [], **listed_task(task)}


def _artifacts(task: Task) -> list[Json]:
    made: Json = {}
    if task.started and task.head_branch:
        made["branch"] = {"head_ref": task.head_branch, "base_ref": task.branch}
    if task.started and task.pull:
        made["pull"] = {"id": task.pull.id}
    return [{"provider": "github", "type": kind, "data": data} for kind, data in made.items()]


def _session(task: Task) -> Json:
    return {
        "id": str(uuid5(UUID(task.id), "session")),
        "task_id": task.id,
        "name": task.title,
        "state": task.state,
        "created_at": stamp(task.created_at),
        "updated_at": stamp(task.updated_at),
        "prompt": task.prompt,
        "model": task.model or DEFAULT_MODEL,
        "head_ref": task.head_branch,
        "base_ref": task.branch,
        **({"error": {"message": task.error}} if task.error else {}),
    }
