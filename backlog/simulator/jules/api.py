"""Jules's twelve calls."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from backlog.simulator.exchange import Call, Json, Refusal
from backlog.simulator.jules.session import FINISHED, Session
from backlog.simulator.jules.source import SOURCE_PREFIX, Source
from backlog.simulator.jules.wire import Timestamp, page

if TYPE_CHECKING:
    from backlog.simulator.jules.simulator import JulesSimulator


def list_sources(sim: JulesSimulator, call: Call) -> Json:
    names = _alternatives(call, r'name\s*=\s*"?([^\s"]+)"?')
    sources = [source for source in sim.sources.values() if not names or source.name in names]
    return page(call, "sources", sources, default_size=30, max_size=sim.max_page_size)


def get_source(sim: JulesSimulator, call: Call, repo: str) -> Json:
    return _source(sim, SOURCE_PREFIX + repo).as_json()


def create(sim: JulesSimulator, call: Call) -> Json:
    prompt = _prompt(call)
    mode = call.body.get("automationMode")
    if mode not in (None, "AUTOMATION_MODE_UNSPECIFIED", "AUTO_CREATE_PR"):
        raise Refusal(400, "Invalid value at 'session.automation_mode'.")
    repo = branch = None
    if context := call.body.get("sourceContext"):
        source = _source(sim, context.get("source"))
        if sim.overlapping_creates_fail and sim.overlaps(call):
            raise Refusal(404, f"Source {source.name} was not found.")
        repo = source.repo
        branch = (context.get("githubRepoContext") or {}).get("startingBranch")
        if branch not in source.branches:
            raise Refusal(400, f"Starting branch {branch!r} was not found in {repo}.")
    if sim.at_limit:
        raise Refusal(
            sim.limit_code, status="FAILED_PRECONDITION" if sim.limit_code == 400 else None
        )
    document = sim.add_session(
        prompt=prompt,
        repo=repo,
        title=call.body.get("title") or "",
        state="QUEUED",
        branch=branch,
        require_plan_approval=bool(call.body.get("requirePlanApproval")),
        automation_mode=mode,
        autopilot=sim.autopilot is not None,
    ).as_json()
    if sim.terse_creates:
        del document["state"], document["createTime"], document["updateTime"]
    return document


def list_sessions(sim: JulesSimulator, call: Call) -> Json:
    archived = _alternatives(call, r"archived\s*=\s*(true|false)") or ["false"]
    sessions = [
        session
        for session in reversed(sim.sessions)
        if session.listed
        and _is_visible(sim, session)
        and str(session.archived).lower() in archived
    ]
    return page(call, "sessions", sessions, default_size=30, max_size=sim.max_page_size)


def get_session(sim: JulesSimulator, call: Call, session_id: str) -> Json:
    return _session(sim, session_id).as_json()


def delete(sim: JulesSimulator, call: Call, session_id: str) -> Json:
    sim.remove_session(_session(sim, session_id))
    return {}


def send_message(sim: JulesSimulator, call: Call, session_id: str) -> Json | None:
    session, message = _session(sim, session_id), _prompt(call)
    session.messages.append(message)
    session.log({"userMessaged": {"userMessage": message}}, originator="user")
    sim.resume(session)
    return None if sim.empty_bodies else {}


def approve_plan(sim: JulesSimulator, call: Call, session_id: str) -> Json | None:
    session = _session(sim, session_id)
    if sim.approval_revives or not session.plan_expired:
        session.approve_plan()
        sim.resume(session)
    return None if sim.empty_bodies else {}


def archive(sim: JulesSimulator, call: Call, session_id: str) -> Json:
    session = _session(sim, session_id)
    session.archived = True
    if sim.archive_pauses and session.state not in FINISHED:
        sim.pause(session)
    return session.as_json()


def unarchive(sim: JulesSimulator, call: Call, session_id: str) -> Json:
    session = _session(sim, session_id)
    session.archived = False
    session.on_state_change()
    return session.as_json()


def list_activities(sim: JulesSimulator, call: Call, session_id: str) -> Json:
    sim.spend_activity_read()
    session = _session(sim, session_id)
    if _is_younger(session, sim.activities_delay):
        raise Refusal(404)
    activities = session.activities
    for text in _alternatives(call, r'create_time\s*>\s*"([^"]+)"'):
        try:
            cursor = Timestamp.parse(text)
        except ValueError:
            raise Refusal(400, f"Invalid timestamp in filter: {text}") from None
        activities = [activity for activity in activities if activity.created > cursor]
    return page(call, "activities", activities, default_size=50, max_size=sim.max_page_size)


def get_activity(sim: JulesSimulator, call: Call, session_id: str, activity_id: str) -> Json:
    for activity in _session(sim, session_id).activities:
        if activity.id == activity_id:
            return activity.as_json()
    raise Refusal(404)


def _alternatives(call: Call, term: str) -> list[str]:
    """The values in a filter of the form `TERM OR TERM`."""
    text = call.query.get("filter", "").strip()
    matches = [re.fullmatch(term, part) for part in re.split(r"\s+OR\s+", text) if part]
    if not all(matches):
        raise Refusal(400, f"Invalid filter: {text}")
    return [match[1] for match in matches if match]


def _prompt(call: Call) -> str:
    prompt: str | None = (call.body or {}).get("prompt")
    if not prompt:
        raise Refusal(400, "A prompt is required.")
    return prompt


def _source(sim: JulesSimulator, name: str | None) -> Source:
    for source in sim.sources.values():
        if source.name == name:
            return source
    raise Refusal(404)


def _session(sim: JulesSimulator, session_id: str) -> Session:
    for session in sim.sessions:
        if session.id == session_id and _is_visible(sim, session):
            return session
    raise Refusal(404)


def _is_visible(sim: JulesSimulator, session: Session) -> bool:
    return not session.vanished and not _is_younger(session, sim.session_delay)


def _is_younger(session: Session, seconds: float) -> bool:
    return seconds > 0 and datetime.now(UTC) < session.created_at + timedelta(seconds=seconds)
