"""Celery's entry point. A message names an agent or a target: the work is in the database."""

from celery import shared_task

from backlog.admin import expiry
from backlog.core import line
from backlog.core.workers import wake
from backlog.fleet.claims import note_silence
from backlog.history import discovery
from backlog.history.sync import is_copying, run_slice
from backlog.importing import recovery
from backlog.issues import watch
from backlog.models import AgentAccount, AgentRequest
from backlog.notifications import deliver
from backlog.pulls import news, opening
from backlog.pulls.follow import FOLLOWERS, due_repositories, follow_all
from backlog.queries.queue import load_queue
from backlog.sessions.poll import beat, needs_polling, poll_round
from backlog.sessions.read import READERS, due_for_reading, read_all
from backlog.sessions.send import has_work_to_send, send_all
from backlog.sessions.tell import finish_owed


@shared_task(name="backlog.tick")
def tick() -> None:
    beat()
    note_silence()
    queue = load_queue()
    for account in AgentAccount.objects.all():
        agent = account.agent
        if has_work_to_send(agent, queue):
            wake("send", agent)
        if needs_polling(account) or due_for_reading(agent).exists():
            wake("poll", agent)
        if AgentRequest.objects.due(agent).exists():
            wake("tell", agent)
        if is_copying(agent):
            wake("sync", agent)
    if opening.due().exists():
        wake("open_pulls")
    news.link_new()
    for _ in due_repositories()[:FOLLOWERS]:
        wake("follow")
    if watch.due().exists():
        wake("sync_issues")
    for target in deliver.due_targets():
        wake("notify", target)
    if recovery.is_needed():
        wake("recover_import")


@shared_task(name="backlog.recover_import")
def recover_import() -> None:
    recovery.recover()


@shared_task(name="backlog.remove_expired")
def remove_expired() -> None:
    expiry.remove_expired()
    line.repair()


@shared_task(name="backlog.notify")
def notify(target: str) -> None:
    deliver.deliver_all(target)


@shared_task(name="backlog.send")
def send(agent: str) -> None:
    send_all(agent)


@shared_task(name="backlog.poll")
def poll(agent: str) -> None:
    poll_round(agent)
    for _ in due_for_reading(agent).values("pk")[:READERS]:
        wake("read", agent)


@shared_task(name="backlog.read")
def read(agent: str) -> None:
    read_all(agent)


@shared_task(name="backlog.tell")
def tell(agent: str) -> None:
    finish_owed(agent)


@shared_task(name="backlog.open_pulls")
def open_pulls() -> None:
    opening.open_all()


@shared_task(name="backlog.follow")
def follow() -> None:
    follow_all()


@shared_task(name="backlog.sync_issues")
def sync_issues() -> None:
    watch.sync_all()


@shared_task(name="backlog.discover")
def discover(agent: str) -> None:
    discovery.scan(agent)


@shared_task(name="backlog.sync")
def sync(agent: str) -> None:
    run_slice(agent)
