"""Sessions that were started elsewhere, and the copy of an account's history."""

from django.utils import timezone
from django.utils.text import Truncator

from backlog import limits, states
from backlog.models import AgentAccount, BacklogItem, EventKind, HistorySync, Origin
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.cleaning import clean_agent
from backlog.operations.connections import asking, verify_key
from backlog.operations.errors import Conflict
from backlog.operations.items import create_item
from backlog.operations.lookups import find_item, find_session
from backlog.states import Phase


def adopt_as_item(*, actor: Actor, session_id: int) -> BacklogItem:
    """Put a session on the board. From then on it is followed, even if it was only history."""
    actor.require_member()
    with change():
        session = find_session(session_id)
        if session.item_id:
            return find_item(session.item_id)
        if session.deleted and session.phase in states.OPEN:
            raise Conflict(f"This session no longer exists at {session.profile.label}.")
        item = create_item(
            actor=actor,
            status=states.STATUS_FOR[Phase(session.phase)],
            title=Truncator(session.title.strip() or str(session)).chars(limits.TITLE // 2),
            description=session.prompt[: limits.DESCRIPTION],
            repo=str(session.repository or ""),
        )
        session.update(item_id=item.pk, history=False, dismissed=False)
        if session.is_open:
            session.update(read_due_at=timezone.now(), activities_due=True)
        BacklogItem.objects.filter(pk=item.pk).update(latest_session=session, moved_by_person=False)
        text = f"Made from a {session.profile.label} session that was started elsewhere"
        record(EventKind.SESSION, text, actor=actor, session=session)
    return find_item(item.pk)


def set_discovery(*, actor: Actor, agent: str, enabled: bool) -> None:
    """Turning it off makes history of what was found, unless it has become an item."""
    actor.require_admin()
    profile = clean_agent(agent)
    with change():
        account = AgentAccount.load(profile.name)
        if account.discovers == enabled:
            return
        AgentAccount.objects.filter(pk=account.pk).update(
            discovers=enabled, scanned_at=None, swept_at=None
        )
        if not enabled:
            found = account.sessions.filter(origin=Origin.ELSEWHERE, item=None)
            # With no state on record, one that is still alive is news to a later scan.
            found.open().update(remote_state="")
            found.update(
                history=True,
                counted_at=None,
                read_due_at=None,
                watch_until=None,
                activities_due=False,
            )
        text = f"Turned discovery of {profile.label} sessions {'on' if enabled else 'off'}"
        record(EventKind.SETTINGS, text, actor=actor)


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
