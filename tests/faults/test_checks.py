"""A fault test proves nothing unless each of its checks can fail."""

import math

import pytest

from tests.faults.checks import breaches
from tests.faults.evidence import Create, Ending, Evidence, Period, Task

PULL = "https://github.com/acme/shop/pull/1"
REVOKED = "Not started: consent for acme/shop to go to Claude Code was revoked."


def session(number, title, phase, *, remote_id=None, url=None, note="", agent="jules"):
    return {
        "id": number,
        "item_id": number,
        "agent": agent,
        "title": title,
        "phase": phase,
        "remote_id": remote_id,
        "pull_request_url": url,
        "note": note,
    }


@pytest.fixture
def evidence():
    """A fault test that went well, with each promise at its very edge."""
    sessions = [
        session(1, "First", "needs_review", remote_id="a", url=PULL),
        session(2, "Second", "failed", remote_id="b", note="No network."),
        session(3, "Third", "failed", note="It was never confirmed."),
        session(4, "Stopped", "stopped", remote_id="c", note="It was told to stop."),
        session(5, "Followed up", "failed", remote_id="d", url=PULL, note="No network."),
        session(6, "Not taken up", "failed", remote_id="e", note=REVOKED, agent="claude"),
        session(7, "Stopped on offer", "stopped", remote_id="f", note="Stopped.", agent="claude"),
    ]
    columns = ["review", "ready", "ready", "ready", "review", "ready", "ready"]
    return Evidence(
        slots=2,
        daily_caps=[(1, 1), (15, 2)],
        without_consent=[
            Period("jules", "acme/secret", 0, math.inf),
            Period("jules", "acme/shop", 9, 19),
            Period("claude", "acme/shop", 9, 19),
        ],
        stopped={4, 7},
        reviewed={5},
        plans_read={"1. Plan 1.", "1. Plan 2."},
        stale_messages={"Message 4.1"},
        acknowledged_items={"First": 1},
        acknowledged_sessions={"First": 1},
        acknowledged_notes={1: "A note"},
        creates={
            "jules": [Create("acme/shop", 10), Create("acme/shop", 20)],
            "claude": [Create("acme/shop", 20)],
        },
        tasks=[Task("a", "jules", 10, 1), Task("b", "jules", 20, 2), Task("c", "claude", 20, 1)],
        endings={
            "a": Ending("needs_review", PULL),
            "b": Ending("failed", "No network."),
            "c": Ending("stopped"),
            "d": Ending("failed", "No network."),
        },
        heard={"a": ["Order 1", "Message 1.1"], "b": ["Order 2"], "c": ["Order 4"]},
        plans_approved={"Plan 2."},
        items=[
            {"id": each["id"], "title": each["title"], "status": status, "session": each}
            for each, status in zip(sessions, columns, strict=True)
        ],
        sessions=sessions,
        notes={1: ["Created", "A note"]},
    )


def change_task(evidence, **fields):
    evidence.tasks[1] = evidence.tasks[1]._replace(**fields)


SPOILERS = {
    "sent_twice": {
        "a second task for one order": lambda e: e.heard.update(b=["Order 1"]),
        "a message": lambda e: e.heard["a"].append("Message 1.1"),
    },
    "sent_without_consent": {
        "never given": lambda e: e.creates["jules"].insert(0, Create("acme/secret", 5)),
        "revoked": lambda e: e.creates["jules"].insert(1, Create("acme/shop", 11)),
        "after another's": lambda e: e.creates["jules"].insert(0, Create("acme/other", 9.5)),
        "to a runner": lambda e: e.creates["claude"].insert(0, Create("acme/shop", 10)),
    },
    "stale_actions": {
        "a plan that nobody read": lambda e: e.plans_approved.add("Plan 3."),
        "a reply from before a stop": lambda e: e.heard["c"].append("Message 4.1"),
    },
    "outlived_a_stop": {
        "alive at the agent": lambda e: e.endings.update(c=Ending("alive")),
        "carried on to its end": lambda e: e.stopped.add(1),
    },
    "sent_at_a_cap": {
        "at once": lambda e: change_task(e, concurrent=3),
        "before the daily cap was raised": lambda e: change_task(e, at=14),
    },
    "lost_writes": {
        "an item": lambda e: e.items.pop(0),
        "a session": lambda e: e.acknowledged_sessions.update(Eighth=8),
        "an id given out again": lambda e: e.acknowledged_items.update(Fourth=2),
        "a note": lambda e: e.notes[1].pop(),
    },
    "unsettled": {
        "still open": lambda e: e.sessions[2].update(phase="sending"),
        "no reason": lambda e: e.sessions[2].update(note=""),
        "not the agent's reason": lambda e: e.sessions[1].update(note="It was unreachable."),
        "the wrong column": lambda e: e.items[0].update(status="in_progress"),
        "out of Review after a follow-up": lambda e: e.items[4].update(status="ready"),
        "stopped by nobody": lambda e: e.stopped.clear(),
        "the wrong pull request": lambda e: e.sessions[0].update(pull_request_url=PULL + "0"),
        "alive at the agent": lambda e: e.endings.update(b=Ending("alive")),
        "said not to have started": lambda e: e.endings.update(e=Ending("failed", "No network.")),
        "an id that a cloud agent never gave": lambda e: e.sessions[5].update(agent="jules"),
        "a task that nobody follows": lambda e: e.sessions[1].update(remote_id=None),
        "taken for a stranger's": lambda e: e.sessions[2].update(item_id=None),
        "an item made twice": lambda e: e.items[2].update(title="Second"),
    },
}


def test_a_run_that_went_well_passes(evidence):
    assert breaches(evidence) == {}


@pytest.mark.parametrize(
    ("check", "breach"), [(check, breach) for check in SPOILERS for breach in SPOILERS[check]]
)
def test_a_breach_fails_its_own_check_and_no_other(evidence, check, breach):
    SPOILERS[check][breach](evidence)

    assert list(breaches(evidence)) == [check]
