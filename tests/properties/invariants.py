"""What must hold after every step, and what must hold once the faults have stopped."""

import re
from collections import Counter
from datetime import timedelta
from graphlib import TopologicalSorter
from itertools import pairwise

from django.utils import timezone

from backlog.core.refusals import AgentRefused
from backlog.models import (
    AgentAccount,
    AgentRequest,
    AgentSession,
    BacklogItem,
    Event,
    EventKind,
    Lease,
    Origin,
)
from backlog.queries.queue import Reason, load_queue
from backlog.states import Phase, Status
from tests.properties.agents import (
    COMPLETED,
    GIVEN_UP,
    STOPPABLE,
    UNFINISHED,
    UNHEARD_OF,
    has_vanished,
    is_alive,
)
from tests.properties.wiretap import MARKER
from tests.queues import entries, entries_called_for

COLUMN = {
    Phase.WAITING: Status.READY,
    Phase.SENDING: Status.IN_PROGRESS,
    **dict.fromkeys(UNFINISHED.values(), Status.IN_PROGRESS),
    Phase.NEEDS_REVIEW: Status.REVIEW,
    Phase.DONE: Status.REVIEW,
    Phase.MERGED: Status.DONE,
    Phase.CLOSED: Status.READY,
    Phase.FAILED: Status.READY,
    Phase.STOPPED: Status.READY,
}
NEEDS_A_REASON = (Phase.DONE, Phase.CLOSED, Phase.FAILED, Phase.STOPPED)
DELIVERED = (Phase.NEEDS_REVIEW, Phase.DONE, Phase.MERGED, Phase.CLOSED)
MESSAGE = re.compile(r"Message \d+")


def nothing_is_sent_twice(agents):
    tasks = [task for _, task in agents.tasks()]
    sent = Counter(marker for task in tasks for marker in MARKER.findall(task.prompt))
    texts = [text for task in tasks for text in (task.prompt, *getattr(task, "messages", ()))]
    sent.update(message for text in texts for message in MESSAGE.findall(text))
    assert max(sent.values(), default=1) == 1, sent


def a_refusal_changes_no_item(refusal, before, *, since):
    """Unless the agent said no to a recorded task, or may have heard us after all."""
    told = Event.objects.filter(pk__gt=since)
    if told.exists() and not told.exclude(actor="").exists():
        return  # It was refused for news that the check itself brought.
    if not isinstance(refusal, AgentRefused) or "was not delivered" in str(refusal):
        assert list(BacklogItem.objects.values()) == before, f"an item changed despite: {refusal}"


def items_follow_their_sessions(placed):
    """`placed` has the column of each item that a person has moved since its session began."""
    for session in AgentSession.objects.open().exclude(item=None).select_related("item"):
        assert session.item.latest_session_id == session.pk, f"{session} is not its item's latest"
        assert session.item.status == COLUMN[session.phase], f"{session.item} is mislabelled"
        placed.pop(session.item_id, None)
    for item in BacklogItem.objects.select_related("latest_session"):
        session = item.latest_session
        if item.moved_by_person or session is None:
            assert item.status == placed.get(item.pk, item.status), f"{item} left its column"
        else:
            assert item.status == _column(session), f"{item} is mislabelled"


def _column(session):
    """A follow-up that is cut short leaves its item in Review while the pull request is open."""
    if session.phase in (Phase.FAILED, Phase.STOPPED) and session.pull_request_url:
        on_it = Event.objects.filter(session__pull_request_url=session.pull_request_url)
        is_closed = session.pull_request and session.pull_request.state == "closed"
        if on_it.filter(phase=Phase.NEEDS_REVIEW).exists() and not is_closed:
            return Status.REVIEW
    return COLUMN[session.phase]


def counters_count_a_dispatch_once():
    expected = Counter()
    ours = AgentSession.objects.filter(origin=Origin.HERE).prefetch_related("events")
    for session in ours.exclude(custom_prompt__startswith="Message"):
        phases = [event.phase for event in session.events.all()]
        endings = [phase for phase in phases if phase in (*DELIVERED, Phase.FAILED)]
        expected[session.agent, "dispatched"] += bool(session.remote_id or Phase.QUEUED in phases)
        expected[session.agent, "completed"] += any(phase in DELIVERED for phase in endings)
        expected[session.agent, "failed"] += endings[:1] == [Phase.FAILED]
    for account in AgentAccount.objects.all():
        for what in ("dispatched", "completed", "failed"):
            count = getattr(account, f"{what}_count")
            assert count == expected[account.agent, what], f"{account} has {count} {what}"


def sessions_account_for_themselves(agents):
    for session in AgentSession.objects.filter(history=False):
        if session.phase in NEEDS_A_REASON:
            assert session.note, f"{session} is {session.phase} with no reason"
        if session.phase in (Phase.WAITING, Phase.SENDING):
            assert not session.remote_id, f"{session} is {session.phase}, but has started"
        elif session.is_open:
            assert session.remote_id, f"{session} is {session.phase}, but never started"
        if session.phase in (Phase.NEEDS_REVIEW, Phase.MERGED, Phase.CLOSED):
            pull = agents.github.pull(session.pull_request_url)
            assert pull.merged_at or session.phase != Phase.MERGED, f"{session} is not merged"


