"""Empties the outbox. Each target has a lease of its own, so a dead one delays only itself."""

import logging
from datetime import timedelta

import httpx
from django.conf import settings
from django.utils import timezone

from backlog.core import keys
from backlog.core.changes import change
from backlog.core.workers import lease
from backlog.models import Channel, Notice
from backlog.models.notices import WEBHOOK
from backlog.notifications import apprise_urls

FIRST_RETRY = timedelta(seconds=5)
SLOWEST_RETRY = timedelta(minutes=15)
GIVE_UP_AFTER = timedelta(days=1)
KEEP_FOR = timedelta(days=30)
TIMEOUT_SECONDS = 10

logger = logging.getLogger(__name__)


class Undelivered(Exception):
    """The message is shown and logged, so it never holds the target's URL."""


def due_targets() -> set[str]:
    return set(Notice.objects.filter(due_at__lte=timezone.now()).values_list("target", flat=True))


def deliver_all(target: str) -> None:
    notices = Notice.objects.filter(target=target)
    with lease(f"notify:{target}") as held:
        if not held:
            return
        while notice := notices.filter(due_at__lte=timezone.now()).order_by("due_at", "pk").first():
            if not _attempt(notice):
                break
        Notice.objects.filter(due_at=None, created_at__lt=timezone.now() - KEEP_FOR).delete()


def _attempt(notice: Notice) -> bool:
    problem = ""
    try:
        if notice.target == WEBHOOK:
            _post_to_webhook(notice)
        else:
            _send_to_channel(notice)
    except (Undelivered, keys.KeyUnreadable, apprise_urls.UnusableUrl) as error:
        problem = str(error)
        logger.warning("notification %s to %s failed: %s", notice.pk, notice.target, problem)
    now = timezone.now()
    retry = problem and now - notice.created_at < GIVE_UP_AFTER
    pause = min(FIRST_RETRY * 2 ** min(notice.attempts, 10), SLOWEST_RETRY)
    with change():
        Notice.objects.filter(pk=notice.pk).update(
            attempts=notice.attempts + 1,
            attempted_at=now,
            problem=problem,
            due_at=now + pause if retry else None,
        )
    return not problem


def _post_to_webhook(notice: Notice) -> None:
    if not settings.WEBHOOK_URL:
        raise Undelivered("JULES_WATCH_WEBHOOK_URL is no longer set.")
    try:
        # Streamed, so that the answer's body is never read.
        with httpx.stream(
            "POST", settings.WEBHOOK_URL, json=notice.payload, timeout=TIMEOUT_SECONDS
        ) as response:
            if not response.is_success:
                raise Undelivered(f"The webhook answered with HTTP {response.status_code}.")
    except httpx.HTTPError as error:
        raise Undelivered(f"The webhook could not be reached ({type(error).__name__}).") from None


def _send_to_channel(notice: Notice) -> None:
    channel = Channel.objects.filter(pk=int(notice.target)).first()
    if channel is None:
        raise Undelivered("The channel has been removed.")
    if not apprise_urls.send(keys.read(channel.key_name), **notice.payload):
        raise Undelivered(f"{channel.service} refused the message or could not be reached.")
