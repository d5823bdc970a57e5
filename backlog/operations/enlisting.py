"""A session's first steps: into the queue, or into a slot. All of these run inside `change()`."""

from django.utils import timezone

from backlog import prompts
from backlog.models import AgentAccount, AgentSession, BacklogItem, EventKind
from backlog.operations.actors import Actor
from backlog.operations.caps import require_capacity
from backlog.operations.changes import record
from backlog.operations.transitions import follow_session, set_phase
from backlog.states import Phase


def default_prompt(item: BacklogItem) -> str:
    return prompts.compose(
        title=item.title,
        description=item.description,
        criteria=item.acceptance_criteria,
        issue_url=item.issue_url,
    )


def enlist(session: AgentSession, actor: Actor, *, text: str = "") -> None:
    """Save a new session, taking a slot and its item together."""
    require_capacity(AgentAccount.load(session.agent))
    session.phase, session.counted_at = Phase.SENDING, timezone.now()
    _save(session, actor, EventKind.DISPATCHED, text or f"Dispatched to {_destination(session)}")
    follow_session(session)


def enqueue(session: AgentSession, actor: Actor) -> None:
    """Save a new session that holds its item in Ready, but no slot yet."""
    session.phase, session.queued_at = Phase.WAITING, timezone.now()
    _save(session, actor, EventKind.PHASE, f"Queued for {_destination(session)}")


def promote(session: AgentSession) -> None:
    """Give a waiting session the slot that the queue has found for it."""
    rewrite_prompt(session)
    set_phase(session, Phase.SENDING, silently=True)
    text = f"Dispatched to {_destination(session)}, as queued by {session.sent_by}"
    record(EventKind.DISPATCHED, text, session=session, phase=session.phase)


def rewrite_prompt(session: AgentSession) -> None:
    """Bring a waiting session up to date with its item and its repository's instructions."""
    assert session.item
    prompt = _whole_prompt(session)
    if prompt != session.prompt:
        sent = session.events.filter(kind=EventKind.DISPATCHED, superseded_prompt="")
        sent.update(superseded_prompt=session.prompt)
    session.update(title=session.item.title, prompt=prompt)


def _save(session: AgentSession, actor: Actor, kind: EventKind, text: str) -> None:
    session.prompt = _whole_prompt(session)
    session.sender, session.sent_by = actor.user, actor.name
    session.save()
    BacklogItem.objects.filter(pk=session.item_id or 0).update(
        latest_session=session, moved_by_person=False
    )
    record(kind, text, actor=actor, session=session, phase=session.phase)


def _whole_prompt(session: AgentSession) -> str:
    prompt = session.custom_prompt or (default_prompt(session.item) if session.item else "")
    instructions = session.repository.instructions if session.repository else ""
    return prompts.marked(prompts.instructed(prompt, instructions), session.marker)


def _destination(session: AgentSession) -> str:
    branch = f"branch {session.branch}" if session.branch else "its default branch"
    return f"{session.profile.label} on {session.repository}, {branch}"