def history_tells_each_change_once():
    story = {}
    told = Event.objects.exclude(phase="") | Event.objects.filter(kind=EventKind.MESSAGE)
    for session_id, phase in told.values_list("session", "phase"):
        story.setdefault(session_id, []).append(phase or "message")
    for pk, phase in AgentSession.objects.filter(origin=Origin.HERE).values_list("pk", "phase"):
        phases = [step for step in story[pk] if step != "message"]
        assert phases[-1] == phase, f"session {pk} became {phase} with no event"
        assert all(a != b for a, b in pairwise(phases)), f"session {pk} repeats itself: {phases}"
        assert Phase.MERGED not in phases[:-1], f"session {pk} left Merged: {phases}"
        for before, after in pairwise(story[pk]):
            if before == Phase.STOPPED:
                assert after in ("message", Phase.MERGED), f"session {pk} reopened by itself"


def nothing_waits_for_itself():
    order = TopologicalSorter()
    for link in BacklogItem.blocked_by.through.objects.all():
        order.add(link.from_backlogitem_id, link.to_backlogitem_id)
    order.prepare()


def the_queue_is_in_step():
    assert entries() == entries_called_for()


def no_lease_outlives_its_work():
    assert not Lease.objects.exists()


def disagreements(agents):
    """Where the board is not yet as the agents and GitHub have it."""
    for wait in load_queue().waits:
        if wait.reason not in (Reason.BLOCKED, Reason.STRANDED, Reason.DAILY, Reason.SLOTS):
            yield f"{wait.session} is still queued: {wait.text}"
    for session in AgentSession.objects.filter(history=False).exclude(phase=Phase.WAITING):
        if session.phase not in (fitting := _fitting_phases(session, agents)):
            yield f"{session} is {session.phase}, not {' or '.join(fitting)}"
    for session in AgentSession.objects.given_up().filter(remote_id=""):
        for _, task in agents.tasks():
            if str(session.marker) in task.prompt and not has_vanished(task):
                yield f"{session} started, and was never found"
    for request in AgentRequest.objects.owed():
        yield f"{request} is still owed"
    for session in AgentSession.objects.filter(phase=Phase.STOPPED, account__in=STOPPABLE):
        task = agents.task_of(session)
        if task and is_alive(task) and not _may_outlive_its_stop(session):
            yield f"{session} was stopped, and is still {task.state}"
    for item in BacklogItem.objects.filter(latest_session__pull_request_url__gt=""):
        session = item.latest_session
        is_open = agents.github.pull(session.pull_request_url).state == "open"
        if item.status == Status.REVIEW and not (is_open or item.moved_by_person):
            yield f"{item} is in Review for a pull request that is not open"


def _may_outlive_its_stop(session):
    """Someone brought it back, or the agent was out of reach for the whole day that we try."""
    yesterday = timezone.now() - timedelta(days=1)
    unheard = session.requests.stops().exclude(problem="").filter(created_at__lt=yesterday)
    since = session.events.filter(created_at__gte=session.phase_since)
    return unheard.exists() or since.filter(text__startswith="Unarchived").exists()


def _fitting_phases(session, agents):
    task = agents.task_of(session)
    url = session.pull_request_url
    if task and not has_vanished(task) and session.phase not in (Phase.FAILED, Phase.STOPPED):
        url = url if session.phase == Phase.MERGED else agents.pull_request_of(task) or url
    pull = agents.github.pull(url) if url else None
    if pull and pull.merged_at:
        return [Phase.MERGED]
    delivered = [Phase.NEEDS_REVIEW if pull.state == "open" else Phase.CLOSED] if pull else []
    ended = [Phase.FAILED, Phase.STOPPED, *(delivered or [Phase.DONE])]
    if session.phase == Phase.STOPPED or task is None or has_vanished(task):
        return ended
    watched = session.watch_until and session.watch_until > timezone.now()
    if session.phase == Phase.FAILED and not (watched and task.state in COMPLETED):
        return ended
    if task.state == UNHEARD_OF:
        return list(UNFINISHED.values())
    if task.state == "CREATING":  # Cursor's list shows it as already at work.
        return [Phase.QUEUED, Phase.RUNNING]
    if task.state in COMPLETED and _ended_asking(task):
        lapsed = [Phase.DONE] if session.item is None else []
        return delivered or [Phase.NEEDS_REPLY, *lapsed]
    if task.state in COMPLETED:
        return delivered or [Phase.NEEDS_APPROVAL if _awaits_approval(task) else Phase.DONE]
    return [(UNFINISHED | GIVEN_UP)[task.state]]


def _ended_asking(task):
    return hasattr(task, "run") and task.run.result.endswith("?") and not task.archived


def _awaits_approval(task):
    return getattr(task, "plan_expired", False) and not task.outputs
