"""Taking work out of the queue when what it was queued on no longer holds. Inside `change()`."""

from collections.abc import Collection

from backlog.models import AgentSession, BacklogItem, Source, User
from backlog.models.sessions import SessionQuerySet
from backlog.operations.actors import Actor
from backlog.operations.enlisting import rewrite_prompt
from backlog.operations.errors import Invalid
from backlog.operations.lookups import find_session
from backlog.operations.readiness import pushed_branch
from backlog.operations.stopping import call_off


def withdraw(sessions: SessionQuerySet, because: str, *, actor: Actor | None = None) -> int:
    """Tell how many were waiting."""
    waiting = list(sessions.waiting())
    for session in waiting:
        call_off(session, because=f"Taken out of the queue: {because}", actor=actor)
    return len(waiting)


def withdraw_queued_by(user: User, *, actor: Actor) -> int:
    sessions = AgentSession.objects.filter(sender=user)
    return withdraw(sessions, f"{user} may no longer dispatch.", actor=actor)


def follow_edit(item: BacklogItem, changed: Collection[str], *, actor: Actor) -> None:
    """A queued item goes out as it now stands, or not at all."""
    waiting = AgentSession.objects.waiting().filter(item=item)
    if (found := waiting.first()) is None:
        return
    if "repo" in changed:
        withdraw(waiting, "its repository was changed.", actor=actor)
        return
    session = find_session(found.pk)
    rewrite_prompt(session)
    if "branch" in changed:
        source = Source.objects.filter(repository=item.repository, agent=session.agent).first()
        try:
            session.update(branch=pushed_branch(item.branch, source, session.profile))
        except Invalid:
            withdraw(waiting, "its new branch is not one that we know of.", actor=actor)
