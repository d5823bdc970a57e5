"""Starting each task exactly once: commit the attempt, call, then record what came of it."""

import logging
from contextlib import suppress

from django.utils import timezone

from backlog.agents.errors import AgentError, AtCapacity, Delivery, RateLimited
from backlog.agents.protocol import Capability
from backlog.connections.agents import calling, explain
from backlog.connections.budget import Errand, may_call
from backlog.connections.sources import load_source
from backlog.core.changes import change
from backlog.core.line import line_up
from backlog.core.lookups import find_item, find_session
from backlog.core.refusals import Refusal
from backlog.core.workers import lease
from backlog.forge.types import PullState
from backlog.models import AgentSession, EgressConsent
from backlog.models.sessions import SessionQuerySet
from backlog.queries.queue import Queue, load_queue
from backlog.sessions import failures, linked_issue, requeue
from backlog.sessions.checks import plan_objection
from backlog.sessions.confirm import adopt, may_search_at_once, search, task_of
from backlog.sessions.dispatch import context_of, rewrite_prompt
from backlog.sessions.lifecycle import On, move
from backlog.sessions.queue import withdraw
from backlog.states import Phase


def unsent(agent: str) -> SessionQuerySet:
    return AgentSession.objects.unsent().filter(account=agent)


def has_work_to_send(agent: str, queue: Queue) -> bool:
    return (
        unsent(agent).exists()
        or queue.next_for(agent) is not None
        or requeue.in_doubt(agent).exists()
    )


def send_all(agent: str) -> None:
    """Send what is recorded, then what is queued, singly: Jules fails most creates that overlap."""
    _look_again(agent)
    tried: set[int] = set()
    # The lease is given up between sends, so a session recorded meanwhile is never overlooked.
    while may_call(agent, Errand.SEND):
        due = unsent(agent).exclude(pk__in=tried).first() or load_queue().next_for(agent)
        if due is None or due.pk in tried:
            return
        tried.add(due.pk)
        # The session's lease keeps readers from searching for it while the call is in flight.
        with lease(f"send:{agent}") as sending:
            if not sending:
                return
            with lease(f"session:{due.pk}") as ours:
                if not ours:
                    continue
                _follow_default_branch(due)
                if not _look_at_issue(due):
                    return
                if session := _commit_attempt(due.pk):
                    _send(session)


def confirm(session: AgentSession) -> None:
    """Follow up an unanswered create: look for it, and send it again if that is safe."""
    if search(session) and session.profile.can(Capability.DEDUPLICATES):
        with lease(f"send:{session.agent}") as sending:
            if sending:
                _resend(find_session(session.pk))


def _look_again(agent: str) -> None:
    """Only a search that comes up empty lets a refused task be sent again."""
    for session_id in requeue.in_doubt(agent).values_list("pk", flat=True):
        with lease(f"session:{session_id}") as ours:
            session = requeue.in_doubt(agent).filter(pk=session_id).first()
            if ours and session and may_call(agent, Errand.SEND):
                try:
                    search(session)
                except AgentError:
                    session.poll.update(read_due_at=failures.next_try(since=session.phase_since))


def _follow_default_branch(session: AgentSession) -> None:
    """It may have been renamed while the session waited."""
    if not (session.is_waiting and session.uses_default_branch and session.repository):
        return
    with suppress(Refusal):  # The create will meet the same trouble, and explain it.
        source = load_source(session.repository, session.profile)
        if source and source.default_branch not in ("", session.branch):
            session.unmoved().filter(uses_default_branch=True).update(branch=source.default_branch)


def _look_at_issue(session: AgentSession) -> bool:
    """Say False if it is to wait, since its issue may have been closed while it was queued."""
    try:
        if session.item_id and not session.is_follow_up:
            linked_issue.look(find_item(session.item_id))
    except Refusal as refusal:
        if session.is_waiting:
            with change():
                requeue.back_off(session.agent, str(refusal))
            return False
    return True


def _commit_attempt(session_id: int) -> AgentSession | None:
    """A queued session takes its slot in this same change, so no check can go stale between."""
    with change():
        session = find_session(session_id)
        line_up(session)  # Its entry is a copy, and nothing starts on a copy's word.
        if session.phase == Phase.WAITING:
            if load_queue().next_for(session.agent) != session:
                return None
            if objection := _objection(session):
                withdraw(session.unmoved(), objection)
                return None
            rewrite_prompt(session, starting=True)
            move(session, On.TURN)
        elif session.phase != Phase.SENDING or session.attempted_at:
            return None
        elif objection := _objection(session):
            _reject(session, f"Not sent: {objection}")
            return None
        elif context_of(session).withheld:  # That consent may have stood at the dispatch.
            rewrite_prompt(session, starting=True)
        now = timezone.now()
        session.update(attempted_at=now, counted_at=now)
        session.poll.update(read_due_at=now)
        return session


