"""Starting each task exactly once: commit the attempt, call, then record what came of it."""

from django.utils import timezone

from backlog.agents.errors import AgentError, Delivery
from backlog.agents.protocol import Capability
from backlog.engine import failures, refusals, requeueing
from backlog.engine.adopting import adopt, search, task_of
from backlog.engine.budget import Errand, may_call
from backlog.engine.leases import lease
from backlog.models import AgentSession, EgressConsent
from backlog.models.sessions import SessionQuerySet
from backlog.operations.changes import change
from backlog.operations.connections import calling
from backlog.operations.enlisting import promote
from backlog.operations.lookups import find_session
from backlog.operations.withdrawing import withdraw
from backlog.queries.queue import Queue, load_queue
from backlog.states import Phase


def unsent(agent: str) -> SessionQuerySet:
    return AgentSession.objects.filter(account=agent, phase=Phase.SENDING, attempted_at=None)


def is_due(agent: str, queue: Queue) -> bool:
    return (
        unsent(agent).exists()
        or queue.next_for(agent) is not None
        or requeueing.in_doubt(agent).exists()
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
                if ours and (session := _commit_attempt(due.pk)):
                    _send(session)


def confirm(session: AgentSession) -> None:
    """Follow up an unanswered create: look for it, and send it again if that is safe."""
    search(session)
    if session.profile.can(Capability.DEDUPLICATES):
        with lease(f"send:{session.agent}") as sending:
            if sending:
                _resend(find_session(session.pk))


def _look_again(agent: str) -> None:
    """Only a search that comes up empty lets a refused task be sent again."""
    for session_id in requeueing.in_doubt(agent).values_list("pk", flat=True):
        with lease(f"session:{session_id}") as ours:
            session = requeueing.in_doubt(agent).filter(pk=session_id).first()
            if ours and session and may_call(agent, Errand.SEND):
                try:
                    search(session)
                except AgentError:
                    session.update(read_due_at=failures.next_try(since=session.phase_since))


def _commit_attempt(session_id: int) -> AgentSession | None:
    """A queued session takes its slot in this same change, so no check can go stale between."""
    with change():
        session = find_session(session_id)
        if session.phase == Phase.WAITING:
            if load_queue().next_for(session.agent) != session:
                return None
            if objection := _objection(session):
                withdraw(session.unmoved(), objection)
                return None
            promote(session)
        elif session.phase != Phase.SENDING or session.attempted_at:
            return None
        elif objection := _objection(session):
            refusals.reject(session, f"Not sent: {objection}")
            return None
        now = timezone.now()
        session.update(attempted_at=now, counted_at=now, read_due_at=now)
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
    if session.item and not session.pull_request_url:
        if session.item.repository_id != session.repository_id:
            return "its repository was changed."
        if session.item.blocked_by.unfinished().exists():
            return "it is now blocked by another item."
    return ""


def _send(session: AgentSession) -> None:
    try:
        with calling(session.profile) as agent:
            remote = agent.create(task_of(session))
    except AgentError as error:
        refusals.settle(session, error)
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
            refusals.settle_unsure(session, error)
    else:
        adopt(session.pk, remote)
