"""Copying a session's log and its latest patch."""

import hashlib
from dataclasses import asdict

from django.utils import timezone

from backlog.agents.errors import AgentError
from backlog.agents.protocol import Capability
from backlog.agents.types import ActivityPage, RemoteActivity, RemotePatch
from backlog.connections.agents import calling, spend_requests
from backlog.core.changes import change
from backlog.models import Activity, AgentSession, Patch, Screenshot

# Bounds one visit, should an agent page for ever; the cursor carries on next time.
MOST_PAGES = 200


def fetch_activities(session: AgentSession) -> None:
    """A failure is noted, so that a log that we could not read is not taken for an empty one."""
    session.poll.update(activities_read_at=timezone.now())
    try:
        _fetch_pages(session)
    except Exception as error:
        is_agents = isinstance(error, AgentError)
        _note_problem(session, str(error) if is_agents else "Its answer could not be stored.")
        raise
    _note_problem(session, "")
    session.poll.update(activities_due=False)


def _note_problem(session: AgentSession, problem: str) -> None:
    if problem != session.poll.log_problem:
        with change():
            session.poll.update(log_problem=problem)


def _fetch_pages(session: AgentSession) -> None:
    profile = session.profile
    for _ in range(MOST_PAGES if profile.can(Capability.ACTIVITIES) else 0):
        spend_requests(profile, profile.activity_surcharge)
        with calling(profile) as agent:
            page = agent.list_activities(session.remote_id, cursor=session.poll.activity_cursor)
        _store_page(session, page)
        if not page.has_more:
            break


def store_patch(session: AgentSession, patch: RemotePatch) -> None:
    digest = hashlib.sha256(patch.diff.encode()).hexdigest()
    if not Patch.objects.filter(session=session, digest=digest).exists():
        with change():
            Patch(session=session, digest=digest, **asdict(patch)).save()


def _store_page(session: AgentSession, page: ActivityPage) -> None:
    if _unstored(session, page):
        with change():
            # Again, since a lease can lapse under a slow worker, and let a second one in.
            if fresh := _unstored(session, page):
                _store(session, fresh)
    if page.cursor != session.poll.activity_cursor:
        session.poll.update(activity_cursor=page.cursor)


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