def _objection(session: AgentSession) -> str:
    label, sender = session.profile.label, session.sender
    if not EgressConsent.objects.filter(
        repository=session.repository, agent=session.agent
    ).exists():
        return f"consent for {session.repository} to go to {label} was revoked."
    if not session.account.enabled:
        return f"{label} was switched off."
    if sender and not (sender.is_active and sender.can_edit):
        return f"{sender} may no longer dispatch."
    # A follow-up carries on with its pull request, whatever has become of the item.
    if session.is_follow_up:
        pull = session.pull_request
        return "its pull request was closed." if pull and pull.state == PullState.CLOSED else ""
    if session.item:
        if session.item.repository_id != session.repository_id:
            return "its repository was changed."
        if hasattr(session.item, "issue") and session.item.issue.is_closed:
            return "its issue was closed."
        if why := plan_objection(session.item):
            return why
        if any(each and each.unread for each in (session.item, session.item.parent)):
            return "someone without write access has changed its text, which a member must read."
        if session.item.blocked_by.unfinished().exists():
            return "it is now blocked by another item."
    return ""


def _send(session: AgentSession) -> None:
    try:
        with calling(session.profile) as agent:
            remote = agent.create(task_of(session))
    except AgentError as error:
        _not_accepted(session, error)
    else:
        adopt(session.pk, remote)


def _resend(session: AgentSession) -> None:
    if session.phase != Phase.SENDING or _objection(session):
        return
    try:
        with calling(session.profile) as agent:
            remote = agent.create(task_of(session))
    except AgentError as error:
        if error.delivery == Delivery.REFUSED and not find_session(session.pk).needs_reconnect:
            # The first request may yet land, and may even be why this was refused.
            _refused_in_doubt(session, error)
    else:
        adopt(session.pk, remote)


def _not_accepted(session: AgentSession, error: AgentError) -> None:
    if error.delivery == Delivery.UNKNOWN:
        _resolve_doubt(session, error)
        return
    with change():
        session, note = find_session(session.pk), explain(session.profile, error)
        if _keeps_waiting(session, error):
            _requeue(session, error, maybe_started=False)
        elif error.delivery == Delivery.NEVER_ARRIVED:
            _take_back(session, error)
        else:
            _reject(session, _last_word(session, error))
            if session.queued_at:
                requeue.back_off(session.agent, note, after=requeue.FAILURES_BEFORE_REST)


def _refused_in_doubt(session: AgentSession, error: AgentError) -> None:
    """It was refused, though the request may yet land, so its marker is still watched for."""
    with change():
        if _keeps_waiting(session, error):
            _requeue(session, error, maybe_started=True)
        elif move(session, On.LOST, note=_last_word(session, error)):
            session.update(refused_at=session.refused_at or timezone.now())
            _log_rejection(session, session.note)
            if session.queued_at:
                requeue.back_off(session.agent, explain(session.profile, error))


def _reject(session: AgentSession, note: str) -> None:
    """The task provably did not start."""
    move(session, On.REFUSED, note=note)
    _log_rejection(session, note)


def _keeps_waiting(session: AgentSession, error: AgentError) -> bool:
    """Whether it came from the queue, and the trouble is the agent's and not this task's."""
    if not session.queued_at or session.phase != Phase.SENDING:
        return False
    if isinstance(error, AtCapacity):
        return not requeue.has_waited_too_long(session)
    return error.delivery == Delivery.NEVER_ARRIVED or session.needs_reconnect


def _requeue(session: AgentSession, error: AgentError, *, maybe_started: bool) -> None:
    note = explain(session.profile, error)
    requeue.put_back(session, note, maybe_started=maybe_started)
    if isinstance(error, AtCapacity):
        session.update(refused_at=session.refused_at or timezone.now())
    # A rate limit and a rejected key each hold the queue already, for just as long as they last.
    if not (isinstance(error, RateLimited) or session.needs_reconnect):
        requeue.back_off(session.agent, note)


def _last_word(session: AgentSession, error: AgentError) -> str:
    note = explain(session.profile, error)
    if session.queued_at and isinstance(error, AtCapacity):
        return f"The queue gave up after a day of refusals. {note}"
    return note


def _take_back(session: AgentSession, error: AgentError) -> None:
    """Nothing arrived, so a later round may send it again."""
    session.update(attempted_at=None)
    session.poll.update(read_due_at=None)
    if session.is_open:
        failures.note(session, error)
    else:
        move(session, On.REFUSED)


def _resolve_doubt(session: AgentSession, error: AgentError) -> None:
    note, searched = explain(session.profile, error), False
    try:
        if isinstance(error, AtCapacity) or may_search_at_once(session):
            searched = search(session)
    except AgentError as search_error:
        failures.note(session, search_error)
    with change():
        session = find_session(session.pk)
        if session.phase != Phase.SENDING:
            return
        if isinstance(error, AtCapacity) and (searched or _keeps_waiting(session, error)):
            _refused_in_doubt(session, error)
            return
        session.update(note=f"The request got no clear answer: {note}")
        if session.queued_at:
            requeue.back_off(session.agent, note)


def _log_rejection(session: AgentSession, note: str) -> None:
    logging.getLogger(session.agent).info(
        "%s dispatch rejected: item=%s %s", session.agent, session.item_id, note
    )
