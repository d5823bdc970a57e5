"""Fills a board as years of use would. It runs inside the board's own `dispatcher shell`."""

import random
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import cycle, islice, pairwise

from django.conf import settings
from django.db import connection, transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from backlog.agents.protocol import Capability
from backlog.agents.registry import PROFILES
from backlog.core.actors import Actor
from backlog.management.base import migrate_if_needed
from backlog.models import (
    Activity,
    AgentAccount,
    AgentSession,
    BacklogItem,
    EgressConsent,
    Event,
    EventKind,
    Label,
    PullRequest,
    Repository,
    Role,
    User,
)
from backlog.people.tokens import create_token
from backlog.states import Phase, Priority, Status
from benchmarks.account import REPOSITORIES
from benchmarks.words import sentence

# A column of each, so that even a small board has full columns.
FIRST = [Status.IDEA, Status.READY, Status.REVIEW, Status.DONE] * 20
REST = [Status.IDEA] * 3 + [Status.READY] * 2 + [Status.DONE] * 4 + [Status.ARCHIVED]
PAST_AGENT = "copilot"
# What each agent calls a session that is at work.
WORKING = {"copilot": "in_progress", "cursor": "RUNNING"}
ACTIVITIES = 50
BATCH = 500
LONG_AGO = timezone.now() - timedelta(days=30)

# Its id at the agent, its repository, its URL and when it started.
OpenSession = tuple[str, str, str, str]

chance = random.Random(0)


def fill(*, items: int) -> None:
    """All that does not depend on a running simulator, so that it can be copied."""
    migrate_if_needed()
    _fill(items)
    if connection.vendor == "postgresql":
        # As autovacuum would have long since, and otherwise would in the middle of a measure.
        connection.cursor().execute("VACUUM ANALYZE")


@transaction.atomic
def put_to_work(*, agent: str, remote: Sequence[OpenSession]) -> dict[str, object]:
    """Switch the agent on, with its open sessions. Give the cookies and the token that sign in."""
    # The one first look for sessions started elsewhere is long past.
    settled = {"max_concurrent": 1000, "max_daily": 10_000, "scanned_at": timezone.now()}
    AgentAccount.objects.update_or_create(agent=agent, defaults={"enabled": True, **settled})
    people = list(User.objects.order_by("pk"))
    repositories = {name: Repository.objects.ensure(name) for name in REPOSITORIES}
    for repository in repositories.values():
        EgressConsent.objects.create(repository=repository, agent=agent, granted_by="admin")
    items = _add([(Status.IN_PROGRESS, repositories[repo]) for _, repo, _, _ in remote], people)
    _start(agent, items, remote)
    _link_latest(BacklogItem.objects.filter(status=Status.IN_PROGRESS))

    client, name = Client(), settings.SESSION_COOKIE_NAME
    client.force_login(people[0])
    token = create_token(actor=Actor.shell(), user=people[0])
    return {"cookies": {name: client.cookies[name].value}, "token": token}


def stop_discovery() -> None:
    AgentAccount.objects.update(discovers=False)


def count_queries(*, path: str) -> int:
    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.earliest("pk"))
    with CaptureQueriesContext(connection) as queries:
        assert client.get(path).status_code == 200
    return len(queries)


@transaction.atomic
def _fill(items: int) -> None:
    AgentAccount.objects.create(agent=PAST_AGENT)
    people = [User.objects.create(username=f"member-{n}", role=Role.ADMIN) for n in range(10)]
    repositories = [Repository.objects.ensure(name) for name in REPOSITORIES]
    Label.objects.bulk_create(Label(name=f"area-{number}") for number in range(20))

    statuses = [*FIRST, *islice(cycle(REST), items)][:items]
    rows = _add([(status, chance.choice(repositories)) for status in statuses], people)
    _block([item for item in rows if item.status != Status.ARCHIVED])
    _fail([item for item in rows if item.status != Status.IDEA and chance.random() < 0.05])
    _finish([item for item in rows if item.status in (Status.REVIEW, Status.DONE)])
    _link_latest(BacklogItem.objects.filter(pk__in=AgentSession.objects.values("item")))


