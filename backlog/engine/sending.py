"""Starting each task exactly once: commit the attempt, call, then record what came of it."""

import logging

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from backlog.agents.errors import AgentError, AtCapacity, Delivery
from backlog.agents.protocol import Capability
from backlog.agents.types import RemoteSession, State, Task
from backlog.engine import failures
from backlog.engine.budget import Errand, may_call
from backlog.engine.leases import lease
from backlog.models import AgentAccount, AgentSession, EgressConsent, Origin
from backlog.models.sessions import SessionQuerySet
from backlog.names import web_link
from backlog.operations.changes import change
from backlog.operations.connections import calling, explain
from backlog.operations.lookups import find_session
from backlog.operations.stopping import halt
from backlog.operations.takeover import hand_back
from backlog.operations.transitions import set_phase
from backlog.states import Phase


def unsent(agent: str) -> SessionQuerySet:
    return AgentSession.objects.filter(account=agent, phase=Phase.SENDING, attempted_at=None)


def send_all(agent: str) -> None:
    """Send what is recorded, one at a time: Jules fails most creates that overlap."""
    tried: set[int] = set()
    # The lease is given up between sends, so a session recorded meanwhile is never overlooked.
    while may_call(agent, Errand.SEND):
        session_id = unsent(agent).exclude(pk__in=tried).values_list("pk", flat=True).first()
        if session_id is None:
            return
        tried.add(session_id)
        # The session's lease keeps readers from searching for it while the call is in flight.
        with lease(f"send:{agent}") as sending:
            if not sending:
                return
            with lease(f"session:{session_id}") as ours:
                if ours and (session := _commit_attempt(session_id)):
                    _send(session)


def confirm(session: AgentSession) -> None:
    """Follow up an unanswered create: look for it, and send it again if that is safe."""
    _search(session)
    if session.profile.can(Capability.DEDUPLICATES):
        with lease(f"send:{session.agent}") as sending:
            if sending:
                _resend(find_session(session.pk))


def _search(session: AgentSession) -> None:
    """Look for the session that an unanswered create may have made."""
    assert session.attempted_at
    age = timezone.now() - session.attempted_at
    with calling(session.profile) as agent:
        remote = agent.find(_task(session), sent_at=session.attempted_at)
    if remote:
        adopt(session.pk, remote)
        return
    failures.clear(session)
    session.update(read_due_at=failures.next_try(since=session.attempted_at))
    if age.total_seconds() < settings.UNCONFIRMED_SECONDS:
        return
    if session.phase != Phase.SENDING:
        # Still no sign of it: give its share of the daily cap back.
        session.update(counted_at=None)
    else:
        label = session.profile.label
        note = f"{label} never confirmed the task, and it is not among {label}'s sessions."
        set_phase(session, Phase.FAILED, note=f"{note} {session.note}".strip(), keep_watching=True)


def adopt(session_id: int, remote: RemoteSession) -> None:
    """Record the agent's id for our session, whatever has happened to it here meanwhile."""
    now = timezone.now()
    with change():
        session = find_session(session_id)
        if session.remote_id:
            return
        _retire_double(session, remote.id)
        just_created = session.phase == Phase.SENDING and remote.state == State.QUEUED
        session.update(
            remote_id=remote.id,
            remote_state=remote.raw_state if just_created else "",
            url=web_link(remote.url),
            counted_at=session.attempted_at,
            seen_at=now,
            read_due_at=None if just_created else now,
        )
        AgentAccount.objects.filter(pk=session.agent).update(
            dispatched_count=F("dispatched_count") + 1
        )
        if session.phase == Phase.SENDING:
            set_phase(session, Phase.QUEUED)
    logging.getLogger(session.agent).info(
        "%s session created: session=%s item=%s remote_id=%s",
        *(session.agent, session.pk, session.item_id, remote.id),
    )
    if session.phase == Phase.STOPPED:
        halt(session)


