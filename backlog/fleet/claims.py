"""A runner's check-in: noting that it is alive, handing it work, and passing on what people say."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils import timezone

from backlog import states
from backlog.connections import jobs
from backlog.core.changes import change
from backlog.core.refusals import Conflict
from backlog.models import AgentSession, EgressConsent, Job, Runner
from backlog.models.runners import ANY_HOST
from backlog.runner.messages import WAIT_SECONDS, Assignment, CheckIn, Instruction, Orders, Stage
from backlog.sessions.jobs import fail_jobs
from backlog.states import Phase

# Time for a runner to give up on a wait that is never answered, and check in again.
SILENCE = timedelta(seconds=WAIT_SECONDS + 20)


def check_in(runner: Runner, message: CheckIn) -> Orders:
    _note_contact(runner, message)
    held = {each.job: each for each in message.holding}
    if _is_anything_for(runner, message):
        with change():
            _claim(runner, message)
    ours = list(Job.objects.brief().claimed().filter(runner=runner).exclude(_is_called_off()))
    unheld = [job for job in ours if job.pk not in held and not _has_lost_consent(job)]
    going = {job.pk for job in ours if job.pk in held and held[job.pk].claim == job.claim}
    return Orders(
        # As it was before the jobs were read, so that nothing rung since is missed.
        bell=runner.bell,
        start=[] if message.leaving else [_assignment(job, runner) for job in unheld],
        instructions=[
            each
            for job in ours
            for each in _instructions(job, heard=held[job.pk].heard if job.pk in going else 0)
        ],
        stop=[job for job in held if job not in going],
    )


def _has_lost_consent(job: Job) -> bool:
    """If so, end it. A claim whose answer was lost has yet to give the runner anything."""
    consent = EgressConsent.objects.filter(repository=job.repository_id, agent=job.account_id)
    if job.reported or consent.exists():
        return False
    with change():
        why = f"Not started: consent for {job.repository} to go to {job.account} was revoked."
        jobs.fail(Job.objects.claimed().filter(pk=job.pk), why)
    return True


def note_silence() -> None:
    silent = Runner.objects.filter(online=True, seen_at__lt=timezone.now() - SILENCE)
    if silent.exists():
        with change():
            silent.update(online=False)


def _note_contact(runner: Runner, message: CheckIn) -> None:
    now, row = timezone.now(), Runner.objects.filter(pk=runner.pk)
    told: dict[str, Any] = {
        **message.model_dump(include={"instance", "version", "sandboxed", "slots", "problem"}),
        "offers": {offer.agent: offer.model_dump(exclude={"agent"}) for offer in message.offers},
        "slots_used": len(message.holding),
        "online": not message.leaving,
    }
    if all(getattr(runner, name) == value for name, value in told.items()):
        row.update(seen_at=now, online=runner.online)
        return
    with change():
        if (other := row.exclude(instance=None).exclude(instance=message.instance)).exists():
            if other.filter(online=True, seen_at__gt=now - SILENCE).exists():
                raise Conflict(
                    f"Another runner is using the token of {runner}. Give each its own token."
                )
            why = f"The runner {runner} came back without its work folder."
            fail_jobs(Job.objects.claimed().filter(runner=runner), f"{why} Dispatch it again.")
        row.update(**told, seen_at=now)
    vars(runner).update(told)


def _is_anything_for(runner: Runner, message: CheckIn) -> bool:
    """Asked without the lock, since nearly every check-in finds nothing."""
    has_room = len(message.holding) < runner.slots and runner.online and not runner.problem
    return has_room and Job.objects.offered().exists() and any(_claimable(runner, message))


def _claim(runner: Runner, message: CheckIn) -> None:
    if not Runner.objects.filter(pk=runner.pk, instance=message.instance).exists():
        return  # It was removed while it waited for the lock.
    claimed = Job.objects.claimed().filter(runner=runner).exclude(_is_called_off())
    busy = {*claimed.values_list("pk", flat=True), *(each.job for each in message.holding)}
    for job, _ in zip(_claimable(runner, message), range(runner.slots - len(busy)), strict=False):
        job.update(stage=Stage.PREPARING, runner=runner, claim=job.claim + 1, reported=0)


def _claimable(runner: Runner, message: CheckIn) -> Iterator[Job]:
    """Consent is checked here for the last time, against what this very runner can reach."""
    ended = AgentSession.objects.filter(marker=OuterRef("pk")).exclude(phase__in=states.HOLDS_SLOT)
    offered = (
        Job.objects.brief()
        .offered()
        .filter(~Exists(ended), account__in=list(runner.offers), account__enabled=True)
        .exclude(pk__in=[each.job for each in message.holding])  # An earlier claim is still ending.
    )
    for job in offered.select_related("runner").order_by("created_at"):
        # The runner that has its clone and its conversation comes first.
        keeper = job.runner if job.runner != runner else None
        if _may_take(runner, job) and not (keeper and _may_take(keeper, job)):
            yield job


def _may_take(runner: Runner, job: Job) -> bool:
    if not runner.online or runner.problem or not runner.serves(job.account_id, job.sender_id):
        return False
    return runner.is_within(jobs.consent_for(job))


def _is_called_off() -> Exists:
    """Its session has ended for good, whether or not the job has been told."""
    phases = (Phase.STOPPED, Phase.MERGED)
    return Exists(AgentSession.objects.filter(marker=OuterRef("pk"), phase__in=phases))


def _assignment(job: Job, runner: Runner) -> Assignment:
    account, repository, consent = job.account, job.repository, jobs.consent_for(job)
    hosts = sorted(consent.hosts_for(runner.whose)) if consent else []
    return Assignment(
        job=job.pk,
        claim=job.claim,
        reported=job.reported,
        agent=account.agent,
        hosts=[host for host in hosts if host != ANY_HOST],
        may_be_unconfined=ANY_HOST in hosts,
        repo=repository.name,
        git_url=f"{settings.FORGE_URL}/{repository.name}.git",
        base_branch=job.base_branch,
        branch=job.branch,
        title=job.title,
        prompt=job.prompt,
        follow_up=job.follow_up,
        model=job.model,
        require_plan_approval=job.require_plan_approval,
        setup_command=repository.setup_command,
        check_command=repository.check_command,
        cost_limit_usd=account.max_cost_usd and account.max_cost_usd - (job.cost_usd or 0),
        token_limit=account.max_tokens and account.max_tokens - (job.tokens or 0),
    )


def _instructions(job: Job, *, heard: int) -> Iterator[Instruction]:
    for number, each in enumerate(job.instructions[heard:], start=heard + 1):
        yield Instruction(job=job.pk, claim=job.claim, number=number, **each)