def _add(places: list[tuple[Status, Repository]], people: list[User]) -> list[BacklogItem]:
    items = BacklogItem.objects.bulk_create((_item(*place, people) for place in places), BATCH)
    _label(items)
    Event.objects.bulk_create(
        (Event(item=item, kind=EventKind.CREATED, text="Created") for item in items), BATCH
    )
    return items


def _link_latest(items: QuerySet[BacklogItem]) -> None:
    latest = AgentSession.objects.filter(item=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    items.update(latest_session=Subquery(latest))


def _item(status: Status, repository: Repository, people: list[User]) -> BacklogItem:
    return BacklogItem(
        title=sentence(chance, 7),
        description=sentence(chance, 80),
        status=status,
        position=chance.random(),
        repository=repository,
        priority=chance.choice(Priority.values),
        assignee=chance.choice(people) if chance.random() < 0.5 else None,
    )


def _label(items: list[BacklogItem]) -> None:
    labels = list(Label.objects.all())
    link = BacklogItem.labels.through
    links = (link(backlogitem=item, label=chance.choice(labels)) for item in items)
    link.objects.bulk_create(links, BATCH)


def _block(items: list[BacklogItem]) -> None:
    link = BacklogItem.blocked_by.through
    pairs = islice(pairwise(items), 0, None, 50)
    link.objects.bulk_create((link(from_backlogitem=b, to_backlogitem=a) for a, b in pairs), BATCH)


def _fail(items: list[BacklogItem]) -> None:
    note = "Copilot was unable to complete the task."
    sessions = (_session(item, phase=Phase.FAILED, started=LONG_AGO, note=note) for item in items)
    AgentSession.objects.bulk_create(sessions, BATCH)


def _finish(items: list[BacklogItem]) -> None:
    """Each has a pull request. Most that are done were merged; a person moved the rest."""
    merged = {item.pk for item in items if item.status == Status.DONE and chance.random() < 0.8}
    pulls = [
        PullRequest(
            repository_id=item.repository_id,
            number=item.pk,
            url=f"https://github.com/{item.repository}/pull/{item.pk}",
            state="merged" if item.pk in merged else "open",
            checks="passing",
            due_at=None,
        )
        for item in items
    ]
    PullRequest.objects.bulk_create(pulls, BATCH)
    sessions = (
        _session(
            item,
            phase=Phase.MERGED if item.pk in merged else Phase.NEEDS_REVIEW,
            started=LONG_AGO,
            remote_id=f"past-{item.pk}",
            pull_request=pull,
            pull_request_url=pull.url,
        )
        for item, pull in zip(items, pulls, strict=True)
    )
    AgentSession.objects.bulk_create(sessions, BATCH)


def _start(agent: str, items: list[BacklogItem], remote: Sequence[OpenSession]) -> None:
    sessions = AgentSession.objects.bulk_create(
        _session(
            item,
            agent=agent,
            phase=Phase.RUNNING,
            started=datetime.fromisoformat(started),
            remote_id=remote_id,
            remote_state=WORKING[agent],
            url=url,
        )
        for item, (remote_id, _, url, started) in zip(items, remote, strict=True)
    )
    if not PROFILES[agent].can(Capability.ACTIVITIES):
        return
    activities = (
        Activity(
            session=session,
            remote_id=f"earlier-{number}",
            kind="progress",
            created_at=session.created_at + timedelta(seconds=number),
            title=sentence(chance, 7),
            text=sentence(chance, 30),
        )
        for session in sessions
        for number in range(ACTIVITIES)
    )
    Activity.objects.bulk_create(activities, BATCH)


def _session(
    item: BacklogItem, *, started: datetime, agent: str = PAST_AGENT, **fields: object
) -> AgentSession:
    return AgentSession(
        account_id=agent,
        item=item,
        repository_id=item.repository_id,
        title=item.title,
        prompt=item.description,
        created_at=started,
        attempted_at=started,
        counted_at=started,
        phase_since=started,
        **fields,
    )
