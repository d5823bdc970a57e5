"""The agent tasks API, and the two repository reads that only Copilot's client makes."""

from __future__ import annotations

from datetime import datetime
from operator import attrgetter
from typing import TYPE_CHECKING

from backlog.simulator.base import Route
from backlog.simulator.copilot.payloads import full_task, listed_task
from backlog.simulator.exchange import Call, Json, Refusal, Response
from backlog.simulator.github import payloads
from backlog.simulator.github.api import REPO
from backlog.simulator.github.wire import page

if TYPE_CHECKING:
    from backlog.simulator.copilot.simulator import CopilotSimulator

FIELDS = {
    "prompt": str,
    "model": str,
    "custom_agent": str,
    "create_pull_request": bool,
    "base_ref": str,
    "head_ref": str,
}


def create(sim: CopilotSimulator, call: Call, name: str) -> Response:
    sim.require_user_token()
    repo, body = sim.find_repo(name), call.body
    if not sim.paid_plan:
        raise Refusal(403, "Copilot cloud agent is not enabled for this user.")
    if not isinstance(body, dict):
        raise Refusal(400, "Problems parsing JSON")
    if not body.get("prompt"):
        return _invalid("prompt is required")
    for field, value in body.items():
        if type(value) is not FIELDS.get(field):
            return _invalid(f"{field} is not valid")
    base = body.get("base_ref", repo.default_branch)
    if base not in repo.branches:
        return _invalid(f"base_ref {base} does not exist")
    task = sim.add_session(
        body["prompt"],
        repo.name,
        state="queued",
        branch=base,
        create_pull_request=body.get("create_pull_request", False),
        autopilot=sim.autopilot is not None,
    )
    task.model = body.get("model", "")
    # Without an open pull request between the two refs, `head_ref` is ignored in silence.
    pull = sim.find_pull(repo.name, body.get("head_ref", ""))
    if pull and pull.base == body.get("base_ref"):
        task.head_branch, task.pull = pull.head, pull
    return Response.json(listed_task(task), 201)


def get_task(sim: CopilotSimulator, call: Call, task_id: str) -> Json:
    sim.require_user_token()
    for task in sim.visible_tasks():
        if task.id == task_id:
            return full_task(task)
    raise Refusal(404)


def list_tasks(sim: CopilotSimulator, call: Call) -> Response:
    sim.require_user_token()
    query, tasks = call.query, sim.visible_tasks()
    archived = [task for task in tasks if task.archived_at]
    active = [task for task in tasks if not task.archived_at]
    totals = {"total_active_count": len(active), "total_archived_count": len(archived)}
    tasks = archived if query.get("is_archived") == "true" else active
    if "state" in query:
        tasks = [task for task in tasks if task.state in query["state"].split(",")]
    if "since" in query:
        try:
            tasks = [t for t in tasks if t.updated_at >= datetime.fromisoformat(query["since"])]
        except (ValueError, TypeError):
            return _invalid("since is not a time")
    if (order := query.get("sort", "updated_at")) not in ("updated_at", "created_at"):
        return _invalid("sort is not valid")
    tasks.sort(key=attrgetter(order))
    if query.get("direction") != "asc":
        tasks.reverse()
    entries = [listed_task(task) for task in tasks]
    return page(sim.url, call, entries, lambda some: {"tasks": some, **totals})


def list_repositories(sim: CopilotSimulator, call: Call) -> Response:
    visible = [repo for _, repo in sorted(sim.sources.items()) if not repo.hidden]
    return page(sim.url, call, [payloads.repository(repo) for repo in visible])


def get_repository_by_id(sim: CopilotSimulator, call: Call, number: str) -> Json:
    for repo in sim.sources.values():
        if repo.id == int(number) and not repo.hidden:
            return payloads.repository(repo)
    raise Refusal(404)


def _invalid(fault: str) -> Response:
    document = {
        "message": "Validation Failed",
        "errors": [{"code": "custom", "message": fault}],
        "documentation_url": "https://docs.github.com/rest",
    }
    return Response.json(document, 422)


# Named as in the other agents' simulators, so that one test can inject a fault into any.
ROUTES = (
    Route("create", "POST", f"/agents{REPO}/tasks", create),
    Route("list_sessions", "GET", "/agents/tasks", list_tasks),
    Route("get_session", "GET", "/agents/tasks/([^/]+)", get_task),
    Route("list_sources", "GET", "/user/repos", list_repositories),
    Route("get_repository_by_id", "GET", "/repositories/([0-9]+)", get_repository_by_id),
)
