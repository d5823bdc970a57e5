"""Celery's door. A message names an agent or a target: what there is to do is in the database."""

from celery import shared_task

from backlog.engine import (
    claims,
    discovery,
    heartbeat,
    history,
    notifying,
    opening,
    polling,
    pull_news,
    pull_requests,
    reading,
    sending,
)
from backlog.models import AgentAccount
from backlog.operations.waking import wake
from backlog.queries.queue import load_queue


@shared_task(name="backlog.tick")
def tick() -> None:
    heartbeat.beat()
    claims.note_silence()
    queue = load_queue()
    for account in AgentAccount.objects.all():
        agent = account.agent
        if sending.is_due(agent, queue):
            wake("send", agent)
        if polling.is_due(account) or reading.due(agent).exists():
            wake("poll", agent)
        if history.is_running(agent):
            wake("sync", agent)
    if opening.due().exists():
        wake("open_pulls")
    pull_news.link_new()
    for _ in pull_requests.due_repositories()[: pull_requests.FOLLOWERS]:
        wake("follow")
    for target in notifying.due_targets():
        wake("notify", target)


@shared_task(name="backlog.notify")
def notify(target: str) -> None:
    notifying.deliver_all(target)


@shared_task(name="backlog.send")
def send(agent: str) -> None:
    sending.send_all(agent)


@shared_task(name="backlog.poll")
def poll(agent: str) -> None:
    polling.poll(agent)
    for _ in reading.due(agent).values("pk")[: reading.READERS]:
        wake("read", agent)


@shared_task(name="backlog.read")
def read(agent: str) -> None:
    reading.read_all(agent)


@shared_task(name="backlog.open_pulls")
def open_pulls() -> None:
    opening.open_all()


@shared_task(name="backlog.follow")
def follow() -> None:
    pull_requests.follow_all()


@shared_task(name="backlog.discover")
def discover(agent: str) -> None:
    discovery.scan(agent)


@shared_task(name="backlog.sync")
def sync(agent: str) -> None:
    history.run_slice(agent)
