"""Bringing a pull request, its sessions and their items into line with what GitHub has said."""

import logging
from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet, Value
from django.db.models.functions import Replace, Trim
from django.utils import timezone
from django.utils.text import Truncator

from backlog import limits, states
from backlog.agents.types import RemotePullRequest
from backlog.connections.jobs import MARK_READY
from backlog.core.changes import change, record
from backlog.core.lookups import find_session
from backlog.forge import types as github
from backlog.forge.types import Checks, PullState, Review
from backlog.models import AgentSession, EventKind, PullRequest, Repository
from backlog.sessions.lifecycle import On, leads_to, move
from backlog.states import Phase
from backlog.text.names import parse_pull_request

_COPIED = (
    *("state", "draft", "base_branch", "checks", "review"),
    *("changed_files", "additions", "deletions", "merged_at", "closed_at"),
)
_CHECKS = {
    Checks.PASSING: "checks passed",
    Checks.ACTION_REQUIRED: "checks are waiting for a person's approval on GitHub",
}
_EVENTS: dict[str, On] = {
    PullState.OPEN: On.PULL_OPEN,
    PullState.CLOSED: On.PULL_CLOSED,
    PullState.MERGED: On.PULL_MERGED,
}
_REVIEWS = {Review.APPROVED: "approved", Review.CHANGES_REQUESTED: "changes requested"}

logger = logging.getLogger(__name__)


def link_new() -> None:
    """Start following every pull request that a session has named since the last round."""
    named = AgentSession.objects.filter(pull_request=None, history=False).exclude(
        pull_request_url=""
    )
    if named.exists():
        with change():
            for session in named:
                _link(session)


def attach(session_id: int, found: RemotePullRequest) -> None:
    """Give a session the pull request that was found by its branch."""
    with change():
        session = find_session(session_id)
        has_room = not session.pull_request_url or session.phase == Phase.CLOSED
        if (
            not (has_room and parse_pull_request(found.url))
            or found.url == session.pull_request_url
        ):
            return
        session.update(pull_request_url=found.url, pull_request_title="")
        record(EventKind.SESSION, f"Found pull request {found.url} by its branch", session=session)
        _link(session)


def take(pull: PullRequest, remote: github.PullRequest) -> None:
    news, now = _news_in(pull, remote), timezone.now()
    row = PullRequest.objects.filter(pk=pull.pk)
    sessions = pull.sessions.filter(history=False).order_by("-pk")
    if not news and not any(_would_move(each, pull) for each in sessions.only("phase", "history")):
        row.update(seen_at=now)
        return
    remarks = list(_remarks(pull, remote, news))
    if news.keys() - {"problem", "problem_at"}:
        news["changed_at"] = now
    with change():
        row.update(**news, seen_at=now)
        vars(pull).update(news)
        sessions.filter(pull_request_title="").update(
            pull_request_title=remote.title, pull_request_description=remote.description
        )
        if "draft" in news and not remote.draft:
            sessions.update(note=Trim(Replace("note", Value(MARK_READY))))
        for age, session in enumerate(sessions.select_related("account", "item")):
            moved = _tell(session, pull)
            # A change of phase has an Event of its own, which tells of the new state.
            if age == 0 and remarks and not (moved and "state" in news and not pull.is_open):
                record(EventKind.SESSION, f"{pull}: {'; '.join(remarks)}", session=session)
    if remarks:
        logger.info("pull request changed: %s %r", pull.url, "; ".join(remarks))


def note_problem(pulls: QuerySet[PullRequest], problem: str) -> None:
    """A blank one says that it is over."""
    if (newly := pulls.exclude(problem=problem)).exists():
        with change():
            newly.update(problem=problem, problem_at=timezone.now() if problem else None)


def _link(session: AgentSession) -> None:
    parsed = parse_pull_request(session.pull_request_url)
    assert parsed, "Only the URL of a pull request is ever stored."
    pull, _ = PullRequest.objects.update_or_create(
        repository=Repository.objects.ensure(parsed[0]),
        number=parsed[1],
        defaults={"url": session.pull_request_url, "due_at": timezone.now()},
    )
    session.update(pull_request=pull)


def _news_in(pull: PullRequest, remote: github.PullRequest) -> dict[str, Any]:
    told = {name: getattr(remote, name) for name in _COPIED} | {
        "opened_at": remote.opened_at or pull.opened_at,
        "failing_checks": list(remote.failing_checks),
        "review_comments": list(remote.review_comments),
        "closing_comment": Truncator(remote.closing_comment).chars(limits.NOTE),
        "problem": "",
        "problem_at": None,
    }
    # While GitHub works conflicts out afresh, its last word stands.
    if remote.conflicts is not None or remote.state != PullState.OPEN:
        told["conflicts"] = bool(remote.conflicts)
    return {name: value for name, value in told.items() if getattr(pull, name) != value}


def _remarks(was: PullRequest, remote: github.PullRequest, news: dict[str, Any]) -> Iterator[str]:
    if remote.state != PullState.OPEN:
        if "state" in news:
            yield "merged" if remote.state == PullState.MERGED else "closed without a merge"
        return
    if was.state == PullState.CLOSED:
        yield "reopened"
    if was.state and "draft" in news:
        yield "made a draft" if remote.draft else "marked ready for review"
    if remote.checks == Checks.FAILING and {"checks", "failing_checks"} & news.keys():
        yield f"checks failing ({Truncator(', '.join(remote.failing_checks)).chars(300)})"
    elif "checks" in news and remote.checks in _CHECKS:
        yield _CHECKS[remote.checks]
    if "review" in news and remote.review in _REVIEWS:
        yield _REVIEWS[remote.review]
    if "conflicts" in news:
        yield f"conflicts with {remote.base_branch}" if remote.conflicts else "conflicts resolved"


def _would_move(session: AgentSession, pull: PullRequest) -> bool:
    return leads_to(session, _EVENTS[pull.state]) not in (None, session.phase)


def _tell(session: AgentSession, pull: PullRequest) -> bool:
    """Say whether the session has changed phase."""
    note = pull.closing_note if pull.state == PullState.CLOSED else ""
    if note and session.phase == Phase.CLOSED:  # The comment can come a moment after the closing.
        session.update(note=note)
    if session.phase in states.AT_AGENT:
        note = f"{session.profile.label} had not finished. Anything it adds now is not included."
    return move(session, _EVENTS[pull.state], note=note)
