"""The part of `long_queue.py` that runs inside the board's own `dispatcher shell`."""

from django.db import connection

from backlog import tasks
from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    Lease,
    QueueEntry,
    Repository,
    Runner,
)
from backlog.sessions.consent import grant_consent
from backlog.sessions.send import send_all
from backlog.sessions.stop import stop_session
from backlog.states import Phase, Priority, Status
from benchmarks.board import milliseconds
from benchmarks.long_queue import AGENT, REPO
from tests.queues import queue_up

HELD_REPO = "acme/held"


def grow(*, length: int) -> int:
    """Give the last item. At the head, a third is blocked and a third is held for review."""
    with change():
        if not Runner.objects.exists():
            _prepare()
        free, held = ([Repository.objects.ensure(name)] for name in (REPO, HELD_REPO))
        third = (missing := length - QueueEntry.objects.count()) // 3
        blocker = BacklogItem.objects.create(title="First this")
        queue_up(missing - 2 * third, agent=AGENT, repositories=free, priorities=(3, 4, 5))
        queue_up(
            third, agent=AGENT, repositories=free, priorities=[Priority.URGENT], blocker=blocker
        )
        queue_up(third, agent=AGENT, repositories=held, priorities=[Priority.HIGH])
    if connection.vendor == "postgresql":
        # As it would by itself, long before people had queued so many.
        connection.cursor().execute("VACUUM ANALYZE")
    return QueueEntry.objects.reverse()[0].pk


def time_the_workers(*, samples: int) -> dict[str, list[float]]:
    ticks = [milliseconds(tasks.tick) for _ in range(samples)]
    return {"idle tick": ticks, "starting the next": [_start_one() for _ in range(samples)]}


def _start_one() -> float:
    """The server's own sender may get there first, and then that try does not count."""
    account = AgentAccount.objects.filter(pk=AGENT)
    while True:
        account.update(max_concurrent=1)
        taken = milliseconds(lambda: send_all(AGENT))
        account.update(max_concurrent=0)
        is_ours = not Lease.objects.filter(name=f"send:{AGENT}").exists()
        started = list(AgentSession.objects.holding_a_slot().filter(account=AGENT))
        for session in started:
            stop_session(actor=Actor.shell(), session_id=session.pk)
        if started and is_ours:
            return taken


def _prepare() -> None:
    account, _ = AgentAccount.objects.update_or_create(
        agent=AGENT, defaults={"enabled": True, "max_concurrent": 0, "max_daily": 1000}
    )
    # Never heard from, so it is never found to have fallen silent.
    offer = {"hosts": list(account.profile.hosts), "models": []}
    Runner.objects.create(name="box", online=True, offers={AGENT: offer})
    for name in (REPO, HELD_REPO):
        grant_consent(actor=Actor.shell(), repo=name, agent=AGENT)
    held = Repository.objects.ensure(HELD_REPO)
    held.review_limit = 1
    held.save()
    item = BacklogItem.objects.create(title="Awaits review", status=Status.REVIEW, repository=held)
    item.latest_session = AgentSession.objects.create(
        account=account, item=item, repository=held, phase=Phase.NEEDS_REVIEW
    )
    item.save()
    # So that the cards at the top of Ready are queued ones.
    BacklogItem.objects.filter(status=Status.READY).update(status=Status.IDEA)
