"""Copying an account's whole history, in steps that each leave their place in the database."""

import logging
import time

from django.utils import timezone

from backlog.agents.errors import AgentError, RateLimited
from backlog.agents.types import RemoteSession
from backlog.connections.agents import asking, calling, explain, verify_key
from backlog.connections.budget import Errand, may_call
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_agent
from backlog.core.lookups import find_session
from backlog.core.refusals import Conflict
from backlog.core.workers import lease
from backlog.history import records
from backlog.models import (
    AgentAccount,
    CopyState,
    EventKind,
    HistorySync,
    SessionCopy,
)
from backlog.sessions.observe import ENDINGS

# A worker's thread is given back this often. The next tick carries on.
SLICE_SECONDS = 10
# How far down the queue a step looks for a session that no reader is busy with.
LOOKAHEAD = 10

logger = logging.getLogger(__name__)


def is_copying(agent: str) -> bool:
    return HistorySync.objects.filter(pk=agent, finished_at=None).exists()


def run_slice(agent: str) -> None:
    deadline = time.monotonic() + SLICE_SECONDS
    while time.monotonic() < deadline and step(agent):
        pass


def step(agent: str) -> bool:
    """List one page or copy one session. Say False if there is nothing to do just now."""
    with lease(f"history:{agent}") as ours:
        sync = HistorySync.objects.filter(pk=agent, finished_at=None).first()
        if not ours or sync is None:
            return False
        if sync.listed and not sync.copies.filter(state=CopyState.REMAINING).exists():
            _finish(sync)
        elif sync.account.rejected_at:
            _finish(sync, problem=sync.account.problem)
        elif may_call(agent, Errand.COPY_HISTORY):
            try:
                return _copy_next(sync) if sync.listed else _list_page(sync)
            except RateLimited:
                logger.info("%s asks us to slow down, so its history waits.", sync.account)
        return False


def _finish(sync: HistorySync, **fields: str) -> None:
    with change():
        sync.update(finished_at=timezone.now(), **fields)


def _list_page(sync: HistorySync) -> bool:
    profile = sync.account.profile
    try:
        with calling(profile) as agent:
            page = agent.list_sessions(token=sync.tokens[-1] if sync.tokens else "")
    except RateLimited:
        raise
    except AgentError as error:
        # What has been listed so far is still worth copying.
        sync.update(listed=True, problem=explain(profile, error))
        return True
    left_out = [problem for remote in page.sessions if (problem := _enter(sync, remote))]
    loops = page.next_token in sync.tokens
    with change():
        sync.update(
            tokens=[*sync.tokens, page.next_token],
            listed=loops or not page.next_token,
            left_out=[*sync.left_out, *page.problems, *left_out],
            problem=f"{profile.label} sent a list that never ends." if loops else "",
        )
    return True


def _enter(sync: HistorySync, remote: RemoteSession) -> str:
    """Put a listed session in the queue, or say why it could not be."""
    try:
        session = records.row_for(sync.account.profile, remote)
    except RateLimited:
        raise
    except AgentError as error:
        return f"Session {remote.id}: {error}"
    if session is None:
        return f"Session {remote.id}: it may be a dispatch that is still unconfirmed."
    stamp = _stamp(remote)
    seen = {"listed_at": timezone.now(), "stamp": stamp, "problem": ""}
    complete = SessionCopy.objects.filter(session=session, state=CopyState.COPIED, stamp=stamp)
    if not (stamp and complete.update(**seen)):
        SessionCopy.objects.update_or_create(
            session=session, defaults={**seen, "state": CopyState.REMAINING}
        )
    return ""


def _stamp(remote: RemoteSession) -> str:
    """Blank for a session whose log can grow without the list showing it."""
    if remote.state not in ENDINGS:
        return ""
    pull_request = remote.pull_request and remote.pull_request.url
    return f"{remote.raw_state} {remote.updated_at} {remote.archived} {pull_request}"


def _copy_next(sync: HistorySync) -> bool:
    queue = sync.copies.filter(state=CopyState.REMAINING).values_list("pk", flat=True)
    for session_id in queue[:LOOKAHEAD]:
        with lease(f"session:{session_id}") as ours:
            if ours:
                state, problem = _copy(session_id)
                with change():
                    SessionCopy.objects.filter(pk=session_id).update(state=state, problem=problem)
                return True
    return False


def _copy(session_id: int) -> tuple[CopyState, str]:
    """Give how far it got, and what went wrong if anything did."""
    session = find_session(session_id)
    try:
        records.update_record(session, records.copy(session))
    except RateLimited:
        raise
    except AgentError as error:
        return CopyState.FAILED, str(error)
    except Exception:
        # Whatever we got wrong about this session must not keep the rest from being saved.
        logger.exception("Session %s could not be copied.", session_id)
        return CopyState.FAILED, "Its answer could not be stored; see the log."
    return CopyState.REMAINING if session.poll.activities_due else CopyState.COPIED, ""


def start_sync(*, actor: Actor, agent: str) -> HistorySync:
    """Begin again from the top of the list. What is complete and unchanged will be skipped."""
    actor.require_admin()
    profile = clean_agent(agent)
    if not profile.has_own_sessions:
        raise Conflict(f"All of {profile.label}'s sessions are on this board already.")
    account = AgentAccount.load(profile.name)
    with asking(profile):  # Refuses if there is no key.
        if account.rejected_at:
            verify_key(profile)
    with change():
        sync = HistorySync(account=account)
        sync.save()
        record(EventKind.SETTINGS, f"Started copying {profile.label}'s history", actor=actor)
    return sync
