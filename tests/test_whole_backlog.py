"""A lead imports a backlog, queues all of it and leaves. What is checked is what the agent saw."""

import csv
import io
import random
from collections import Counter
from datetime import timedelta

import pytest

from backlog.admin.agents import set_caps
from backlog.importing import import_backlog, read_file
from backlog.models import BacklogItem
from backlog.sessions.consent import grant_consent
from backlog.sessions.queue import missing_consent, queue_items
from backlog.simulator.faults import Drop, Status

pytestmark = pytest.mark.slow

KEYS = [f"SHOP-{number}" for number in range(1, 81)]
REPOSITORIES = [f"acme/service-{number}" for number in range(12)]
BLOCKS = "Inward issue link (Blocks)"
MOST_ROUNDS = 200


def blockers_by_key(chance):
    """Chains and diamonds across repositories, pointing both up and down the file."""
    order = chance.sample(KEYS, len(KEYS))
    return {
        key: chance.sample(order[:place], min(place, chance.choice([0, 0, 1, 1, 2])))
        for place, key in enumerate(order)
    }


def jira_export(blockers, chance):
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(["Summary", "Issue key", "Status", "Priority", "Repo", BLOCKS, BLOCKS])
    for number, key in enumerate(KEYS):
        priority = chance.choice(["Highest", "High", "Medium", "Low"])
        links = [*blockers[key], "", ""][:2]
        rows.writerow([key, key, "To Do", priority, REPOSITORIES[number % 12], *links])
    return text.getvalue().encode()


def test_eighty_items_run_themselves_to_done(admin, jules, github, tick, clock, settings):
    chance = random.Random(5)
    blockers = blockers_by_key(chance)
    for repo in REPOSITORIES:
        jules.add_source(repo)
        github.add_source(repo)
    set_caps(actor=admin, agent="jules", concurrent=3, daily=100)

    import_backlog(actor=admin, backlog=read_file("jira.csv", jira_export(blockers, chance)))
    ids = list(BacklogItem.objects.values_list("pk", flat=True))
    needs = missing_consent(actor=admin, item_ids=ids)
    for need in needs:
        grant_consent(actor=admin, repo=need.repository.name, agent=need.profile.name)
    assert (len(needs), jules.sessions) == (12, [])
    assert queue_items(actor=admin, item_ids=ids).skipped == {}

    mishaps = {
        5: lambda: jules.inject(Drop(), on="create", after=True),
        10: lambda: jules.inject(Status(400, status="FAILED_PRECONDITION"), on="create"),
        20: lambda: jules.inject(Status(429), on="create"),
    }
    merged, started = set(), 0
    for turn in range(MOST_ROUNDS):
        sessions = jules.sessions
        for remote in sessions[started:]:
            assert merged >= set(blockers[remote.title]), f"{remote.title} overtook a blocker"
        started = len(sessions)
        if not BacklogItem.objects.exclude(status="done").exists():
            break
        for remote in sessions:
            if remote.holds_slot:
                remote.complete()
            elif remote.title not in merged and chance.random() < 0.6:
                github.pull(remote.pull_request_url).merge()
                merged.add(remote.title)
        if turn in mishaps:
            mishaps[turn]()
        clock(settings.IDLE_POLL_SECONDS)
        tick(2)

    assert Counter(BacklogItem.objects.values_list("status", flat=True)) == {"done": 80}
    assert sorted(remote.title for remote in jules.sessions) == sorted(KEYS)
    assert jules.peak_concurrent == 3
    # All within one day's cap: two creates were refused, and the unanswered one was not repeated.
    assert jules.sessions[-1].created_at - jules.sessions[0].created_at < timedelta(days=1)
    assert jules.count("create") == 82
    assert sum(map(len, blockers.values())) > 40
