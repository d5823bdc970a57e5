"""What each call does, and where it lives."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from backlog.simulator.base import Route
from backlog.simulator.cursor.run import Run, frame
from backlog.simulator.cursor.session import Session
from backlog.simulator.cursor.wire import page
from backlog.simulator.exchange import Call, Json, Refusal, Response

if TYPE_CHECKING:
    from backlog.simulator.cursor.simulator import CursorSimulator

AGENT_ID = re.compile(r"bc-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
GITHUB = "https://github.com/"


def me(sim: "CursorSimulator", call: Call) -> Json:
    return {"apiKeyName": "Simulated key"}


def list_sources(sim: "CursorSimulator", call: Call) -> Json:
    return {"items": [{"url": GITHUB + repo} for repo in sim.sources]}


def create(sim: "CursorSimulator", call: Call) -> Response:
    agent_id, name = call.body.get("agentId"), call.body.get("name", "")
    if agent_id is not None and not AGENT_ID.fullmatch(agent_id):
        raise Refusal(400, "agentId must be of the form bc-UUID.")
    if len(name.encode("utf-16-le", errors="surrogatepass")) > 200:
        raise Refusal(400, "name must be at most 100 characters.")
    if any(session.id == agent_id for session in sim.sessions):
        raise Refusal(409, "An agent with this id already exists.", "agent_id_conflict")
    _require_allowance(sim)
    repos = call.body.get("repos")
    repo, branch = _starting_point(sim, repos[0]) if repos else (None, None)
    session = sim.add_session(
        call.body["prompt"]["text"],
        repo,
        name,
        state="CREATING",
        branch=branch,
        session_id=agent_id,
        auto_create_pr=call.body.get("autoCreatePR", False),
        autopilot=sim.autopilot is not None,
    )
    session.model = call.body.get("model", {}).get("id", "")
    return Response.json({"agent": session.as_json(), "run": session.run_as_json(session.run)}, 201)


def list_sessions(sim: "CursorSimulator", call: Call) -> Json:
    listed = [each for each in reversed(sim.sessions) if each.listed and not each.vanished]
    return page(call, [each.as_json(brief=True) for each in listed], most=sim.max_page_size)


def get_session(sim: "CursorSimulator", call: Call, agent_id: str) -> Json:
    return _session(sim, agent_id).as_json()


def archive(sim: "CursorSimulator", call: Call, agent_id: str) -> Json:
    session = _session(sim, agent_id)
    if session.run.is_active:
        session.cancel()
    session.archived = True
    return {"id": agent_id}


def unarchive(sim: "CursorSimulator", call: Call, agent_id: str) -> Json:
    _session(sim, agent_id).archived = False
    return {"id": agent_id}


def delete(sim: "CursorSimulator", call: Call, agent_id: str) -> Json:
    sim.remove_session(_session(sim, agent_id))
    return {"id": agent_id}


def send_message(sim: "CursorSimulator", call: Call, agent_id: str) -> Response:
    session = _session(sim, agent_id)
    if session.archived:
        raise Refusal(409, "The agent is archived.", "agent_archived")
    if "delivery" in call.body:
        return _steer(sim, call, session)
    if session.run.is_active:
        raise Refusal(409, "The agent already has an active run.", "agent_busy")
    _follow_up(sim, call, session)
    return Response.json({"run": session.run_as_json(session.run)}, 201)


def _steer(sim: "CursorSimulator", call: Call, session: Session) -> Response:
    if call.body["delivery"] != "steer":
        raise Refusal(400, "Invalid value at body.delivery.")
    if not sim.steering:
        raise Refusal(403, "Steering is not available for this account.", "feature_unavailable")
    if session.run.is_active:
        session.run.steers.append(call.body["prompt"]["text"])
        return Response.json({"delivery": "steered", "runId": session.run.id})
    _follow_up(sim, call, session)
    return Response.json({"delivery": "queued", "runId": session.run.id})


def _follow_up(sim: "CursorSimulator", call: Call, session: Session) -> None:
    _require_allowance(sim)
    session.follow_up(call.body["prompt"]["text"])
    sim.fly(session)


def list_runs(sim: "CursorSimulator", call: Call, agent_id: str) -> Json:
    session = _session(sim, agent_id)
    return page(call, [session.run_as_json(run) for run in reversed(session.runs)], most=100)


def get_run(sim: "CursorSimulator", call: Call, agent_id: str, run_id: str) -> Json:
    session = _session(sim, agent_id)
    return session.run_as_json(_run(session, run_id))


def cancel(sim: "CursorSimulator", call: Call, agent_id: str, run_id: str) -> Json:
    session = _session(sim, agent_id)
    if not _run(session, run_id).is_active:
        raise Refusal(409, "The run is not active.", "run_not_cancellable")
    session.cancel()
    return {"id": run_id}


def stream(sim: "CursorSimulator", call: Call, agent_id: str, run_id: str) -> Response:
    run = _run(_session(sim, agent_id), run_id)
    if run.ended_at and datetime.now(UTC) - run.ended_at >= timedelta(seconds=sim.log_lifetime):
        raise Refusal(410, "The stream has expired.", "stream_expired")
    fails = sim.stream_failures > 0
    most = sim.events_before_failure if fails else None
    text = run.stream(after=call.headers.get("last-event-id"), most=most)
    if fails:
        sim.stream_failures -= 1
        text += frame("error", {"code": "stream_unavailable", "message": "Try again."})
    elif run.is_active and sim.heartbeats:
        text += frame("heartbeat", {})
    return Response(
        content=text.encode(),
        content_type="text/event-stream",
        endless=run.is_active and not fails,
        pause=sim.replay_pause,
    )


def _require_allowance(sim: "CursorSimulator") -> None:
    if not sim.paid_plan:
        raise Refusal(403, "Cloud agents are not part of this plan.", "plan_required")
    if not sim.github_connected:
        raise Refusal(400, "GitHub is not connected.", "integration_not_connected")
    if sim.usage_spent:
        raise Refusal(429, "The usage limit has been reached.", "usage_limit_exceeded")
    if sim.at_limit:
        raise Refusal(400, "The limit for your plan is reached. Upgrade to run more agents.")


def _starting_point(sim: "CursorSimulator", wanted: Json) -> tuple[str, str]:
    url = wanted.get("url", "").casefold()
    repo = next((name for name in sim.sources if (GITHUB + name).casefold() == url), None)
    if repo is None:
        raise Refusal(400, "The repository is not accessible.", "repository_access")
    branch = wanted.get("startingRef", sim.sources[repo].default_branch)
    if branch not in sim.sources[repo].branches:
        raise Refusal(400, f"There is no branch {branch}.", "invalid_branch_name")
    return repo, branch


def _session(sim: "CursorSimulator", agent_id: str) -> Session:
    for session in sim.sessions:
        if session.id == agent_id and not session.vanished:
            return session
    raise Refusal(404, "Agent not found.", "agent_not_found")


def _run(session: Session, run_id: str) -> Run:
    for run in session.runs:
        if run.id == run_id:
            return run
    raise Refusal(404, "Run not found.", "run_not_found")


AGENT = "/v1/agents/([^/]+)"
RUN = f"{AGENT}/runs/([^/]+)"
ROUTES = (
    Route("me", "GET", "/v1/me", me),
    Route("list_sources", "GET", "/v1/repositories", list_sources),
    Route("create", "POST", "/v1/agents", create),
    Route("list_sessions", "GET", "/v1/agents", list_sessions),
    Route("get_session", "GET", AGENT, get_session),
    Route("delete", "DELETE", AGENT, delete),
    Route("archive", "POST", f"{AGENT}/archive", archive),
    Route("unarchive", "POST", f"{AGENT}/unarchive", unarchive),
    Route("send_message", "POST", f"{AGENT}/runs", send_message),
    Route("list_runs", "GET", f"{AGENT}/runs", list_runs),
    Route("get_run", "GET", RUN, get_run),
    Route("cancel", "POST", f"{RUN}/cancel", cancel),
    Route("stream", "GET", f"{RUN}/stream", stream),
)
