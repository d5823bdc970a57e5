"""Bringing a session into line with what its agent has just said."""

import logging
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from backlog import states
from backlog.agents.types import RemoteSession, State
from backlog.engine import failures, requeueing, resuming
from backlog.engine.verdicts import ENDINGS, Verdict, judge
from backlog.models import AgentSession, BacklogItem, EventKind, Origin, PullRequest
from backlog.names import parse_pull_request, web_link
from backlog.operations.changes import change, record
from backlog.operations.stopping import halt
from backlog.operations.transitions import set_phase
from backlog.states import Phase, Status


def news_in(session: AgentSession, remote: RemoteSession) -> dict[str, Any]:
    """The fields that this answer would change."""
    told: dict[str, Any] = {
        "remote_state": remote.raw_state,
        "remote_state_unknown": remote.state == State.UNKNOWN,
        "archived": remote.archived,
        "url": session.url or web_link(remote.url),
        "head_branch": remote.head_branch or session.head_branch,
        "branch": session.branch or remote.branch,
        "model": session.model or remote.model,
        "tokens": session.tokens if remote.tokens is None else remote.tokens,
        "cost_usd": session.cost_usd if remote.cost_usd is None else remote.cost_usd,
        "todo": [asdict(step) for step in remote.todo] or session.todo,
    }
    if (pull := remote.pull_request) and parse_pull_request(pull.url):
        told["pull_request_url"] = pull.url
        if pull.url != session.pull_request_url:
            told["pull_request_id"] = None  # So that the new one is followed instead.
        told["pull_request_title"] = pull.title or session.pull_request_title
        told["pull_request_description"] = pull.description or session.pull_request_description
    return {field: value for field, value in told.items() if getattr(session, field) != value}


def observe(session: AgentSession, remote: RemoteSession) -> None:
    if resuming.is_lagging(session, remote):
        resuming.give_up_if_overdue(session, remote)
        return
    news = news_in(session, remote)
    if not news and not session.steered_at and session.is_open and remote.state not in ENDINGS:
        verdict = judge(session, remote)
        if verdict is None or verdict.phase == session.phase:
            return
    with change():
        # Someone acted while we were asking, so this answer may already be out of date.
        if not session.unmoved().filter(steered_at=session.steered_at).exists():
            return
        session.update(**news, steered_at=None)
        _remark_on(session, news)
        verdict = judge(session, remote)
        if verdict and session.is_open and session.queued_at and remote.setback:
            requeueing.after_setback(session, remote.setback, verdict.note)
        elif verdict and session.is_open:
            set_phase(session, verdict.phase, note=verdict.note)
        elif verdict and session.watch_until:
            _take_late_result(session, verdict)
        if remote.state in ENDINGS:  # It has probably just pushed.
            PullRequest.objects.filter(sessions=session).update(due_at=timezone.now())


def is_overdue(session: AgentSession) -> bool:
    limit = timedelta(seconds=settings.MAX_RUNTIME_SECONDS)
    return session.origin == Origin.HERE and session.runtime > limit


def end_overdue(session: AgentSession) -> None:
    """Call this only after a fresh read: one that finished while we were off has finished."""
    limit = failures.duration(timedelta(seconds=settings.MAX_RUNTIME_SECONDS))
    note = f"It ran past the max runtime of {limit}."
    if set_phase(session, Phase.FAILED, note=note, keep_watching=True):
        halt(session, because=note)


def _remark_on(session: AgentSession, news: dict[str, Any]) -> None:
    label = session.profile.label
    if "pull_request_url" in news:
        text = f"{label} opened pull request {session.pull_request_url}"
        record(EventKind.SESSION, text, session=session)
    if session.remote_state_unknown and "remote_state" in news:
        text = f"{label} reports a state that we do not know: {session.remote_state[:100]!r}"
        record(EventKind.SESSION, text, session=session)
        logging.getLogger(session.agent).warning("%s (session=%s)", text, session.pk)


def _take_late_result(session: AgentSession, verdict: Verdict) -> None:
    """Deal with word from a session that ended here without the agent's agreement."""
    may_resume = session.phase == Phase.FAILED
    if verdict.phase not in states.OPEN:
        session.update(watch_until=None, stray=False)
        if may_resume and verdict.phase in states.COMPLETED:
            set_phase(session, verdict.phase, note=verdict.note)
        return
    if not may_resume or session.archived:
        return
    item = BacklogItem.objects.filter(latest_session=session, status=Status.READY)
    if not is_overdue(session) and item.update(moved_by_person=False):
        set_phase(session, verdict.phase, note=verdict.note or "It turned out to be alive.")
    elif not session.stray:
        session.update(stray=True)
        text = f"A session that we gave up on is still alive at {session.profile.label}"
        record(EventKind.SESSION, f"{text}: {session.url}", session=session)
