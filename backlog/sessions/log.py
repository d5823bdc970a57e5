"""Copying a session's log and its latest patch."""

import hashlib
from dataclasses import asdict
from datetime import timedelta

from django.utils import timezone

from backlog import states
from backlog.agents.errors import AgentError, InvalidResponse
from backlog.agents.protocol import Capability
from backlog.agents.types import ActivityPage, RemoteActivity, RemotePatch
from backlog.connections.agents import calling, spend_requests
from backlog.core.changes import change, change_within
from backlog.models import Activity, AgentSession, Patch, Screenshot

# Bounds one visit, so that a long log leaves requests for other work. The next one carries on.
MOST_PAGES = 200
# A log that has more still is taken to go on for ever.
MOST_ENTRIES = 100_000
LULL = timedelta(minutes=10)


def fetch_activities(session: AgentSession) -> bool:
    """Say whether the end was reached. If not, the rest stays due.

    A failure is noted, so that a log that we could not read is not taken for an empty one.
    """
    session.poll.update(activities_read_at=timezone.now())
    try:
        is_whole = _fetch_pages(session)
    except Exception as error:
        is_agents = isinstance(error, AgentError)
        _note_problem(session, str(error) if is_agents else "Its answer could not be stored.")
        raise
    _note_problem(session, "")
    session.poll.update(activities_due=not is_whole)
    return is_whole


def _note_problem(session: AgentSession, problem: str) -> None:
    if problem != session.poll.log_problem:
        with change():
            session.poll.update(log_problem=problem)


def _fetch_pages(session: AgentSession) -> bool:
    profile, grew = session.profile, False
    if not profile.can(Capability.ACTIVITIES):
        return True
    for _ in range(MOST_PAGES):
        spend_requests(profile, profile.activity_surcharge)
        with calling(profile) as agent:
            page = agent.list_activities(session.remote_id, cursor=session.poll.activity_cursor)
        grew |= _store_page(session, page)
        if not page.has_more:
            return True
    copied = session.activities.count()
    if not grew or copied >= MOST_ENTRIES:
        raise InvalidResponse(f"{profile.label} still has more pages after {copied:,} entries.")
    return False


def store_patch(session: AgentSession, patch: RemotePatch) -> None:
    digest = hashlib.sha256(patch.diff.encode()).hexdigest()
    if not Patch.objects.filter(session=session, digest=digest).exists():
        with change_within(session) if session.is_open else change():
            Patch(session=session, digest=digest, **asdict(patch)).save()


def _store_page(session: AgentSession, page: ActivityPage) -> bool:
    """Say whether it held anything new."""
    if is_news := bool(_unstored(session, page)):
        # A card says when its session has gone quiet, and the inbox shows what a waiting one said.
        is_lively = session.phase in states.WORKING and timezone.now() - session.quiet_since < LULL
        with change_within(session) if is_lively else change():
            # Again, since a lease can lapse under a slow worker, and let a second one in.
            if fresh := _unstored(session, page):
                _store(session, fresh)
    if page.cursor != session.poll.activity_cursor:
        session.poll.update(activity_cursor=page.cursor)
    return is_news


def _unstored(session: AgentSession, page: ActivityPage) -> list[RemoteActivity]:
    fresh = {activity.id: activity for activity in page.activities}
    for known in session.activities.filter(remote_id__in=list(fresh)).values_list("remote_id"):
        del fresh[known[0]]
    return list(fresh.values())


def _store(session: AgentSession, remotes: list[RemoteActivity]) -> None:
    rows = Activity.objects.bulk_create(
        Activity(
            session=session,
            remote_id=remote.id,
            kind=remote.kind,
            created_at=remote.created_at,
            title=remote.title,
            text=remote.text,
            steps=[asdict(step) for step in remote.steps],
            choices=list(remote.choices),
            commands=[asdict(command) for command in remote.commands],
            changed_code=remote.patch is not None,
        )
        for remote in remotes
    )
    Screenshot.objects.bulk_create(
        Screenshot(activity=row, mime_type=media.mime_type, content=media.content)
        for row, remote in zip(rows, remotes, strict=True)
        for media in remote.media
        if media.mime_type in Screenshot.TYPES
    )
    if patches := [remote.patch for remote in remotes if remote.patch]:
        store_patch(session, patches[-1])
    session.update(last_activity_at=max(remote.created_at for remote in remotes))
