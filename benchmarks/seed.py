"""Fills a board as years of use would. It runs inside the board's own `dispatcher shell`."""

import random
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import cycle, islice, pairwise

from django.conf import settings
from django.db import connection, transaction
from django.db.models import OuterRef, Subquery
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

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
ACTIVITIES = 50
BATCH = 500
LONG_AGO = timezone.now() - timedelta(days=30)

# Its id at the agent, its repository, its URL and when it started.
OpenSession = tuple[str, str, str, str]

chance = random.Random(0)


def fill(*, items: int, remote: Sequence[OpenSession]) -> dict[str, object]:
    """Give the cookies and the token that sign in."""
    migrate_if_needed()
    person = _fill(items, remote)
    client, name = Client(), settings.SESSION_COOKIE_NAME
    client.force_login(person)
    token = create_token(actor=Actor.shell(), user=person)
    return {"cookies": {name: client.cookies[name].value}, "token": token}


def count_queries(*, path: str) -> int:
    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.earliest("pk"))
    with CaptureQueriesContext(connection) as queries:
        assert client.get(path).status_code == 200
    return len(queries)


@transaction.atomic
def _fill(items: int, remote: Sequence[OpenSession]) -> User:
    AgentAccount.objects.create(agent="jules", enabled=True, max_concurrent=1000, max_daily=10_000)
    people = [User.objects.create(username=f"member-{n}", role=Role.ADMIN) for n in range(10)]
    repositories = {name: Repository.objects.ensure(name) for name in REPOSITORIES}
    for repository in repositories.values():
        EgressConsent.objects.create(repository=repository, agent="jules", granted_by="admin")

    statuses = [*FIRST, *islice(cycle(REST), items)][: items - len(remote)]
    places = [(status, chance.choice(REPOSITORIES)) for status in statuses]
    places += [(Status.IN_PROGRESS, repo) for _, repo, _, _ in remote]
    rows = BacklogItem.objects.bulk_create(
        (_item(status, repositories[repo], people) for status, repo in places), BATCH
    )
    _label(rows)
    _block([item for item in rows if item.status != Status.ARCHIVED])
    _fail([item for item in rows if item.status != Status.IDEA and chance.random() < 0.05])
    _finish([item for item in rows if item.status in (Status.REVIEW, Status.DONE)])
    _start([item for item in rows if item.status == Status.IN_PROGRESS], remote)
    latest = AgentSession.objects.filter(item=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    BacklogItem.objects.update(latest_session=Subquery(latest))
    Event.objects.bulk_create(
        (Event(item=item, kind=EventKind.CREATED, text="Created") for item in rows), BATCH
    )
    return people[0]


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
    labels = Label.objects.bulk_create(Label(name=f"area-{number}") for number in range(20))
    link = BacklogItem.labels.through
    links = (link(backlogitem=item, label=chance.choice(labels)) for item in items)
    link.objects.bulk_create(links, BATCH)


def _block(items: list[BacklogItem]) -> None:
    link = BacklogItem.blocked_by.through
    pairs = islice(pairwise(items), 0, None, 50)
    link.objects.bulk_create((link(from_backlogitem=b, to_backlogitem=a) for a, b in pairs), BATCH)


def _fail(items: list[BacklogItem]) -> None:
    note = "Jules was unable to complete the task."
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


def _start(items: list[BacklogItem], remote: Sequence[OpenSession]) -> None:
    sessions = AgentSession.objects.bulk_create(
        _session(
            item,
            phase=Phase.RUNNING,
            started=datetime.fromisoformat(started),
            remote_id=remote_id,
            remote_state="IN_PROGRESS",
            url=url,
        )
        for item, (remote_id, _, url, started) in zip(items, remote, strict=True)
    )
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


def _session(item: BacklogItem, *, started: datetime, **fields: object) -> AgentSession:
    return AgentSession(
        account_id="jules",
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
