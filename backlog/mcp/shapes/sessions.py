"""What tools return about sessions and their activities."""

from datetime import datetime
from typing import Any, Self

from django.conf import settings
from pydantic import BaseModel, Field

from backlog.forge.types import Checks, PullState, Review
from backlog.mcp import excerpts
from backlog.mcp.excerpts import cut, spelled_out
from backlog.mcp.shapes.base import Untrusted
from backlog.models import Activity, AgentSession, PullRequest
from backlog.queries.listings import awaited_activity, patch_opening
from backlog.queries.queue import Queue, Reason, load_queue
from backlog.states import Phase

LATEST_ACTIVITIES = 10


class Entry(BaseModel):
    id: str
    kind: str
    created_at: datetime
    text: str

    @classmethod
    def of(cls, activity: Activity, limit: int) -> Self:
        return cls(
            id=activity.remote_id,
            kind=activity.kind,
            created_at=activity.created_at,
            text=cut(spelled_out(activity), limit, "get_activity"),
        )


class Pull(BaseModel):
    url: str
    base: str = Field(description="The branch that it goes into.")
    number: int
    state: str = Field(description=f"One of: {', '.join(PullState)}. Blank until it is read.")
    draft: bool
    checks: str = Field(description=f"One of: {', '.join(Checks)}.")
    review: str = Field(description=f"One of: {', '.join(Review)}.")
    conflicts: bool
    is_red: bool = Field(description="A check fails, it conflicts, or changes are awaited.")
    is_green: bool = Field(description="Nothing stands in the way of a person's merge.")
    changed_files: int
    additions: int
    deletions: int
    problem: str = Field(description="Set while the forge cannot be read: the rest may be stale.")

    @classmethod
    def of(cls, pull: PullRequest) -> Self:
        alike = {name: getattr(pull, name) for name in cls.model_fields if name != "base"}
        return cls(base=pull.base_branch, **alike)


class Waiting(BaseModel):
    place: int = Field(description="Its place in the queue, from 1.")
    reason: str = Field(description=f"One of: {', '.join(Reason)}.")
    text: str
    starts_at: datetime | None = Field(description="The earliest that it can start, if known.")
    blockers: list[int] = Field(description="The items that have to be done first.")

    @classmethod
    def of(cls, session: AgentSession, queue: Queue) -> Self | None:
        wait = queue.by_item.get(session.item_id) if session.phase == Phase.WAITING else None
        return cls.model_validate(wait, from_attributes=True) if wait else None


class Session(BaseModel):
    id: int
    item_id: int | None = Field(description="Null for a session that was started elsewhere.")
    agent: str
    origin: str
    title: str
    repo: str | None
    branch: str
    phase: str = Field(description=f"One of: {', '.join(Phase.values)}.")
    phase_since: datetime
    badge: str
    note: str = Field(description="Why it is in this phase, such as the reason that it failed.")
    problem: str = Field(description="Set while the agent cannot be read: the phase may be stale.")
    waiting: Waiting | None = Field(description="Why it has not started, while it is in the queue.")
    remote_id: str | None
    remote_state: str | None
    url: str | None = Field(description="Its page at the agent.")
    board_url: str
    pull_request_url: str | None
    pull_request: Pull | None
    pull_requests: list[Pull] = Field(description="All of them, if it has opened several.")
    head_branch: str | None = Field(description="The branch that it has pushed its work to.")
    compare_url: str | None = Field(description="Where to open a pull request that it lacks.")
    model: str | None
    tokens: int | None = Field(description="Null where the agent does not say.")
    cost_usd: float | None = Field(description="Null where the agent does not say.")
    archived: bool
    deleted: bool

    @classmethod
    def of(cls, session: AgentSession, *, queue: Queue | None = None, **more: Any) -> Self:
        """A list passes one `queue` for all of its rows."""
        return cls(
            id=session.pk,
            item_id=session.item_id,
            agent=session.agent,
            origin=session.origin,
            title=cut(session.title, excerpts.ECHO, "board_url"),
            repo=session.repository.name if session.repository else None,
            branch=session.branch,
            phase=session.phase,
            phase_since=session.phase_since,
            badge=session.badge,
            note=cut(session.note, excerpts.ENTRY, "board_url"),
            problem=session.poll.problem,
            waiting=Waiting.of(session, queue or load_queue()),
            remote_id=session.remote_id or None,
            remote_state=session.remote_state or None,
            url=session.url or None,
            board_url=f"{settings.PUBLIC_URL}/sessions/{session.pk}/",
            pull_request_url=session.pull_request_url or None,
            pull_request=Pull.of(session.pull_request) if session.pull_request else None,
            pull_requests=[Pull.of(pull) for pull in session.pull_requests],
            head_branch=session.head_branch or None,
            compare_url=session.compare_url or None,
            model=session.model or None,
            tokens=session.tokens,
            cost_usd=session.cost_usd,
            archived=session.archived,
            deleted=session.deleted,
            **more,
        )


class Steered(Session):
    warnings: list[str] = Field(description="Tell your user of these.")


class AskingSession(Session):
    plan: str | None = Field(description="The plan that awaits approve_plan.")
    plan_id: str | None = Field(description="Pass it to approve_plan.")
    question: str | None = Field(description="The question that awaits send_message.")
    activity_id: str | None = Field(description="The plan's or question's id, for get_activity.")

    @classmethod
    def of(cls, session: AgentSession, *, limit: int = excerpts.PART, **more: Any) -> Self:
        awaited = awaited_activity(session)
        text = Entry.of(awaited, limit).text if awaited else None
        return super().of(
            session,
            plan=text if session.phase == Phase.NEEDS_APPROVAL else None,
            plan_id=awaited.remote_id
            if awaited and session.phase == Phase.NEEDS_APPROVAL
            else None,
            question=text if session.phase == Phase.NEEDS_REPLY else None,
            activity_id=awaited.remote_id if awaited else None,
            **more,
        )


class Output(BaseModel):
    pull_request_title: str
    pull_request_description: str
    failing_checks: str
    review_comments: str = Field(description="All that are unresolved, from anyone.")
    patch_preview: str


class SessionDetail(AskingSession, Untrusted):
    warnings: list[str] = Field([], description="After a dispatch: tell your user of these.")
    prompt: str
    output: Output
    activity_count: int
    activities: list[Entry] = Field(description="The latest, oldest first. See list_activities.")

    @classmethod
    def of(cls, session: AgentSession, **more: Any) -> Self:
        latest = list(session.activities.reverse()[:LATEST_ACTIVITIES])[::-1]
        pull = session.pull_request or PullRequest()
        patch = patch_opening(session, excerpts.PATCH_PREVIEW + 1)
        return super().of(
            session,
            prompt=cut(session.prompt, excerpts.ECHO, "board_url"),
            output=Output(
                pull_request_title=cut(
                    session.pull_request_title, excerpts.ECHO, "pull_request_url"
                ),
                pull_request_description=cut(
                    session.pull_request_description, excerpts.PART, "pull_request_url"
                ),
                failing_checks=cut(
                    ", ".join(pull.failing_checks), excerpts.ECHO, "pull_request_url"
                ),
                review_comments=cut(
                    "\n\n".join(pull.review_comments), excerpts.PART, "pull_request_url"
                ),
                patch_preview=cut(patch, excerpts.PATCH_PREVIEW, "get_patch"),
            ),
            activity_count=session.activities.count(),
            activities=[Entry.of(each, excerpts.DIGEST) for each in latest],
            **more,
        )
