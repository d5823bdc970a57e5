"""Fix rounds: a red pull request goes back to its agent unasked, once for each commit."""

from dataclasses import replace
from enum import Enum, auto

from django.utils import timezone

from backlog.agents.errors import AgentError, AuthError, NotFound
from backlog.agents.protocol import Capability
from backlog.connections import jobs
from backlog.connections.forge import following_forge
from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.core.refusals import CapReached, Refusal
from backlog.forge import Forge
from backlog.forge.types import Checks
from backlog.models import AgentSession, Event, Fix, Installation, Job, PullRequest, Role
from backlog.pulls import news, pace
from backlog.pulls.fixing import Trouble, sent_comments, trusted_comments
from backlog.queries.usage import usage_of
from backlog.sessions import checks
from backlog.sessions.actions import actions_for
from backlog.sessions.seen import Seen
from backlog.sessions.steer import send_message

# What the first red pull request offers.
USUAL_ROUNDS = 3


class Turn(Enum):
    SENT = auto()
    # One is due, and will go by itself.
    WAITING = auto()
    NONE = auto()


class _NoRound(Exception):
    """With why, unless it goes without saying."""


class _Wait(Exception):
    def __init__(self, why: str, *, for_slot: bool = False) -> None:
        super().__init__(why)
        self.for_slot = for_slot


def try_round(session: AgentSession, pull: PullRequest) -> Turn:
    """For one that is up for review and whose checks have finished."""
    try:
        actor = _require_round(session, pull)
        _require_room(session, actor)
        _send(session, _find_trouble(pull), actor)
    except _NoRound as reason:
        explain(pull, str(reason))
        return Turn.NONE
    except _Wait as wait:
        slot_at = session.agent if wait.for_slot else ""
        explain(pull, f"The next fix round is waiting. {wait}", awaits_slot_at=slot_at)
        return Turn.WAITING
    explain(pull)
    return Turn.SENT


def explain(pull: PullRequest, why: str = "", *, awaits_slot_at: str = "") -> None:
    """Say why it is getting no round now, or take that back."""
    if (pull.no_round_because, pull.awaits_slot_at) != (why, awaits_slot_at):
        with change():
            pull.update(no_round_because=why, awaits_slot_at=awaits_slot_at)


def account_of(pull: PullRequest) -> str:
    tried = "; ".join(fix.about for fix in pull.fixes.exclude(round=None))
    return f"{pull.no_round_because} {tried and f'Tried: {tried}.'}".strip()


def _require_round(session: AgentSession, pull: PullRequest) -> Actor:
    """Give who the next one is from."""
    limit = pull.repository.fix_rounds
    if not (limit and pull.is_red and session.item and actions_for(session).fix):
        raise _NoRound
    _forget_unsent(session, pull)
    spent = pull.fixes.exclude(round=None).count()
    if pull.rounds_ended:
        raise _NoRound(f"Its fix rounds have ended. {pull.rounds_ended}")
    if spent >= limit:
        raise _NoRound("No fix round is left.")
    if pull.fixes.filter(commit=pull.head_sha).exists():
        raise _NoRound(f"{session.profile.label} was asked to fix this commit, and pushed nothing.")
    sender = session.sender
    if sender and not (sender.is_active and sender.can_edit):
        raise _NoRound(f"It gets no fix round, since {sender} may no longer dispatch.")
    # As the sender's task, so that it can go back to their own runner.
    return Actor(name=f"Fix round {spent + 1} of {limit}", role=Role.MEMBER, user=sender)


