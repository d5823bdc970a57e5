"""What to tell people. These only fill the outbox, inside the change that they tell of."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.template.defaultfilters import pluralize

from backlog import states
from backlog.agents.protocol import Profile
from backlog.core.workers import wake
from backlog.models import AgentSession, Channel, Event, Notice, PullRequest, Topic, User
from backlog.models.notices import WEBHOOK
from backlog.queries.pull_requests import facts_of
from backlog.states import Phase
from backlog.text.plain_text import inert

TOPIC_FOR: dict[str, Topic] = {
    **dict.fromkeys(states.WAITS_ON_PERSON, Topic.NEEDS_YOU),
    **dict.fromkeys(states.COMPLETED, Topic.READY),
    Phase.FAILED: Topic.FAILED,
}


def announce(session: AgentSession) -> None:
    """Tell of the phase that the session has just entered, if it is one that people follow."""
    topic = TOPIC_FOR.get(session.phase)
    if topic is None or session.history:
        return
    if topic == Topic.READY and session.pull_request:
        announce_pull(session, session.pull_request, Phase(session.phase).label, {topic})
        return
    title = session.item.title if session.item else session.title
    page = f"/items/{session.item_id}/" if session.item_id else "/inbox/"
    heading = f"{session.profile.label}: {Phase(session.phase).label}"
    _tell_channels(
        {topic},
        heading,
        lines=[title, session.note],
        page=page,
        owner_id=session.owner_id,
        session_id=session.pk,
    )
    if topic == Topic.NEEDS_YOU:
        _tell_webhook_of(session, session.title or title)


def announce_pull(
    session: AgentSession, pull: PullRequest, news: str, topics: Collection[str], detail: str = ""
) -> None:
    item = session.item
    owner = item.assignee.username if item and item.assignee else session.sent_by
    lines = [
        item.title if item else session.title,
        " · ".join([pull.name, *(fact.text for fact in facts_of(pull))]),
        session.note,
        detail,
        owner and f"Owner: {owner}",
    ]
    page = f"/items/{session.item_id}/" if item else "/inbox/"
    heading = f"{session.profile.label}: {news}"
    _tell_channels(
        topics,
        heading,
        lines=lines,
        link=pull.url,
        page=page,
        owner_id=session.owner_id,
        session_id=session.pk,
    )


def announce_mention(person: User, note: Event) -> None:
    lines = [note.item.title if note.item else "", f"{note.actor}: {note.text}"]
    page = f"/items/{note.item_id}/"
    _tell_channels(
        {Topic.MENTION}, "You were mentioned", lines=lines, page=page, owner_id=person.pk
    )


def announce_first_scan(profile: Profile, sessions: Iterable[AgentSession]) -> None:
    """One summary, in place of a notification for each session that was already there."""
    news = [session for session in sessions if session.phase in TOPIC_FOR and not session.history]
    counts = Counter(Phase(session.phase).label for session in news)
    _tell_channels(
        {TOPIC_FOR[session.phase] for session in news},
        f"{profile.label}: found {len(news)} session{pluralize(len(news))} started elsewhere",
        lines=[f"{label}: {count}" for label, count in counts.items()],
        page="/inbox/",
    )
    match [session for session in news if session.waits_on_person]:
        case [only]:
            _tell_webhook_of(only, only.title)
        case [first, *_] as waiting:
            title = f"{len(waiting)} {profile.label} sessions are waiting on a person"
            inbox = f"{settings.PUBLIC_URL}/inbox/"
            _tell_webhook(first.remote_id, title, first.remote_state, inbox)


def announce_key_rejected(profile: Profile) -> None:
    _tell_channels(
        {Topic.KEY_REJECTED},
        f"{profile.label}: {states.RECONNECT_REQUIRED}",
        lines=[f"{profile.label} rejected the {profile.service.key_label}. Save a new one."],
        page=f"/settings/agents/{profile.name}/",
        account_id=profile.name,
    )


def _tell_channels(
    topics: Collection[str],
    heading: str,
    *,
    lines: list[str],
    page: str,
    link: str = "",
    owner_id: int | None = None,
    **subject: int | str,
) -> None:
    """The heading becomes a subject or a header, so it holds our own words alone."""
    body = "\n".join(filter(None, [*map(inert, lines), link, settings.PUBLIC_URL + page]))
    for channel in Channel.objects.filter(Q(owner=None) | Q(owner=owner_id or 0)):
        if {*topics} & {*channel.topics} & {*channel.possible_topics}:
            enqueue(channel.target, {"title": heading, "body": body}, **subject)


def _tell_webhook_of(session: AgentSession, title: str) -> None:
    _tell_webhook(
        session.remote_id, title, session.remote_state, session.url, session_id=session.pk
    )


def _tell_webhook(remote_id: str, title: str, state: str, url: str, **subject: int) -> None:
    if settings.WEBHOOK_URL:
        enqueue(WEBHOOK, {"id": remote_id, "title": title, "state": state, "url": url}, **subject)


def enqueue(target: str, payload: dict[str, str], **subject: int | str) -> None:
    Notice.objects.create(target=target, payload=payload, **subject)
    transaction.on_commit(partial(wake, "notify", target))
