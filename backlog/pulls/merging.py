"""Merging one commit, at a person's word or by the repository's policy.

The intent is a row first. Only the repository's follower calls the forge, and it reads the pull
request before each try, so a merge whose answer was lost is found rather than repeated.
"""

import time
from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from backlog.agents.errors import AgentError, AuthError, Delivery, NotFound
from backlog.connections.agents import NoKey
from backlog.connections.forge import calling_forge, following_forge
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.lookups import find_pull
from backlog.core.refusals import AgentRefused, Conflict, Invalid
from backlog.core.workers import wake
from backlog.forge import Forge, NotYet
from backlog.forge.types import MergeMethod, PullState
from backlog.models import EventKind, Merge, MergePolicy, PullRequest, Role, Topic
from backlog.notifications import outbox
from backlog.pulls import news, pace
from backlog.queries.forge import label
from backlog.queries.pull_requests import in_charge_of, sessions_on
from backlog.states import Status

ANSWER_WAIT_SECONDS = 10
POLICY = "The merge policy"

When, State = Merge.When, Merge.State


def allowed_methods(*, actor: Actor, pull: PullRequest) -> list[MergeMethod]:
    actor.require_merger()
    _require_mergeable(pull)
    try:
        with calling_forge() as forge:
            methods = forge.merge_methods(pull.repository.name)
    except AgentError as error:
        raise AgentRefused(f"We could not ask how {pull.repository} merges. {error}") from error
    if not methods:
        raise Conflict(f"{pull.repository} allows no squash, merge or rebase. Merge on {label()}.")
    return methods


def request_merge(
    *,
    actor: Actor,
    pull_id: int,
    commit: str,
    base_branch: str,
    method: str,
    when: str = When.NOW,
    standing: str = "",
) -> Merge:
    """`commit`, `base_branch` and `standing` are as the sender saw them.

    It waits a moment for the outcome.
    """
    actor.require_merger()
    if method not in set(MergeMethod):
        raise Invalid(f"Choose a method from: {', '.join(MergeMethod)}.", field="method")
    if when not in (When.NOW, When.EVEN_IF_RED, When.GREEN):
        raise Invalid("Choose whether to merge now or when it is green.")
    with change():
        pull = find_pull(pull_id)
        _require_mergeable(pull)
        merge = Merge(
            pull_request=pull,
            commit=commit,
            base_branch=base_branch,
            method=method,
            when=when,
            sender=actor.user,
            asked_by=actor.name,
        )
        if problem := _what_changed(merge, pull):
            raise Conflict(f"Nothing was merged. {problem}")
        if standing and standing != standing_of(pull):
            raise Conflict("Nothing was merged. Its item has since been moved or sent back.")
        if earlier := _owed(pull).first():
            if earlier.attempted_at or not earlier.is_unattended or when == When.GREEN:
                raise Conflict(f"{earlier.asked_by} has already asked for this merge.")
            earlier.update(state=State.DROPPED, ended_at=timezone.now())
        merge.save()
        pull.update(tend_at=timezone.now())
        if when == When.GREEN:
            _note(merge, f"Asked to merge {merge} when it is green")
    if wake("follow") and when != When.GREEN:
        unanswered = _owed(pull).filter(pk=merge.pk, problem="")
        deadline = time.monotonic() + ANSWER_WAIT_SECONDS
        while unanswered.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
    merge.refresh_from_db()
    if merge.state == State.DROPPED and merge.problem:
        raise AgentRefused(f"Nothing was merged. {merge.problem}")
    return merge


def standing_of(pull: PullRequest) -> str:
    """It changes when someone moves the item, or sends the work back to the agent."""
    session = in_charge_of(pull)
    status = session.item.status if session and session.item else ""
    return f"{status} {session.phase_since.timestamp()}" if session else "none"


def cancel_merge(*, actor: Actor, pull_id: int) -> None:
    actor.require_member()
    with change():
        pull = find_pull(pull_id)
        merge = _owed(pull).first()
        if pull.state == PullState.MERGED:
            raise Conflict(f"{pull} has already been merged.")
        if merge and merge.attempted_at:
            raise Conflict(f"The merge has gone to {label()}, so it can no longer be called off.")
        if merge:
            merge.update(state=State.DROPPED, ended_at=timezone.now(), problem="")
            _note(merge, f"Called off the merge of {merge}", actor=actor)