def _retire_double(session: AgentSession, remote_id: str) -> None:
    """Before its marker showed, our task may have been taken for one started elsewhere."""
    foreign = session.account.sessions.filter(origin=Origin.ELSEWHERE)
    if double := foreign.filter(remote_id=remote_id).first():
        note = f"It turned out to be session {session.pk}, which was dispatched from here."
        set_phase(double, Phase.STOPPED, note=note)
        double.update(
            remote_id="", history=True, counted_at=None, read_due_at=None, activities_due=False
        )


def _commit_attempt(session_id: int) -> AgentSession | None:
    with change():
        session = find_session(session_id)
        if session.phase != Phase.SENDING or session.attempted_at:
            return None
        if objection := _objection(session):
            _reject(session, f"Not sent: {objection}")
            return None
        now = timezone.now()
        session.update(attempted_at=now, counted_at=now, read_due_at=now)
        return session


def _objection(session: AgentSession) -> str:
    label = session.profile.label
    if not EgressConsent.objects.filter(
        repository=session.repository, agent=session.agent
    ).exists():
        return f"consent for {session.repository} to go to {label} was revoked."
    if not session.account.enabled:
        return f"{label} was switched off."
    return ""


def _send(session: AgentSession) -> None:
    try:
        with calling(session.profile) as agent:
            remote = agent.create(_task(session))
    except AgentError as error:
        match error.delivery:
            case Delivery.NEVER_ARRIVED:
                _take_back(session, error)
            case Delivery.REFUSED:
                _reject(session, explain(session.profile, error))
            case Delivery.UNKNOWN:
                _resolve_doubt(session, error)
    else:
        adopt(session.pk, remote)


def _resend(session: AgentSession) -> None:
    if session.phase != Phase.SENDING or _objection(session):
        return
    try:
        with calling(session.profile) as agent:
            remote = agent.create(_task(session))
    except AgentError as error:
        if error.delivery == Delivery.REFUSED and not find_session(session.pk).needs_reconnect:
            # Still watched: the first request may yet land, and may even be why this was refused.
            note = explain(session.profile, error)
            set_phase(session, Phase.FAILED, note=note, keep_watching=True)
            _log_rejection(session, note)
    else:
        adopt(session.pk, remote)


def _take_back(session: AgentSession, error: AgentError) -> None:
    """Nothing arrived, so a later round may send it again."""
    with change():
        session = find_session(session.pk)
        session.update(attempted_at=None, read_due_at=None)
        if session.phase == Phase.SENDING:
            failures.note(session, error)
        if not session.is_open:
            session.update(counted_at=None, watch_until=None, read_due_at=None)


def _reject(session: AgentSession, note: str) -> None:
    """The task provably did not start, so it uses no quota and there is nothing to watch for."""
    with change():
        session.update(counted_at=None, read_due_at=None, watch_until=None)
        if set_phase(session, Phase.FAILED, note=note):
            hand_back(session)
    _log_rejection(session, note)


def _resolve_doubt(session: AgentSession, error: AgentError) -> None:
    note = explain(session.profile, error)
    try:
        _search(session)
    except AgentError as search_error:
        failures.note(session, search_error)
    else:
        session = find_session(session.pk)
        if isinstance(error, AtCapacity) and session.phase == Phase.SENDING:
            set_phase(session, Phase.FAILED, note=note, keep_watching=True)
            _log_rejection(session, note)
    with change():
        AgentSession.objects.filter(pk=session.pk, phase=Phase.SENDING).update(
            note=f"The request got no clear answer: {note}"
        )


def _log_rejection(session: AgentSession, note: str) -> None:
    logging.getLogger(session.agent).info(
        "%s dispatch rejected: item=%s %s", session.agent, session.item_id, note
    )


def _task(session: AgentSession) -> Task:
    return Task(
        marker=str(session.marker),
        repo=str(session.repository),
        branch=session.branch,
        title=session.title,
        prompt=session.prompt,
        require_plan_approval=session.require_plan_approval,
        open_pull_request=session.open_pull_request,
        head_branch=session.head_branch,
    )
