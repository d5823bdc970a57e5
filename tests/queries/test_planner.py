"""The planner reads only the front of the queue, yet says what a walk through all of it would."""

import random
import re
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from backlog.core import line
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    EgressConsent,
    Repository,
    Runner,
)
from backlog.queries import planner
from backlog.queries.queue import Reason, load_queue
from backlog.sessions.queue import set_paused
from backlog.states import Phase, Status
from tests.queries import simple_planner
from tests.queues import queue_up

AGENTS = ("copilot", "cursor", "claude", "codex")
FRONT = 3


@pytest.fixture
def keys(settings):
    settings.API_KEYS = {**settings.API_KEYS, "github": "unused", "cursor": "unused"}


def test_it_agrees_with_a_walk_through_everything(keys, admin, member, monkeypatch):
    monkeypatch.setattr(planner, "FRONT", FRONT)
    reasons = set()
    for seed in range(25):
        with transaction.atomic():
            chance = random.Random(seed)
            _make_up_a_queue(chance, [admin.user, member.user, None])
            set_paused(actor=admin, paused=seed == 0)
            reasons |= _compare(chance, seed)
            transaction.set_rollback(True)

    assert reasons == set(Reason)


def _compare(chance, seed):
    expected, queue = list(simple_planner.plan(front=FRONT)), load_queue()
    assert [(w.session, w.reason, _ahead(w)) for w in queue.waits] == expected, seed
    for agent in AGENTS:
        starting = (s for s, reason, _ in expected if reason == "next" and s.agent == agent)
        assert queue.next_for(agent) == next(starting, None), seed
    some = chance.sample(list(enumerate(expected, start=1)), chance.choice([1, 5]))
    shown = load_queue(session.item_id for _, (session, _, _) in some)
    for place, (session, reason, _) in some:
        wait = shown.by_item[session.item_id]
        assert (wait.place, wait.reason) == (place, reason), seed
    return {reason for _, reason, _ in expected}


def _ahead(wait):
    if wait.reason not in (Reason.DAILY, Reason.SLOTS):
        return None
    return int(found[1]) if (found := re.search(r"with (\d+)", wait.text)) else 0


def _make_up_a_queue(chance, people):
    def seldom(value, otherwise=None):
        return value if chance.random() < 0.1 else otherwise

    later = timezone.now() + timedelta(hours=1)
    repositories = Repository.objects.bulk_create(
        Repository(name=f"acme/{n}", review_limit=chance.choice([None, 1, 1, 2])) for n in range(4)
    )
    for agent in AGENTS:
        AgentAccount.objects.create(
            agent=agent,
            enabled=seldom(False, True),
            max_concurrent=chance.randint(0, FRONT + 2),
            max_daily=chance.choice([1, FRONT, 50, 50]),
            queue_resumes_at=seldom(later),
            backoff_until=seldom(later),
        )
    EgressConsent.objects.bulk_create(
        EgressConsent(repository=repository, agent=agent, hosts=seldom([], ["a.test"]))
        for repository in repositories
        for agent in AGENTS
    )
    for number in range(2):
        Runner.objects.create(
            name=number,
            token_hash=number,
            owner=chance.choice(people),
            online=seldom(False, True),
            problem=seldom("Its disk is full.", ""),
            offers={agent: {"hosts": ["a.test"]} for agent in AGENTS[2 + number :]},
        )
    blockers = BacklogItem.objects.bulk_create(
        BacklogItem(status=status, previous_status=chance.choice([Status.DONE, Status.READY]))
        for status in Status
    )
    phases = [Phase.RUNNING, Phase.NEEDS_REVIEW, *[Phase.WAITING] * 50]
    items = BacklogItem.objects.bulk_create(
        # Few positions, so that many are tied.
        BacklogItem(status=status, priority=chance.choice([1, 5, 5]), position=chance.randint(0, 9))
        for status in [Status.IN_PROGRESS, Status.REVIEW, *[Status.READY] * 50]
    )
    busiest = chance.choice(AGENTS)
    sessions = AgentSession.objects.bulk_create(
        AgentSession(
            item=item,
            phase=phase,
            account_id=chance.choice([*AGENTS, busiest, busiest]),
            repository=chance.choice(repositories),
            sender=chance.choice(people),
            open_pull_request=seldom(False, True),
            counted_at=None if phase == Phase.WAITING else timezone.now(),
        )
        for item, phase in zip(items, phases, strict=True)
    )
    sessions[-1].update(attempted_at=seldom(timezone.now()))
    for item, session in zip(items[:2], sessions, strict=False):
        BacklogItem.objects.filter(pk=item.pk).update(latest_session=session)
    for blocker in blockers:
        blocker.blocks.set(chance.sample(items[2:], 2))
    line.repair()


def test_past_the_front_of_the_line_it_gives_no_exact_number(keys, db):
    AgentAccount.objects.create(agent="copilot", enabled=True, max_concurrent=1, max_daily=500)
    items = queue_up(102, agent="copilot", repositories=[Repository.objects.ensure("acme/shop")])

    assert [(wait.place, wait.text.partition(", ")[2]) for wait in load_queue().waits[99:102]] == [
        (100, "with 99 ahead of it."),
        (101, "with 100 or more ahead of it."),
        (102, "with 100 or more ahead of it."),
    ]
    assert load_queue().next_for("copilot").item == items[0]