def _require_mergeable(pull: PullRequest) -> None:
    if pull.state == PullState.MERGED:
        raise Conflict(f"{pull} has already been merged.")
    if not (pull.is_open and pull.head_sha):
        raise Conflict(f"{pull} is closed." if pull.closed_at else f"{pull} has yet to be read.")
    if working := sessions_on(pull).open().first():
        raise Conflict(f"{working.profile.label} is at work on it. Wait for that, or stop it.")


# In the follower.


def carry_on(pull: PullRequest) -> datetime | None:
    """Give when to look again, if before its next read."""
    merge = _owed(pull).select_related("sender").first() or _by_policy(pull)
    if merge is None:
        return None
    merge.pull_request = pull
    if merge.due_at <= timezone.now() or not pull.is_open:
        try:
            _advance(merge, pull)
        except AgentError as error:
            _after_failure(merge, error)
    return merge.due_at if merge.is_owed and merge.due_at > timezone.now() else None


def _by_policy(pull: PullRequest) -> Merge | None:
    # After a refusal, such as for a second approval, it is tried again once anything has changed.
    refused = pull.merges.filter(commit=pull.head_sha, ended_at__gte=pull.changed_at)
    if not _meets_policy(pull) or refused.exists():
        return None
    with suppress(AgentError), following_forge() as forge:
        if approvers := _approvers(forge, pull):
            methods = forge.merge_methods(pull.repository.name) or [MergeMethod.MERGE]
            with change():
                return _owed(pull).first() or pull.merges.create(
                    commit=pull.head_sha,
                    base_branch=pull.base_branch,
                    method=methods[0],
                    when=When.APPROVED,
                    asked_by=f"{POLICY}, on the approval of {', '.join(approvers)}"[:200],
                )
    return None


def _meets_policy(pull: PullRequest) -> bool:
    """Anyone, even an assistant, can attach a pull request, so an attached one never does."""
    if pull.repository.merge_policy != MergePolicy.APPROVED or pull.attached_by:
        return False
    session = in_charge_of(pull) if pull.is_green and pull.approved_by else None
    if session is None or session.item is None or session.is_open or pull.misses(session.branch):
        return False
    # Someone here has asked for this commit to be changed, and the agent has left it as it was.
    if pull.fixes.filter(commit=pull.head_sha, round=None).exists():
        return False
    return session.item.status == Status.REVIEW and pull.forge == settings.FORGE


def _approvers(forge: Forge, pull: PullRequest) -> list[str]:
    return sorted(forge.writers(pull.repository.name, pull.number, pull.approved_by))


def _advance(merge: Merge, pull: PullRequest) -> None:
    # One that waits is judged by the follower's reads, and costs no request of its own.
    if merge.is_unattended and not merge.attempted_at and not _may_go(merge, pull):
        return
    repo = pull.repository.name
    with calling_forge() as forge:
        news.take(pull, forge.read_pull(repo, pull.number))
        if pull.is_open:
            merge.update(attempted_at=None)  # Whatever was sent has had no effect.
        if not _may_go(merge, pull):
            return
        if merge.when == When.APPROVED and not _approvers(forge, pull):
            _drop(merge)
            return
        if pull.draft:
            forge.mark_ready(repo, pull.number)
            if merge.is_unattended:  # Some checks start only now.
                merge.update(due_at=timezone.now() + pace.interval())
                return
        with change():
            if not _owed(pull).filter(pk=merge.pk).exists() or sessions_on(pull).open().exists():
                merge.update(due_at=timezone.now() + timedelta(seconds=settings.POLL_SECONDS))
                return
            merge.update(attempted_at=timezone.now())
        forge.merge(repo, pull.number, commit=merge.commit, method=MergeMethod(merge.method))
    with suppress(AgentError), calling_forge() as forge:
        news.take(pull, forge.read_pull(repo, pull.number))
    _conclude(merge)


