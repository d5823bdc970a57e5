"""The places that notifications go, which admins look after, and each person's own."""

from collections.abc import Collection

from django.conf import settings

from backlog.core import keys
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_line, clean_text
from backlog.core.refusals import Conflict, Invalid, Missing
from backlog.models import Channel, EventKind, Notice, Topic
from backlog.notifications import apprise_urls, webhooks
from backlog.notifications.outbox import enqueue

# A dead channel can hold one worker thread, and polling needs the rest.
MOST_CHANNELS = 10
NAME_LIMIT = 60
URL_LIMIT = 2000


def add_channel(
    *, actor: Actor, url: str, topics: Collection[str], name: str = "", own: bool = False
) -> Channel:
    (actor.require_member if own else actor.require_admin)()
    owner = actor.user if own else None
    chosen = _clean_topics(topics)
    name = clean_line(name, field="name", limit=NAME_LIMIT)
    url = clean_text(url, field="url", limit=URL_LIMIT, required=True)
    try:
        service = webhooks.SERVICE if webhooks.is_plain(url) else apprise_urls.service_name(url)
    except apprise_urls.UnusableUrl as error:
        raise Invalid(str(error), field="url") from None
    with change():
        if owner and Channel.objects.filter(owner=owner).exists():
            raise Conflict("You have a channel already. Remove that first.")
        if not owner and Channel.objects.filter(owner=None).count() >= MOST_CHANNELS:
            raise Conflict(f"There can be {MOST_CHANNELS} channels at most. Remove one first.")
        channel = Channel.objects.create(
            name=name or service[:NAME_LIMIT], service=service, owner=owner
        )
    # A keychain may stop to ask, so this is outside the lock, while the channel hears nothing.
    keys.save(channel.key_name, url)
    with change():
        channel.topics = chosen
        channel.save(update_fields=["topics"])
        record(EventKind.SETTINGS, f"Added the notification channel “{channel}”", actor=actor)
    return channel


def choose_topics(*, actor: Actor, channel_id: int, topics: Collection[str]) -> None:
    actor.require_writing()
    with change():
        channel = _find(channel_id, actor)
        channel.topics = _clean_topics(topics)
        channel.save(update_fields=["topics"])
        record(EventKind.SETTINGS, f"Chose the events for the channel “{channel}”", actor=actor)


def switch_topic(*, actor: Actor, channel_id: int, topic: str, enabled: bool) -> None:
    """The other events stay as they are now, whatever the sender's page showed."""
    actor.require_writing()
    switched = set(_clean_topics([topic]))
    with change():
        now = set(_find(channel_id, actor).topics)
        topics = now | switched if enabled else now - switched
        choose_topics(actor=actor, channel_id=channel_id, topics=topics)


def send_test(*, actor: Actor, channel_id: int) -> None:
    """It goes through the outbox, so its arrival shows that the whole path works."""
    actor.require_writing()
    body = f"This is a test. Notifications from {settings.PUBLIC_URL} arrive here."
    with change():
        enqueue(_find(channel_id, actor).target, {"title": "Backlog Dispatcher", "body": body})


def remove_channel(*, actor: Actor, channel_id: int) -> None:
    actor.require_writing()
    with change():
        channel = _find(channel_id, actor)
        Notice.objects.filter(target=channel.target).delete()
        Channel.objects.filter(pk=channel.pk).delete()
        record(EventKind.SETTINGS, f"Removed the notification channel “{channel}”", actor=actor)
    keys.forget(channel.key_name)


def _find(channel_id: int, actor: Actor) -> Channel:
    channel = Channel.objects.filter(pk=channel_id).first()
    if not (channel and channel.owner_id and channel.owner_id == actor.user_id):
        actor.require_admin()
    if channel is None:
        raise Missing("That channel has been removed.")
    return channel


def _clean_topics(topics: Collection[str]) -> list[str]:
    if not set(topics) <= set(Topic.values):
        raise Invalid(f"Choose events from: {', '.join(Topic.values)}.", field="topics")
    return [topic for topic in Topic.values if topic in topics]
