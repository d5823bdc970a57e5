"""What the lifecycle's table asks about a session, and what its moves set off.

An effect runs inside the move's change, and is given the session and the phase that it left.
The first line of each docstring goes into docs/architecture.md.
"""

from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from backlog import states
from backlog.agents.protocol import Capability
from backlog.core.changes import record
from backlog.core.status import set_status
from backlog.forge.types import PullState
from backlog.models import (
    AgentAccount,
    AgentRequest,
    AgentSession,
    BacklogItem,
    EventKind,
    Origin,
    PullRequest,
    Topic,
)
from backlog.notifications import outbox
from backlog.queries import forge
from backlog.states import Phase, Status

LATE_RESULT_WINDOW = timedelta(days=1)
# How long an agent may take to act on a stop.
STOPPING_TIME = timedelta(minutes=1)

Effect = Callable[[AgentSession, Phase], None]


# With every move.


def follow_session(session: AgentSession) -> None:
    """Give an item the status that its latest session calls for, unless a person moved it."""
    if item := BacklogItem.objects.filter(latest_session=session, moved_by_person=False).first():
        set_status(item, status_for(session))


def status_for(session: AgentSession) -> Status:
    """A follow-up that fails or is stopped takes nothing from the pull request before it."""
    if session.phase in states.CUT_SHORT and not session.is_follow_up and has_delivered(session):
        return Status.REVIEW
    if session.is_merged_elsewhere:
        return Status.REVIEW
    return states.STATUS_FOR[Phase(session.phase)]


def has_delivered(session: AgentSession) -> bool:
    """Whether its pull request has come up for review before, and has not been closed."""
    if not session.pull_request_url:
        return False
    closed = PullRequest.objects.filter(sessions=session, state=PullState.CLOSED)
    delivered = session.is_follow_up or session.events.filter(phase=Phase.NEEDS_REVIEW).exists()
    return delivered and not closed.exists()


def count_ending(session: AgentSession, phase: Phase) -> None:
    """Once for a dispatch, however many follow-ups it has."""
    earlier: tuple[Phase, ...]
    if phase in states.DELIVERED:
        counter, earlier = "completed_count", states.DELIVERED
    elif phase == Phase.FAILED:
        counter, earlier = "failed_count", (*states.DELIVERED, Phase.FAILED)
    else:
        return
    is_dispatch = session.origin == Origin.HERE and not session.is_follow_up
    if is_dispatch and not session.events.filter(phase__in=earlier).exists():
        AgentAccount.objects.filter(pk=session.agent).update(**{counter: F(counter) + 1})


# Conditions.


def came_from_queue(session: AgentSession) -> bool:
    """It came from the queue."""
    return session.queued_at is not None


def is_steered(session: AgentSession) -> bool:
    """The agent has not reacted to a message or approval."""
    return session.is_steered


def is_from_elsewhere(session: AgentSession) -> bool:
    """It was started elsewhere, and its item, if it has one, has no newer session."""
    is_latest = session.item is None or session.item.latest_session_id == session.pk
    return session.origin == Origin.ELSEWHERE and is_latest


def takes_late_result(session: AgentSession) -> bool:
    """We gave up on it, or it was started elsewhere."""
    return session.is_given_up or is_from_elsewhere(session)


def may_reopen(session: AgentSession) -> bool:
    """We gave up on it within its max runtime, and nothing has become of its item since."""
    if session.archived:
        return False
    if not session.is_given_up:
        return is_from_elsewhere(session)
    item = BacklogItem.objects.filter(latest_session=session)
    untouched = item.filter(status__in=(Status.READY, status_for(session)))
    return not is_overdue(session) and untouched.exists()


def may_be_stopped_again(session: AgentSession) -> bool:
    """It is still alive, at an agent that can be stopped."""
    return session.still_alive and session.profile.can(Capability.STOP)


def is_overdue(session: AgentSession) -> bool:
    limit = timedelta(seconds=settings.MAX_RUNTIME_SECONDS)
    return session.origin == Origin.HERE and session.runtime > limit


# Effects.


def announce(session: AgentSession, _: Phase) -> None:
    """Notifies the channels, once for a pull request, and of an open one after its checks."""
    later = session.siblings().filter(is_follow_up=True, pk__gt=session.pk, phase=session.phase)
    if later.exists():
        return
    if session.phase == Phase.NEEDS_REVIEW and _can_see_checks(session):
        pull, now = PullRequest.objects.ensure(session.pull_request_url), timezone.now()
        pull.update(news_owed_at=now, tend_at=now)
        session.update(pull_request=pull)
    elif session.phase == Phase.MERGED and session.pull_request:
        _announce_merge(session, session.pull_request)
    else:
        outbox.announce(session)