def _require_room(session: AgentSession, actor: Actor) -> None:
    """Asked of the database alone, so that waiting costs the forge nothing."""
    job = Job.objects.brief().filter(pk=session.marker).first()
    if reached := job and jobs.cap_reached(job):
        raise _NoRound(reached)
    try:
        checks.require_egress(session, actor)
        checks.require_runner(session.profile, actor)
    except checks.NoRunner as refusal:
        raise _Wait(str(refusal)) from refusal
    except Refusal as refusal:
        raise _NoRound(f"It gets no fix round. {refusal}") from refusal
    usage, label = usage_of(session.account), session.profile.label
    if Installation.load().queue_paused_at:
        raise _Wait("The queue is paused.")
    if session.account.is_backing_off:
        raise _Wait(f"{label} asked us to slow down.")
    if session.profile.can(Capability.FOLLOW_UP_TASK) and not usage.daily_left:
        raise _Wait(f"{label} is at its daily cap.")
    if not usage.slots_left:
        raise _Wait(f"It has {label}'s next free slot.", for_slot=True)


def _find_trouble(pull: PullRequest) -> Trouble:
    """From a fresh read, less what is not the agent's to fix or not ours to pass on."""
    commit = pull.head_sha
    try:
        with following_forge() as forge:
            news.take(pull, forge.read_pull(pull.repository.name, pull.number))
            if pull.head_sha != commit or pull.is_settling or not pull.is_red:
                raise _Wait("The pull request has just changed.")
            trouble = Trouble.of(pull, comments=trusted_comments(forge, pull))
            inherited = _failing_on_base(forge, pull) if trouble.checks else set()
    except AgentError as error:
        # With a problem noted, nothing is tried until a read has worked.
        news.note_problem(PullRequest.objects.filter(pk=pull.pk), str(error))
        pull.update(due_at=timezone.now() + pace.interval())
        raise _Wait(str(error)) from error
    trouble = replace(trouble, checks=[c for c in trouble.checks if c.name not in inherited])
    sent = sent_comments(pull)
    asks = any(each.asks_for_changes and each.id not in sent for each in trouble.comments)
    if trouble.checks or pull.conflicts or asks:
        return trouble
    if pull.checks == Checks.FAILING:
        raise _NoRound(f"No fix round is spent, since the same checks fail on {pull.base_branch}.")
    raise _NoRound(
        "The changes were requested by someone who is not known to have write access, so a "
        "person has to read them first."
    )


def _failing_on_base(forge: Forge, pull: PullRequest) -> set[str]:
    repo = pull.repository.name
    try:
        runs = forge.checks_on(repo, forge.branch_tip(repo, pull.base_branch))
    except (AuthError, NotFound):
        return set()
    failing = {_job(run.name) for run in runs if run.verdict is Checks.FAILING}
    return {name for name in pull.failing_checks if _job(name) in failing}


def _job(name: str) -> str:
    """Gitea ends a job's name with what set it off, which differs on the base."""
    return name.removesuffix(" (push)").removesuffix(" (pull_request)")


def _send(session: AgentSession, trouble: Trouble, actor: Actor) -> None:
    pull, seen = trouble.pull, Seen.of(session)
    message = trouble.request(trouble.fetch_reports())
    with change():
        if not session.unmoved().filter(item__status=session.item and session.item.status).exists():
            raise _Wait("A person has just acted on it.")
        Fix.objects.create(
            pull_request=pull,
            commit=pull.head_sha,
            round=pull.fixes.exclude(round=None).count() + 1,
            asked_by=actor.name,
            about=trouble.about,
            comment_ids=trouble.comment_ids,
        )
    try:
        send_message(actor=actor, session_id=session.pk, message=message, seen=seen)
    except Refusal as refusal:
        _forget_unsent(session, pull)
        if isinstance(refusal, CapReached):
            raise _Wait(str(refusal), for_slot=True) from refusal
        raise _NoRound(f"The fix round did not go through. {refusal}") from refusal


def _forget_unsent(session: AgentSession, pull: PullRequest) -> None:
    """A request is on the timeline before it leaves, so a round that is not there never left."""
    if last := pull.fixes.exclude(round=None).last():
        since = Event.objects.filter(item=session.item_id, created_at__gte=last.created_at)
        if not since.filter(actor=last.asked_by).exists():
            last.delete()
