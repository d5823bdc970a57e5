"""The runners behind the Agent protocol. Each call reads or writes a Job, and none leaves here."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils.text import slugify

from backlog.agents.errors import ClientError, Delivery, NetworkError, NotFound, Unsupported
from backlog.agents.protocol import Capability, Profile
from backlog.agents.types import (
    ActivityKind,
    ActivityPage,
    Command,
    RemoteActivity,
    RemotePatch,
    RemotePullRequest,
    RemoteSession,
    RemoteSource,
    SessionPage,
    Setback,
    State,
    Task,
    TodoStep,
)
from backlog.core.changes import change
from backlog.models import AgentSession, EgressConsent, Job, PullRequest, Repository, Runner
from backlog.models.runners import OFFERED, JobQuerySet
from backlog.queries.runners import Fleet
from backlog.runner.messages import Blame, Check, Stage

PAGE = 100
OPENING = "opening the pull request"
MARK_READY = "The check now passes. The pull request is still a draft, until it is merged here."
STATES: dict[str, State] = {
    OFFERED: State.QUEUED,
    Stage.NEEDS_APPROVAL: State.NEEDS_APPROVAL,
    Stage.NEEDS_REPLY: State.NEEDS_REPLY,
    Stage.FINISHED: State.COMPLETED,
    Stage.FAILED: State.FAILED,
    Stage.STOPPED: State.CANCELLED,
}
WAITING = (Stage.NEEDS_APPROVAL, Stage.NEEDS_REPLY)


class RunnerAgent:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._jobs = Job.objects.filter(account=profile.name).select_related("repository", "runner")

    def check_connection(self) -> None:
        fleet = Fleet.load()
        if not fleet.is_online(self._profile.name):
            raise _out_of_reach(fleet.obstacle(self._profile, None))

    def list_sources(self) -> Iterator[RemoteSource]:
        return (RemoteSource(repo=repository.name) for repository in Repository.objects.all())

    def get_source(self, repo: str) -> RemoteSource:
        """Only a clone shows whether a runner can reach it."""
        return RemoteSource(repo=repo)

    def create(self, task: Task) -> RemoteSession:
        with change():
            job = self._jobs.filter(pk=task.marker).first()
            if job and not _may_be_sent_again(job):
                return self._as_remote(job)
            session = AgentSession.objects.filter(marker=task.marker).first()
            job = job or Job(id=task.marker, account_id=self._profile.name, branch=_branch(task))
            job.repository = Repository.objects.ensure(task.repo)
            job.sender_id = session.sender_id if session else None
            job.title, job.prompt, job.model = task.title, task.prompt, task.model
            job.base_branch = task.branch or job.base_branch
            job.require_plan_approval = task.require_plan_approval
            job.open_pull_request = task.open_pull_request
            job.save()
            offer(job)
        return self._as_remote(job)

    def find(self, task: Task, *, sent_at: datetime) -> RemoteSession | None:
        job = self._jobs.filter(pk=task.marker).first()
        return self._as_remote(job) if job and not _may_be_sent_again(job) else None

    def glance(self, created: Mapping[str, datetime]) -> dict[str, RemoteSession]:
        """Those that nobody is working on are left for `read` to explain."""
        heard = self._jobs.brief().claimed().filter(pk__in=list(created), runner__online=True)
        return {str(job): self._as_remote(job, whole=False) for job in heard}

    def read(self, session_id: str) -> RemoteSession:
        job = self._find(session_id)
        if _may_be_at_work_unseen(job):
            raise _out_of_reach(f"The runner {job.runner} is not answering. Start it again.")
        if job.stage == OFFERED:
            obstacle = Fleet.load().obstacle(self._profile, job.sender_id, consent_for(job))
            if obstacle:
                raise _out_of_reach(obstacle)
        return self._as_remote(job)

    def list_sessions(self, *, token: str = "") -> SessionPage:
        start = int(token or 0)
        jobs = list(self._jobs.brief().order_by("-created_at")[start : start + PAGE])
        return SessionPage(
            sessions=tuple(self._as_remote(job, whole=False) for job in jobs),
            next_token=str(start + PAGE) if len(jobs) == PAGE else "",
        )

    def list_activities(self, session_id: str, *, cursor: str = "") -> ActivityPage:
        job = self._find(session_id)
        unread = (entry for entry in job.log if entry["number"] > int(cursor or 0))
        return ActivityPage(activities=tuple(map(_activity, unread)), cursor=str(job.logged))

    def send_message(self, session_id: str, text: str) -> None:
        with change():
            job = self._find(session_id)
            if not job.has_ended:
                _instruct(job, text=text)
            elif reached := cap_reached(job):
                raise ClientError(reached)
            else:
                offer(job, follow_up=text)

    def approve_plan(self, session_id: str) -> None:
        if not self._profile.can(Capability.APPROVE_PLAN):
            raise Unsupported(f"{self._profile.label} has no plan to approve.")
        with change():
            job = self._find(session_id)
            if job.stage != Stage.NEEDS_APPROVAL:
                raise ClientError(f"{self._profile.label} is no longer waiting for approval.")
            _instruct(job, approves=True)

    def stop(self, session_id: str) -> None:
        with change():
            job = self._find(session_id)
            unheard = _may_be_at_work_unseen(job)
            job.update(pull_owed_at=None, pull_due_at=None)
            if not job.has_ended:
                job.update(stage=Stage.STOPPED)
                Runner.objects.filter(pk=job.runner_id or 0).ring()
        if unheard:
            raise _out_of_reach(f"The runner {job.runner} is offline, and hears when it is back.")

    def archive(self, session_id: str) -> None:
        raise Unsupported("A runner keeps no sessions to archive.")

    def unarchive(self, session_id: str) -> None:
        raise Unsupported("A runner keeps no sessions to unarchive.")

    def delete(self, session_id: str) -> None:
        raise Unsupported("A runner deletes its own copies in time.")

    def _find(self, session_id: str) -> Job:
        try:
            return self._jobs.get(pk=UUID(session_id))
        except (ValueError, Job.DoesNotExist):
            raise NotFound("This board's runners have no such job.") from None

    def _as_remote(self, job: Job, *, whole: bool = True) -> RemoteSession:
        opening = job.stage == Stage.FINISHED and job.pull_owed_at
        patch = whole and job.diff and RemotePatch(diff=job.diff, base_commit=job.base_commit)
        pull = RemotePullRequest(url=job.pull_url, title=job.title, description=job.summary)
        return RemoteSession(
            id=str(job),
            state=State.RUNNING if opening else STATES.get(job.stage, State.RUNNING),
            raw_state=OPENING if opening else str(job.stage),
            title=job.title,
            prompt=job.prompt if whole else "",
            repo=job.repository.name,
            branch=job.base_branch,
            head_branch=job.branch if job.pushed else "",
            created_at=job.created_at,
            pull_request=pull if job.pull_url else None,
            patch=patch or None,
            failure=job.failure,
            setback=_setback(job),
            outcome=_outcome(job, self._profile.label),
            model=job.model_used,
            tokens=job.tokens,
            cost_usd=job.cost_usd,
            todo=tuple(TodoStep(**step) for step in job.todo),
        )


def offer(job: Job, *, follow_up: str = "") -> None:
    """Inside `change()`: let a runner claim the job, for the first time or once more."""
    job.update(stage=OFFERED, follow_up=follow_up, instructions=[], failure="", blame="")
    Runner.objects.filter(online=True).ring()


def fail(jobs: JobQuerySet, why: str) -> None:
    """Inside `change()`. Their sessions learn of it when they are next read."""
    jobs.update(stage=Stage.FAILED, failure=why, blame=Blame.TASK)


def consent_for(job: Job) -> EgressConsent | None:
    return EgressConsent.objects.filter(repository=job.repository_id, agent=job.account_id).first()


def cap_reached(job: Job) -> str:
    account = job.account
    if account.max_cost_usd and (job.cost_usd or 0) >= account.max_cost_usd:
        cap = f"${account.max_cost_usd:,.2f}"
    elif account.max_tokens and (job.tokens or 0) >= account.max_tokens:
        cap = f"{account.max_tokens:,} tokens"
    else:
        return ""
    return f"This session has reached its cap of {cap}. An admin can raise that in Settings."


def _may_be_at_work_unseen(job: Job) -> bool:
    """A stop is only our own mark on the job until its runner is there to hear of it."""
    is_offline = job.runner is not None and not job.runner.online
    return is_offline and (job.is_claimed or job.stage == Stage.STOPPED)


def _instruct(job: Job, *, text: str = "", approves: bool = False) -> None:
    answers = job.stage in WAITING
    job.update(
        instructions=[*job.instructions, {"approves": approves, "text": text, "answers": answers}],
        stage=Stage.WORKING if answers else job.stage,
    )
    Runner.objects.filter(pk=job.runner_id or 0).ring()


def _branch(task: Task) -> str:
    words = slugify(task.title)[:40].strip("-_")
    return f"dispatcher/{words or 'task'}-{task.marker[:8]}"


def _setback(job: Job) -> Setback | None:
    if job.stage != Stage.FAILED or job.blame == Blame.TASK:
        return None
    return Setback.QUOTA if _may_be_sent_again(job) else Setback.BROKEN


def _may_be_sent_again(job: Job) -> bool:
    return job.stage == Stage.FAILED and job.blame == Blame.QUOTA and not job.follow_up


def _outcome(job: Job, label: str) -> str:
    if job.stage != Stage.FINISHED:
        return ""
    if not job.pushed:
        return f"{label} changed nothing. {job.last_words}".strip()
    remarks = ["The check still fails."] if job.check_result == Check.FAILED else []
    if job.check_result == Check.PASSED and _is_draft(job):
        remarks.append(MARK_READY)
    if job.pull_problem and job.pull_url:
        remarks.append(f"The pull request's description may be out of date. {job.pull_problem}")
    elif job.pull_problem:
        remarks.append(f"{label} pushed {job.branch}, but has no pull request. {job.pull_problem}")
    elif not job.pull_url:
        remarks.append(f"{label} pushed {job.branch}.")
    return " ".join(remarks)


def _is_draft(job: Job) -> bool:
    drafts = PullRequest.objects.filter(sessions__marker=job.pk, draft=True)
    return drafts.filter(url=job.pull_url).exists()


def _activity(entry: dict[str, Any]) -> RemoteActivity:
    run = Command(command=entry["command"], output=entry["output"], exit_code=entry["exit_code"])
    return RemoteActivity(
        id=str(entry["number"]),
        kind=ActivityKind(entry["kind"]),
        created_at=datetime.fromisoformat(entry["at"]),
        title=entry["title"],
        text=entry["text"],
        choices=tuple(entry["choices"]),
        commands=(run,) if run.command else (),
    )


def _out_of_reach(why: str) -> NetworkError:
    return NetworkError(why, delivery=Delivery.NEVER_ARRIVED)