def _can_see_checks(session: AgentSession) -> bool:
    is_ours = forge.parse_pull_request(session.pull_request_url) is not None
    return is_ours and not session.history and forge.has_token()


def _announce_merge(session: AgentSession, pull: PullRequest) -> None:
    if session.is_merged_elsewhere:
        topics = {Topic.MERGED, Topic.RED}
        outbox.announce_pull(session, pull, "Merged into another branch", topics)
    else:
        outbox.announce_pull(session, pull, Phase.MERGED.label, {Topic.MERGED})


def end_rounds(session: AgentSession, _: Phase) -> None:
    """Ends the fix rounds on its pull request."""
    going = PullRequest.objects.filter(sessions=session, rounds_ended="")
    going.update(rounds_ended="A person stopped the agent.")


def await_reaction(session: AgentSession, left: Phase) -> None:
    """Makes it steered: the agent's earlier state is ignored until it does something new."""
    if not session.is_steered:
        now = timezone.now()
        # By the later of the two clocks, so that nothing already logged looks like a reaction.
        session.update(steered_at=max(now, session.last_activity_at or now), steered_from=left)


def watch(session: AgentSession, _: Phase) -> None:
    """Makes it given up, if it may have started: the agent is asked about it for a day."""
    if session.may_have_started:
        session.update(watch_until=timezone.now() + LATE_RESULT_WINDOW)


def stop_watching(session: AgentSession, _: Phase) -> None:
    """Takes it as over at the agent too, so that no stop is owed."""
    if session.still_alive:
        session.update(note=f"{session.note} It has since ended.".strip())
    session.update(watch_until=None, still_alive=False)
    session.requests.stops().drop()


def flag_alive(session: AgentSession, _: Phase) -> None:
    """Lists it in the inbox as still alive, unless it is archived or has just been stopped."""
    if session.still_alive or session.archived or not session.is_given_up:
        return
    if not session.requests.stops().filter(created_at__gt=timezone.now() - STOPPING_TIME).exists():
        session.update(still_alive=True)
        text = f"A session that ended here is still alive at {session.profile.label}"
        record(EventKind.SESSION, f"{text}: {session.url}".removesuffix(": "), session=session)


def owe_stop(session: AgentSession, left: Phase) -> None:
    """Records that the agent must be told to stop, if its id for the task is known."""
    if session.exists_at_agent:
        owe_late_stop(session, left)


def owe_late_stop(session: AgentSession, _: Phase) -> None:
    """Records that the agent must be told to stop a task that has only now turned up."""
    session.requests.update_or_create(
        kind=AgentRequest.Kind.STOP,
        state=AgentRequest.State.OWED,
        defaults={"due_at": timezone.now()},
    )


def free_quota(session: AgentSession, _: Phase) -> None:
    """Gives back its share of the daily cap, if it was unsent."""
    if not session.may_have_started:
        session.update(counted_at=None)


def never_started(session: AgentSession, _: Phase) -> None:
    """Gives back its share of the daily cap, and stops looking for it."""
    session.update(counted_at=None, watch_until=None, still_alive=False)
    session.poll.update(read_due_at=None)


def reclaim_item(session: AgentSession, _: Phase) -> None:
    """Has its item follow it again, even if a person had put that in Ready."""
    item = BacklogItem.objects.filter(latest_session=session)
    item.filter(status__in=(Status.READY, Status.REVIEW)).update(moved_by_person=False)


def leave_inbox(session: AgentSession, _: Phase) -> None:
    """Takes it out of the inbox."""
    session.update(dismissed=True)


def hand_back(session: AgentSession, _: Phase) -> None:
    """If it had taken over a pull request, returns the item to the session that delivered it."""
    if not session.is_follow_up:
        return
    started = session.siblings().exclude(remote_id="").order_by("pk")
    earlier = started.filter(phase=Phase.NEEDS_REVIEW).last() or started.last()
    if earlier is None:
        return
    ending = "failed" if session.phase == Phase.FAILED else "was stopped"
    text = f"The follow-up {ending}. {session.note}".strip()
    if earlier.phase == Phase.NEEDS_REVIEW:
        earlier.update(note=text)
    earlier.undismiss()
    if not (session.remote_id or session.is_given_up):
        unlinked = {f"pull_request_{name}": "" for name in ("url", "title", "description")}
        session.update(pull_request_id=None, **unlinked)
        session.other_pull_requests.clear()
    BacklogItem.objects.filter(latest_session=session).update(latest_session=earlier)
    record(EventKind.SESSION, text, session=earlier)
    follow_session(earlier)
