"""Bringing a pull request, its sessions and their items into line with what the forge has said."""

import logging
from collections.abc import Iterator
from dataclasses import replace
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
from backlog.forge import types as forge
from backlog.forge.types import Checks, PullState, Review
from backlog.models import AgentSession, EventKind, PullRequest, Repository
from backlog.models.pull_requests import CHECK_RUNS, COMMENTS
from backlog.pulls import pace
from backlog.queries.forge import parse_pull_request
from backlog.queries.pull_requests import sessions_on
from backlog.sessions.lifecycle import On, leads_to, move
from backlog.states import Phase

MOST_CHECKS, MOST_COMMENTS = 200, 200
LONGEST_SUMMARY, LONGEST_COMMENT = 1_000, 5_000

_COPIED = (
    *("state", "draft", "title", "base_branch", "head_branch"),
    *("checks", "checks_hidden", "review"),
    *("changed_files", "additions", "deletions", "merged_at", "closed_at"),
)
_CHECKS = {
    Checks.PASSING: "checks passed",
    Checks.PARTLY_HIDDEN: "the visible checks passed, and some are hidden",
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
                session.update(pull_request=PullRequest.objects.ensure(session.pull_request_url))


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
        record(EventKind.SESSION, f"Found pull request {found.url} by its branch", session=session)
        put_in_front(session, PullRequest.objects.ensure(found.url))


def put_in_front(session: AgentSession, pull: PullRequest) -> None:
    """Inside `change()`: have this one decide the session's phase, and keep any that it had."""
    if session.pull_request:
        session.other_pull_requests.add(session.pull_request)
    session.other_pull_requests.remove(pull)
    session.update(
        pull_request=pull,
        pull_request_url=pull.url,
        pull_request_title=pull.title,
        pull_request_description="",
    )


def take(pull: PullRequest, remote: forge.PullRequest) -> None:
    news, sessions = _news_in(pull, remote), sessions_on(pull)
    computing = remote.state == PullState.OPEN and remote.conflicts is None
    if not news and not any(map(_would_move, sessions)):
        pull.update(seen_at=timezone.now(), computing=computing)
        return
    remarks = list(_remarks(pull, remote, news))
    with change():
        if news.keys() - {"problem", "problem_at"}:
            news["changed_at"] = timezone.now()
        if remote.check_runs:
            Repository.objects.filter(pk=pull.repository_id).update(has_checks=True)
        if "head_sha" in news:
            news |= _after_a_push(pull)
        pull.update(**news, seen_at=timezone.now(), computing=computing)
        pull.sessions.filter(history=False, pull_request_title="").update(
            pull_request_title=remote.title, pull_request_description=remote.description
        )
        if "draft" in news and not remote.draft:
            pull.sessions.update(note=Trim(Replace("note", Value(MARK_READY))))
        for age, session in enumerate(sessions.select_related("account", "item")):
            moved = _tell(session) and session.pull_request == pull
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


def may_lag_a_fix(pull: PullRequest, session: AgentSession) -> bool:
    """The forge can take a moment to show what an agent has just pushed."""
    is_early = not pull.seen_at or pull.seen_at < session.phase_since + pace.interval()
    return is_early and pull.fixes.filter(commit=pull.head_sha).exists()


def _news_in(pull: PullRequest, remote: forge.PullRequest) -> dict[str, Any]:
    runs = [
        replace(run, summary=Truncator(run.summary).chars(LONGEST_SUMMARY))
        for run in _worth_keeping(remote.check_runs)
    ]
    # Requests for changes are kept first, and then the newest.
    wanted = sorted(remote.comments, key=lambda comment: comment.asks_for_changes)
    kept = {comment.id for comment in wanted[-MOST_COMMENTS:]}
    comments = [
        replace(comment, text=Truncator(comment.text).chars(LONGEST_COMMENT))
        for comment in remote.comments
        if comment.id in kept
    ]
    told = {name: getattr(remote, name) for name in _COPIED} | {
        "head_sha": remote.head_sha[:64],
        "opened_at": remote.opened_at or pull.opened_at,
        "failing_checks": list(remote.failing_checks),
        "check_runs": CHECK_RUNS.dump_python(runs, mode="json"),
        "approved_by": list(remote.approved_by),
        "changes_made": _were_changes_made(pull, remote),
        "comments": COMMENTS.dump_python(comments, mode="json"),
        "review_comments": [str(comment) for comment in comments if comment.text],
        "closing_comment": Truncator(remote.closing_comment).chars(limits.NOTE),
        "problem": "",
        "problem_at": None,
    }
    # While the forge works conflicts out afresh, its last word stands.
    if remote.conflicts is not None or remote.state != PullState.OPEN:
        told["conflicts"] = bool(remote.conflicts)
    return {name: value for name, value in told.items() if getattr(pull, name) != value}


def _worth_keeping(runs: tuple[forge.Check, ...]) -> list[forge.Check]:
    """The worst come first. One that still runs is kept too, since it holds everything up."""
    running = [run for run in runs[MOST_CHECKS:] if run.verdict is Checks.PENDING]
    return [*runs[:MOST_CHECKS], *running[:1]]


def _were_changes_made(pull: PullRequest, remote: forge.PullRequest) -> bool:
    requests = {comment.id for comment in remote.comments if comment.asks_for_changes}
    if not requests:
        return False
    earlier = pull.fixes.exclude(commit=remote.head_sha).values_list("comment_ids", flat=True)
    return requests <= {each for ids in earlier for each in ids}


def _after_a_push(pull: PullRequest) -> dict[str, Any]:
    """Given the row as it was before."""
    news: dict[str, Any] = {"checks_awaited_until": pace.checks_awaited_until(pull)}
    if pull.head_sha and pull.seen_at and not pull.rounds_ended:
        at_work = (
            session.is_open or session.phase_since >= pull.seen_at or may_lag_a_fix(pull, session)
            for session in sessions_on(pull)
        )
        if not any(at_work):
            news["rounds_ended"] = "A person has pushed to it."
    return news


def _remarks(was: PullRequest, remote: forge.PullRequest, news: dict[str, Any]) -> Iterator[str]:
    if remote.state != PullState.OPEN:
        if "state" in news:
            merged = f"merged into {remote.base_branch}"
            yield merged if remote.state == PullState.MERGED else "closed without a merge"
        return
    if was.state == PullState.CLOSED:
        yield "reopened"
    if was.state and "draft" in news:
        yield "made a draft" if remote.draft else "marked ready for review"
    if was.state and "base_branch" in news:
        yield f"now goes into {remote.base_branch}"
    if remote.checks == Checks.FAILING and {"checks", "failing_checks"} & news.keys():
        yield f"checks failing ({Truncator(', '.join(remote.failing_checks)).chars(300)})"
    elif "checks" in news and remote.checks in _CHECKS:
        yield _CHECKS[remote.checks]
    if "review" in news and remote.review in _REVIEWS:
        yield _REVIEWS[remote.review]
    if "conflicts" in news:
        yield f"conflicts with {remote.base_branch}" if remote.conflicts else "conflicts resolved"


def _deciding(session: AgentSession) -> PullRequest | None:
    """Any that is still open, or else a merge that went astray, a merge, or the last to close."""

    def rank(pull: PullRequest) -> tuple[bool, ...]:
        is_merged = pull.state == PullState.MERGED
        is_astray = is_merged and pull.misses(session.branch)
        is_undecided = pull.state in ("", PullState.OPEN)
        return is_undecided, is_astray, is_merged, pull == session.pull_request

    return max(session.pull_requests, key=rank, default=None)


def _would_move(session: AgentSession) -> bool:
    pull = _deciding(session)
    if pull != session.pull_request:
        return True
    event = _EVENTS.get(pull.state) if pull else None
    return event is not None and leads_to(session, event) not in (None, session.phase)


def _tell(session: AgentSession) -> bool:
    """Say whether the session has changed phase."""
    if (pull := _deciding(session)) is None:
        return False
    if pull != session.pull_request:
        put_in_front(session, pull)
        pull.update(tend_at=timezone.now())
    if not pull.state:
        return False
    notes = [pull.closing_note] if pull.state == PullState.CLOSED else []
    if notes and session.phase == Phase.CLOSED:  # The comment can come a moment after the closing.
        session.update(note=notes[0])
    if pull.state == PullState.MERGED and pull.misses(session.branch):
        notes.append(
            f"{pull} was merged into {pull.base_branch}, and not into {session.branch}. "
            "Mark the item done once the work is there. Until then, what it blocks waits."
        )
    if session.phase in states.AT_AGENT:
        label = session.profile.label
        notes.append(f"{label} had not finished. Anything it adds now is not included.")
    return move(session, _EVENTS[pull.state], note=" ".join(notes))
