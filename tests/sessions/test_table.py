"""Every cell of the lifecycle's table, and the part of the manual that is drawn from it."""

import os
from itertools import product

import pytest
from django.db import IntegrityError, transaction
from django.utils import timezone

from backlog import states
from backlog.core.refusals import Conflict
from backlog.models import AgentRequest, AgentSession
from backlog.sessions.actions import actions_for
from backlog.sessions.lifecycle import ROWS, TABLE, On, move
from backlog.states import Phase
from tests.looks import fresh
from tests.processes import ROOT
from tests.samples import give_session
from tests.sessions import manual

AT_AGENT = "queued running needs_approval needs_reply paused"
OPEN = f"waiting sending {AT_AGENT}"
FINISHED = "needs_review done closed"

# For a session of ours in no named state: where it goes, from where. All else leaves it as it is.
MOVES = {
    On.TURN: ("sending", "waiting"),
    On.ACCEPTED: ("queued", "waiting sending"),
    On.DEFERRED: ("waiting", ""),
    On.REFUSED: ("failed", "sending"),
    On.QUEUES: ("queued", AT_AGENT),
    On.RUNS: ("running", AT_AGENT),
    On.PLANS: ("needs_approval", AT_AGENT),
    On.ASKS: ("needs_reply", AT_AGENT),
    On.PAUSES: ("paused", AT_AGENT),
    On.DELIVERS: ("needs_review", AT_AGENT),
    On.FINISHES: ("done", AT_AGENT),
    On.FINISHES_CLOSED: ("closed", AT_AGENT),
    On.FAILS: ("failed", AT_AGENT),
    On.CANCELS: ("stopped", AT_AGENT),
    On.APPROVE: ("running", "needs_approval"),
    On.MESSAGE: ("running", f"needs_approval needs_reply paused {FINISHED} failed stopped"),
    On.TAKE_OVER: ("", ""),
    On.STOP: ("stopped", OPEN),
    On.UNHEARD: ("", ""),
    On.LOST: ("failed", f"sending {AT_AGENT}"),
    On.OVERRAN: ("failed", "queued running"),
    On.GONE: ("stopped", AT_AGENT),
    On.PULL_OPEN: ("needs_review", "done closed"),
    On.PULL_CLOSED: ("closed", "needs_review done"),
    On.PULL_MERGED: ("merged", f"{OPEN} {FINISHED} failed stopped"),
}
REFUSALS = {
    On.APPROVE: " ".join(phase for phase in Phase if phase != "needs_approval"),
    On.MESSAGE: "waiting sending merged",
    On.TAKE_OVER: f"{OPEN} closed merged",
    On.STOP: f"{FINISHED} merged failed",
}


def session_in(phase, item, **fields):
    remote_id = "" if phase in states.NOT_ACCEPTED else f"r{item.pk}"
    return give_session(item, phase, remote_id=remote_id, **fields)


def test_each_cell_is_decided_exactly_once():
    assert set(TABLE) == set(product(Phase, On))
    for event, row in ROWS.items():
        named = [phase for key in row for phase in (key if isinstance(key, tuple) else [key])]
        assert len(named) == len(Phase), event


@pytest.mark.parametrize("event", On, ids=lambda event: event.name)
def test_every_phase_meets_the_event(make_item, event):
    to, starts = MOVES[event]
    for phase in Phase:
        session = session_in(phase, make_item())
        if phase in REFUSALS.get(event, "").split():
            with pytest.raises(Conflict):
                move(session, event)
        else:
            move(session, event)

        expected = to if phase in starts.split() else phase
        session = fresh(session)
        assert (phase, session.phase) == (phase, expected)
        assert session.item.status == states.STATUS_FOR[expected]
        assert [each.phase for each in session.events.all()] == [expected] * (expected != phase)


@pytest.mark.parametrize(
    ("phase", "state", "event", "expected"),
    [
        ("sending", {"queued_at": timezone.now()}, On.DEFERRED, "waiting"),
        ("running", {"steered_at": timezone.now(), "steered_from": "done"}, On.UNHEARD, "done"),
        ("failed", {"watch_until": timezone.now()}, On.ASKS, "needs_reply"),
        ("failed", {"watch_until": timezone.now(), "archived": True}, On.RUNS, "failed"),
        ("failed", {"watch_until": timezone.now()}, On.DELIVERS, "needs_review"),
        ("failed", {"still_alive": True}, On.STOP, "stopped"),
        ("stopped", {"watch_until": timezone.now()}, On.RUNS, "stopped"),
        ("stopped", {"watch_until": timezone.now()}, On.DELIVERS, "stopped"),
        ("done", {"origin": "elsewhere"}, On.RUNS, "running"),
        ("stopped", {"origin": "elsewhere"}, On.RUNS, "stopped"),
        ("running", {"history": True}, On.ASKS, "running"),
    ],
)
def test_a_named_state_decides_a_cell(item, phase, state, event, expected):
    session = session_in(phase, item, **state)
    move(session, event)
    assert fresh(session).phase == expected


def test_news_of_a_session_that_has_moved_since_is_dropped(item):
    session = session_in(Phase.RUNNING, item)
    move(fresh(session), On.STOP)
    assert not move(session, On.DELIVERS)
    assert fresh(session).phase == "stopped"


def test_the_buttons_are_the_moves_that_a_person_can_make(make_item):
    for phase in Phase:
        actions = actions_for(session_in(phase, make_item()))
        shown = [actions.approve, actions.reply or actions.follow_up, actions.stop]
        refused = [phase in REFUSALS[event].split() for event in (On.APPROVE, On.MESSAGE, On.STOP)]
        refused[2] |= phase == "stopped"
        assert shown == [not each for each in refused], phase


@pytest.mark.parametrize(
    ("phase", "fields"),
    [
        ("waiting", {"remote_id": "1"}),
        ("sending", {"remote_id": "1"}),
        ("needs_reply", {"steered_at": timezone.now(), "steered_from": "paused"}),
        ("running", {"steered_at": timezone.now()}),
        ("running", {"watch_until": timezone.now()}),
        ("merged", {"still_alive": True}),
    ],
)
def test_the_database_refuses_a_state_that_does_not_fit_its_phase(item, phase, fields):
    session = give_session(item, phase)
    with pytest.raises(IntegrityError), transaction.atomic():
        AgentSession.objects.filter(pk=session.pk).update(**fields)


@pytest.mark.parametrize("kinds", [("stop", "stop"), ("message", "approval")])
def test_the_database_refuses_to_owe_two_of_a_kind(item, kinds):
    session = give_session(item)
    AgentRequest.objects.create(session=session, kind=kinds[0])
    with pytest.raises(IntegrityError), transaction.atomic():
        AgentRequest.objects.create(session=session, kind=kinds[1])


def test_the_manual_shows_the_table():
    page = ROOT / "docs/architecture.md"
    text = page.read_text(encoding="utf-8")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        page.write_text(text := manual.redrawn(text), encoding="utf-8")
    assert text == manual.redrawn(text), "Run this test with UPDATE_SNAPSHOTS=1."
    assert "waiting --> sending" in text
