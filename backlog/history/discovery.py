"""Finding the sessions that were started, or set going again, outside this board."""

import logging
from collections.abc import Iterator
from datetime import datetime

from django.utils import timezone
from django.utils.text import Truncator

from backlog import limits, states
from backlog.agents.errors import AgentError, RateLimited
from backlog.agents.protocol import CLOCK_SKEW
from backlog.agents.types import RemoteSession
from backlog.connections.agents import calling, report_problem
from backlog.connections.budget import Errand, may_call
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_agent
from backlog.core.lookups import find_item, find_session
from backlog.core.refusals import Conflict
from backlog.core.workers import lease
from backlog.history import records
from backlog.items.edit import create_item
from backlog.models import AgentAccount, AgentSession, BacklogItem, EventKind, Origin
from backlog.models.sessions import AT_REST, QUOTA_WINDOW
from backlog.notifications import outbox
from backlog.sessions.effects import is_from_elsewhere
from backlog.sessions.lifecycle import REPORT_OF, move
from backlog.sessions.observe import judge, news_in
from backlog.states import Phase


class Postponed(Exception):
    """The budget has run out. The next sweep covers the same ground."""


def scan(agent: str) -> None:
    with lease(f"discover:{agent}") as ours:
        account, began = AgentAccount.load(agent), timezone.now()
        if not (ours and account.enabled and account.discovers):
            return
        since = account.scanned_at - CLOCK_SKEW if account.scanned_at else None
        recent = min(began - QUOTA_WINDOW, since or began)
        try:
            dealt_with = [
                _consider(account, remote, recent=recent)
                for remote in _listed(account, since=since or recent)
            ]
        except (AgentError, Postponed) as error:
            logging.getLogger(agent).debug("%s discovery stopped early: %s", agent, error)
            return
        # What was passed over is looked for again, though it never holds up the first summary.
        if all(dealt_with) or not account.scanned_at:
            _finish(account, began)


def _listed(account: AgentAccount, *, since: datetime) -> Iterator[RemoteSession]:
    """Whole pages, down to the one that reaches back before `since`, less our own sessions."""
    token, used = "", set()
    while token not in used:
        used.add(token)
        _require_budget(account)
        with calling(account.profile) as agent:
            page = agent.list_sessions(token=token)
        if page.problems:
            report_problem(account.profile, page.problems[0])
        # Those that we started are the poller's to follow, and on a busy board they are most.
        listed = account.sessions.filter(remote_id__in=[each.id for each in page.sessions])
        ours = set(listed.filter(origin=Origin.HERE).values_list("remote_id", flat=True))
        yield from (each for each in page.sessions if each.id not in ours)
        token = page.next_token
        if not token or any(s.created_at and s.created_at < since for s in page.sessions):
            return


def _require_budget(account: AgentAccount) -> None:
    if not may_call(account.agent, Errand.READ_SESSION):
        raise Postponed


def _finish(account: AgentAccount, began: datetime) -> None:
    unchanged = AgentAccount.objects.filter(
        pk=account.pk, discovers=True, scanned_at=account.scanned_at
    )
    if account.scanned_at:
        unchanged.update(scanned_at=began)
        return
    with change():
        found = account.sessions.filter(origin=Origin.ELSEWHERE, history=False, archived=False)
        if unchanged.update(scanned_at=began) and found:
            outbox.announce_first_scan(account.profile, found)


def _consider(account: AgentAccount, listed: RemoteSession, *, recent: datetime) -> bool:
    """Say whether the session has been dealt with."""
    try:
        session = records.row_for(account.profile, listed)
        if session is None or not _needs_a_look(session, listed, recent=recent):
            return session is not None
        _require_budget(account)
        with lease(f"session:{session.pk}") as ours:
            if ours:
                _look_at(session, listed, quietly=not account.scanned_at)
            return ours
    except RateLimited:
        raise
    except AgentError as error:
        logging.getLogger(account.agent).debug("Session %s was not read: %s", listed.id, error)
        return False


def _needs_a_look(session: AgentSession, listed: RemoteSession, *, recent: datetime) -> bool:
    if session.origin == Origin.HERE or session.is_open:
        return False
    news, alive = news_in(session, listed), records.is_alive(listed)
    if session.history and session.item_id:
        return False  # It was imported with its item, and stays a record.
    if session.history:
        return session.created_at >= recent or (alive and "remote_state" in news)
    return _may_reopen(session) and (alive or "pull_request_url" in news)


def _look_at(session: AgentSession, listed: RemoteSession, *, quietly: bool) -> None:
    try:
        remote = records.copy(session)
    except AgentError as error:
        if isinstance(error, RateLimited) or not (session.history and records.is_alive(listed)):
            raise
        # It holds a slot whether or not its log can be read yet.
        remote = listed
        session.poll.update(activities_due=True)
    with change():
        if not AgentAccount.objects.filter(pk=session.agent, discovers=True).exists():
            return
        records.update_record(session, remote)
        if session.history:
            _follow(session, remote, quietly=quietly)
        elif _may_reopen(session):
            _reopen(session, remote)


def _follow(session: AgentSession, remote: RemoteSession, *, quietly: bool) -> None:
    session.update(history=False, counted_at=session.created_at, remote_state=remote.raw_state)
    record(EventKind.SESSION, f"Found at {session.profile.label}", session=session)
    if session.waits_on_person and not (quietly or session.archived):
        outbox.announce(session)


def _may_reopen(session: AgentSession) -> bool:
    """One that a person stopped, or whose work is merged, never reopens by itself."""
    is_final = session.phase in (Phase.STOPPED, Phase.MERGED)
    return not (session.is_open or is_final) and is_from_elsewhere(session)


def _reopen(session: AgentSession, remote: RemoteSession) -> None:
    session.update(**news_in(session, remote))
    if verdict := judge(session, remote):
        move(session, REPORT_OF[verdict.phase], note=verdict.note)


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
            session.poll.update(read_due_at=timezone.now(), activities_due=True)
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
            found.polls().update(read_due_at=None, activities_due=False)
            found.update(history=True, counted_at=None, **AT_REST)
        text = f"Turned discovery of {profile.label} sessions {'on' if enabled else 'off'}"
        record(EventKind.SETTINGS, text, actor=actor)