def _may_go(merge: Merge, pull: PullRequest) -> bool:
    """One that never may is ended here."""
    if pull.state == PullState.MERGED and merge.attempted_at:
        _conclude(merge)
    elif pull.state == PullState.MERGED or (
        merge.when == When.APPROVED and not _meets_policy(pull)
    ):
        _drop(merge)
    elif problem := _what_changed(merge, pull) or _what_lapsed(merge, pull):
        _drop(merge, problem)
    else:
        return not merge.is_unattended or (pull.is_green and not sessions_on(pull).open().exists())
    return False


def _what_changed(merge: Merge, pull: PullRequest) -> str:
    if not pull.is_open:
        return f"{pull} has been closed."
    if pull.head_sha != merge.commit:
        return f"{pull} has a newer commit. Read that first."
    if pull.base_branch != merge.base_branch:
        return f"{pull} now goes into {pull.base_branch}."
    if merge.when == When.NOW and pull.is_red:
        return f"{pull} has turned red. Look at it first."
    return ""


def _what_lapsed(merge: Merge, pull: PullRequest) -> str:
    """Since it was asked for."""
    if merge.sender and not merge.sender.may_merge:
        return f"{merge.sender} may no longer merge."
    if pull.forge != settings.FORGE:
        return "The board now works with another forge."
    if not merge.is_unattended:
        return "The agent is at work on it again." if sessions_on(pull).open().exists() else ""
    session = in_charge_of(pull)
    kept = (Status.IN_PROGRESS, Status.REVIEW, Status.DONE)
    if session is None or (session.item and session.item.status not in kept):
        return "Its item was taken out of review."
    if merge.when == When.GREEN and (session.is_open or session.phase_since > merge.created_at):
        return "The work has since gone back to the agent."
    return ""


def _after_failure(merge: Merge, error: AgentError) -> None:
    now, problem = timezone.now(), str(error)
    if isinstance(error, AuthError | NotFound):
        problem += f" To merge, the token needs write access to {merge.pull_request.repository}."
    if error.delivery == Delivery.REFUSED or isinstance(error, NoKey):
        _drop(merge, problem)
    elif now - (merge.failing_since or now) >= timedelta(seconds=settings.UNCONFIRMED_SECONDS):
        doubt = f" Check on {label()} whether it went through." if merge.attempted_at else ""
        _drop(merge, f"We have given up. {problem}{doubt}")
    else:
        soon = timedelta(seconds=settings.POLL_SECONDS)
        is_quick = isinstance(error, NotYet) or not merge.failing_since
        with change():
            merge.update(
                problem=problem,
                failing_since=merge.failing_since or now,
                due_at=now + (soon if is_quick else pace.interval()),
            )


def _conclude(merge: Merge) -> None:
    with change():
        merge.update(state=State.MERGED, ended_at=timezone.now(), problem="")
        _note(merge, f"Merged {merge} ({merge.method})")
        if merge.pull_request.state != PullState.MERGED:
            merge.pull_request.update(due_at=timezone.now())


def _drop(merge: Merge, problem: str = "") -> None:
    """With no problem, there is nothing to tell: it is no longer wanted."""
    pull = merge.pull_request
    with change():
        if not _owed(pull).filter(pk=merge.pk).exists():
            return
        merge.update(state=State.DROPPED, ended_at=timezone.now(), problem=problem)
        if merge.attempted_at:  # A refusal can also mean that someone else has just merged it.
            pull.update(due_at=timezone.now())
        if not problem:
            return
        _note(merge, f"Did not merge {merge}. {problem}")
        session = in_charge_of(pull)
        if session and not session.is_open and (merge.is_unattended or merge.failing_since):
            session.undismiss()
            outbox.announce_pull(session, pull, "Not merged", {Topic.READY, Topic.RED}, problem)


def _note(merge: Merge, text: str, *, actor: Actor | None = None) -> None:
    session = in_charge_of(merge.pull_request) or sessions_on(merge.pull_request).first()
    actor = actor or Actor(name=merge.asked_by, role=Role.MEMBER)
    record(EventKind.MERGE, text, actor=actor, session=session)


def _owed(pull: PullRequest) -> QuerySet[Merge]:
    return pull.merges.filter(state=State.OWED)
