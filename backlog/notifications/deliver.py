"""Empties the outbox. Each target has a lease of its own, so a dead one delays only itself."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from backlog.core import keys
from backlog.core.changes import change
from backlog.core.workers import lease
from backlog.models import Channel, Notice
from backlog.models.notices import WEBHOOK
from backlog.notifications import apprise_urls, webhooks
from backlog.notifications.failures import Unanswered, Undelivered

FIRST_RETRY = timedelta(seconds=5)
SLOWEST_RETRY = timedelta(minutes=15)
GIVE_UP_AFTER = timedelta(days=1)
PERSONAL_LANES = 4

logger = logging.getLogger(__name__)


def due_targets() -> set[str]:
    return set(Notice.objects.filter(due_at__lte=timezone.now()).values_list("target", flat=True))


def deliver_all(target: str) -> None:
    notices = Notice.objects.filter(target=target)
    with lease(f"notify:{target}") as held, _lane(target) as has_room:
        if not (held and has_room):
            return
        while notice := notices.filter(due_at__lte=timezone.now()).order_by("due_at", "pk").first():
            if not _attempt(notice):
                break


@contextmanager
def _lane(target: str) -> Iterator[bool]:
    """There may be any number of people's own channels, and each dead one would hold a thread."""
    if target == WEBHOOK or Channel.objects.filter(pk=int(target), owner=None).exists():
        yield True
        return
    for lane in range(PERSONAL_LANES):
        with lease(f"notify-own:{lane}") as ours:
            if ours:
                yield True
                return
    yield False


def _attempt(notice: Notice) -> bool:
    """Say whether the target is fit for another."""
    row = Notice.objects.filter(pk=notice.pk)
    if row.overtaken().exists():
        with change():
            row.update(due_at=None)
        return True
    problem, may_repeat = "", False
    try:
        if notice.target == WEBHOOK:
            _post_to_webhook(notice)
        else:
            _send_to_channel(notice)
    except (Undelivered, keys.KeyUnreadable, apprise_urls.UnusableUrl) as error:
        problem, may_repeat = str(error), not isinstance(error, Unanswered)
        logger.warning("notification %s to %s failed: %s", notice.pk, notice.target, problem)
    now = timezone.now()
    retry = may_repeat and now - notice.created_at < GIVE_UP_AFTER
    pause = min(FIRST_RETRY * 2 ** min(notice.attempts, 10), SLOWEST_RETRY)
    with change():
        row.update(
            attempts=notice.attempts + 1,
            attempted_at=now,
            problem=problem,
            due_at=now + pause if retry else None,
        )
    return not problem


def _post_to_webhook(notice: Notice) -> None:
    if not settings.WEBHOOK_URL:
        raise Undelivered("JULES_WATCH_WEBHOOK_URL is no longer set.")
    webhooks.post(settings.WEBHOOK_URL, notice.payload)


def _send_to_channel(notice: Notice) -> None:
    channel = Channel.objects.filter(pk=int(notice.target)).first()
    if channel is None:
        raise Undelivered("The channel has been removed.")
    url, message = keys.read(channel.key_name), notice.payload
    if channel.service == webhooks.SERVICE:
        # Most chat services that take a webhook show `text`.
        webhooks.post(url, {**message, "text": f"{message['title']}\n{message['body']}"})
    else:
        apprise_urls.send(url, **message)
