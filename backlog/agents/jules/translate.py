"""From Jules's words to the neutral ones."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote

from backlog.agents.jules import wire
from backlog.agents.jules.client import SOURCE_PREFIX
from backlog.agents.types import (
    ActivityKind,
    Command,
    Media,
    PlanStep,
    RemoteActivity,
    RemotePatch,
    RemotePullRequest,
    RemoteSession,
    RemoteSource,
    State,
)

WEBSITE = "https://jules.google.com"
STATES = {
    "": State.QUEUED,
    "STATE_UNSPECIFIED": State.QUEUED,
    "QUEUED": State.QUEUED,
    "PLANNING": State.RUNNING,
    "IN_PROGRESS": State.RUNNING,
    "AWAITING_PLAN_APPROVAL": State.NEEDS_APPROVAL,
    "AWAITING_USER_FEEDBACK": State.NEEDS_REPLY,
    "PAUSED": State.PAUSED,
    "COMPLETED": State.COMPLETED,
    "FAILED": State.FAILED,
}


def source(sent: wire.Source) -> RemoteSource:
    if not (github := sent.github_repo):
        return RemoteSource(repo=_repo(sent.name))
    return RemoteSource(
        repo=f"{github.owner}/{github.repo}",
        default_branch=github.default_branch.display_name,
        branches=tuple(branch.display_name for branch in github.branches if branch.display_name),
        is_private=github.is_private,
    )


def session(sent: wire.Session) -> RemoteSession:
    has_link = sent.url.startswith(("https://", "http://"))
    pulls = _pull_requests(sent.outputs)
    return RemoteSession(
        id=sent.id,
        state=STATES.get(sent.state, State.UNKNOWN),
        raw_state=sent.state,
        url=sent.url if has_link else f"{WEBSITE}/session/{quote(sent.id, safe='')}",
        title=sent.title,
        prompt=sent.prompt,
        repo=_repo(sent.source_context.source),
        branch=sent.source_context.github_repo_context.starting_branch,
        created_at=sent.create_time,
        updated_at=sent.update_time,
        archived=sent.archived,
        pull_request=pulls[-1] if pulls else None,
        earlier_pull_requests=tuple(pulls[:-1]),
        patch=_last_patch(sent.outputs),
    )


def activity(sent: wire.Activity) -> RemoteActivity:
    runs = [artifact.bash_output for artifact in sent.artifacts if artifact.bash_output]
    files = [artifact.media for artifact in sent.artifacts if artifact.media]
    other = RemoteActivity(
        id=sent.id,
        kind=ActivityKind.OTHER,
        created_at=sent.create_time,
        text=sent.description,
        commands=tuple(
            Command(command=run.command, output=run.output, exit_code=run.exit_code) for run in runs
        ),
        media=tuple(Media(content=f.data, mime_type=f.mime_type) for f in files if f.data),
        patch=_last_patch(sent.artifacts),
    )
    if sent.plan_generated:
        in_order = sorted(sent.plan_generated.plan.steps, key=lambda step: step.index)
        steps = tuple(PlanStep(title=step.title, description=step.description) for step in in_order)
        return replace(other, kind=ActivityKind.PLAN, steps=steps)
    if sent.plan_approved:
        return replace(other, kind=ActivityKind.PLAN_APPROVED)
    if sent.user_messaged:
        return replace(other, kind=ActivityKind.USER_MESSAGE, text=sent.user_messaged.user_message)
    if message := sent.agent_messaged:
        return replace(other, kind=ActivityKind.AGENT_MESSAGE, text=message.agent_message)
    if progress := sent.progress_updated:
        title = progress.title or sent.description
        return replace(other, kind=ActivityKind.PROGRESS, title=title, text=progress.description)
    if sent.session_completed:
        return replace(other, kind=ActivityKind.COMPLETED)
    if failure := sent.session_failed:
        return replace(other, kind=ActivityKind.FAILED, text=failure.reason or sent.description)
    return other


def _repo(source_name: str) -> str:
    return source_name.removeprefix(SOURCE_PREFIX) if source_name.startswith(SOURCE_PREFIX) else ""


def _pull_requests(outputs: Sequence[wire.Output]) -> list[RemotePullRequest]:
    return [
        RemotePullRequest(url=pull.url, title=pull.title, description=pull.description)
        for output in outputs
        if (pull := output.pull_request).url
    ]


def _last_patch(holders: Sequence[wire.Output | wire.Artifact]) -> RemotePatch | None:
    for holder in reversed(holders):
        if (patch := holder.change_set.git_patch).unidiff_patch:
            return RemotePatch(
                diff=patch.unidiff_patch,
                base_commit=patch.base_commit_id,
                commit_message=patch.suggested_commit_message,
            )
    return None
