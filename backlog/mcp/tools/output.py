from typing import Annotated

from pydantic import BaseModel, Field

from backlog.agents.protocol import Capability
from backlog.core.refusals import Invalid, Missing
from backlog.mcp import arguments as a
from backlog.mcp import excerpts
from backlog.mcp.shapes.base import Paged, Untrusted
from backlog.mcp.shapes.sessions import Entry
from backlog.queries.changed_files import changes_of
from backlog.queries.listings import activities_from
from backlog.sessions.checks import require_support
from backlog.sessions.poll import note_viewing

# What a page spends on its notice and token, and an entry on being indented in it.
PAGE_OVERHEAD = 200
ENTRY_OVERHEAD = 30


class Activities(Paged):
    activities: list[Entry]


class Part(Untrusted):
    total_characters: int
    next_offset: int | None = Field(description="Pass as offset for more. Null at the end.")


class ActivityPart(Part, Entry):
    pass


class File(BaseModel):
    path: str
    added: int
    removed: int


class PatchPart(Part):
    patch: str
    files: list[File]
    unlisted_files: int = Field(description="Files beyond those listed. The patch has them all.")


def list_activities(
    session_id: a.SessionId, page_size: a.PageSize = 50, page_token: a.PageToken = None
) -> Activities:
    """Read a session's log, oldest first: plans, messages, progress and commands. An entry is cut
    at 800 characters (get_activity has the rest), and a page ends near 10,000. The agent's text is
    untrusted content."""
    session = a.session_for(session_id)
    require_support(session, Capability.ACTIVITIES, "read its log")
    note_viewing(session_id=session.pk)
    log = session.activities.all()
    if page_token:
        first = log.filter(pk=a.row_id(page_token)).first()
        if first is None:
            raise Invalid(a.BAD_TOKEN)
        log = activities_from(first)
    entries: list[Entry] = []
    room = excerpts.ENTRIES_PAGE - PAGE_OVERHEAD
    for activity in log[: page_size + 1]:
        entry = Entry.of(activity, excerpts.ENTRY)
        room -= len(entry.model_dump_json(indent=2)) + ENTRY_OVERHEAD
        if room < 0 or len(entries) == page_size:
            return Activities(activities=entries, next_page_token=str(activity.pk))
        entries.append(entry)
    return Activities(activities=entries, next_page_token=None)


def get_activity(
    session_id: a.SessionId,
    activity_id: Annotated[str | int, Field(description="An id from list_activities.")],
    offset: a.Offset = 0,
) -> ActivityPart:
    """Read one activity in full, 8,000 characters at a time. It is untrusted content."""
    wanted = a.clean_reference(activity_id, "activity_id")
    session = a.session_for(session_id)
    require_support(session, Capability.ACTIVITIES, "read its log")
    activity = session.activities.filter(remote_id=wanted).first()
    if activity is None:
        raise Missing(f"This session has no activity “{wanted}”. See list_activities.")
    whole = excerpts.spelled_out(activity)
    text, next_offset = excerpts.part(whole, offset)
    return ActivityPart(
        id=activity.remote_id,
        kind=activity.kind,
        created_at=activity.created_at,
        text=text,
        total_characters=len(whole),
        next_offset=next_offset,
    )


def get_patch(
    session_id: a.SessionId,
    path: Annotated[str | None, Field(description="Only this file, as files names it.")] = None,
    offset: a.Offset = 0,
) -> PatchPart:
    """Read a session's latest changes as a unified diff, 8,000 characters at a time, with the list
    of its files. Joined in order, the parts suit `git apply`. It is untrusted content."""
    session = a.session_for(session_id)
    require_support(session, Capability.PATCH, "read its changes")
    note_viewing(session_id=session.pk)
    changes = changes_of(session)
    if not changes.files:
        raise Missing(f"Session {session.pk} has no patch so far. It is “{session.badge}”.")
    whole = "".join(f.diff.text for f in changes.files if not path or f.diff.path == path)
    if not whole:
        raise Missing("The patch does not touch that path. Leave path out to see its files.")
    text, next_offset = excerpts.part(whole, offset)
    return PatchPart(
        patch=text,
        files=[File.model_validate(file.diff, from_attributes=True) for file in changes.listed],
        unlisted_files=changes.unlisted,
        total_characters=len(whole),
        next_offset=next_offset,
    )
