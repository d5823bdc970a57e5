"""From Cursor's words to the neutral ones. Its "agent" is our session, and has a run per prompt."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from backlog.agents.cursor import wire
from backlog.agents.cursor.questions import ends_with_question
from backlog.agents.types import RemotePullRequest, RemoteSession, State

ENDINGS = {
    "FINISHED": State.COMPLETED,
    "ERROR": State.FAILED,
    "EXPIRED": State.FAILED,
    "CANCELLED": State.CANCELLED,
}
# A list cannot tell these apart, so neither does a read: the badge would bounce.
WORKING = ("CREATING", "RUNNING", "WAITING_FOR_BACKGROUND_WORK")
LISTED = {
    "ACTIVE": (State.RUNNING, "RUNNING"),
    # It has ended. Only its run says how.
    "IDLE": (State.COMPLETED, "IDLE"),
    "ARCHIVED": (State.COMPLETED, "ARCHIVED"),
}
FAILURES = {
    "ERROR": "Cursor stopped with an error and gave no cause. Its own page may show more.",
    "EXPIRED": "The run expired at Cursor before it finished.",
}
# A run can end before the pull request for its branch shows.
PULL_REQUEST_LAG = timedelta(minutes=2)


def repo(url: str) -> str:
    """Give `owner/name`, or nothing for a repository that is not on GitHub."""
    match = re.fullmatch(r"(?:https?://)?github\.com/([^/]+/[^/]+?)(?:\.git)?/?", url, re.I)
    return match[1] if match else ""


def session(agent: wire.Agent, run: wire.Run | None = None) -> RemoteSession:
    state, raw_state = LISTED.get(agent.status, (State.UNKNOWN, agent.status))
    source = agent.repos[0] if agent.repos else wire.Repository()
    has_link = agent.url.startswith(("https://", "http://"))
    listed = RemoteSession(
        id=agent.id,
        state=state,
        raw_state=raw_state,
        url=agent.url if has_link else f"https://cursor.com/agents/{quote(agent.id, safe='')}",
        title=agent.name,
        repo=repo(source.url),
        branch=source.starting_ref,
        created_at=agent.created_at,
        updated_at=agent.updated_at,
        archived=agent.status == "ARCHIVED",
    )
    if run is None:
        return listed
    read = _with_run(listed, run)
    is_over = read.archived or read.pull_request or source.pr_url
    if read.state == State.COMPLETED and not is_over and ends_with_question(run.result):
        return _asking(read, since=run.updated_at or agent.updated_at)
    return read


def failure(ending: wire.Result) -> str:
    if ending.status not in FAILURES:
        return ""
    cause = ending.error.message.strip() or ending.result.strip() or ending.error.code
    return cause or FAILURES[ending.status]


def _asking(read: RemoteSession, *, since: datetime | None) -> RemoteSession:
    now = datetime.now(UTC)
    may_yet_show = read.head_branch and since and now - since < PULL_REQUEST_LAG
    state = State.RUNNING if may_yet_show else State.NEEDS_REPLY
    return replace(read, state=state, ended_asking_at=since or now)


def _with_run(listed: RemoteSession, run: wire.Run) -> RemoteSession:
    pushed = max(reversed(run.git.branches), key=lambda b: bool(b.pr_url), default=wire.Branch())
    return replace(
        listed,
        state=State.RUNNING if run.status in WORKING else ENDINGS.get(run.status, State.UNKNOWN),
        # With the run's id, a follow-up that ends between two polls differs from the last ending.
        raw_state=f"{run.status} ({run.id})" if run.status in ENDINGS else run.status,
        head_branch=pushed.branch,
        pull_request=RemotePullRequest(url=pushed.pr_url) if pushed.pr_url else None,
        earlier_pull_requests=tuple(
            RemotePullRequest(url=branch.pr_url)
            for branch in run.git.branches
            if branch.pr_url not in ("", pushed.pr_url)
        ),
        failure=failure(run),
    )
