"""The table of a session's moves, and the one function that makes them.

A cell is a `Move`, a `Refuse`, `IGNORE`, or an `If` that picks between them. `effects.py` has what
a move sets off and what an `If` asks. Buttons, tools and docs/architecture.md come from here.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import TypeAlias

from django.utils import timezone

from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.line import line_up
from backlog.core.refusals import Conflict
from backlog.models import AgentSession, EventKind
from backlog.models.polls import HEALTHY
from backlog.models.sessions import AT_REST
from backlog.sessions import effects as e
from backlog.states import (
    AT_AGENT,
    COMPLETED,
    CUT_SHORT,
    DELIVERED,
    ENDED,
    HOLDS_SLOT,
    NOT_ACCEPTED,
    OPEN,
    WAITS_ON_PERSON,
    WORKING,
    Phase,
)

WAITING, SENDING, QUEUED, RUNNING = Phase.WAITING, Phase.SENDING, Phase.QUEUED, Phase.RUNNING
NEEDS_APPROVAL, NEEDS_REPLY, PAUSED = Phase.NEEDS_APPROVAL, Phase.NEEDS_REPLY, Phase.PAUSED
NEEDS_REVIEW, DONE, MERGED, CLOSED = Phase.NEEDS_REVIEW, Phase.DONE, Phase.MERGED, Phase.CLOSED
FAILED, STOPPED = Phase.FAILED, Phase.STOPPED


class On(StrEnum):
    """All that can happen to a session."""

    TURN = "its turn comes"
    ACCEPTED = "the agent accepts it"
    DEFERRED = "the agent cannot take it yet"
    REFUSED = "it is refused"

    QUEUES = "the agent queues it"
    RUNS = "the agent works"
    PLANS = "the agent proposes a plan"
    ASKS = "the agent asks"
    PAUSES = "the agent pauses"
    DELIVERS = "the agent finishes with a pull request"
    FINISHES = "the agent finishes without one"
    FINISHES_CLOSED = "the agent finishes with a closed one"
    FAILS = "the agent fails"
    CANCELS = "the agent cancels it"

    APPROVE = "a person approves"
    MESSAGE = "a person sends a message"
    TAKE_OVER = "a person follows up with a new session"
    STOP = "a person stops it"

    UNHEARD = "a message or approval has no effect"
    LOST = "we give up on it"
    OVERRAN = "it runs past the max runtime"
    GONE = "it is deleted at the agent"

    PULL_OPEN = "its pull request is open"
    PULL_CLOSED = "its pull request is closed"
    PULL_MERGED = "its pull request is merged"


class Relative(Enum):
    STAY = "the same"
    BACK = "the one before the message"


STAY, BACK = Relative.STAY, Relative.BACK


class Move:
    def __init__(self, to: Phase | Relative, *effects: e.Effect) -> None:
        self.to, self.effects = to, effects


@dataclass(frozen=True)
class Refuse:
    why: str


@dataclass(frozen=True)
class If:
    test: Callable[[AgentSession], bool]
    then: Move
    otherwise: Move | Refuse | None = None


IGNORE = None
Rule: TypeAlias = Move | Refuse | If | None
Row: TypeAlias = dict[Phase | tuple[Phase, ...], Rule]

NOT_STARTED = Refuse("This session has not started yet ({badge}).")
HAS_ENDED = Refuse("This session has already ended ({badge}).")
IS_MERGED = Refuse("Its pull request is merged. Make a new item for further work.")
NO_PLAN = Refuse("No plan is waiting for approval: the session is “{badge}”.")


def _at_work(phase: Phase, *effects: e.Effect) -> Row:
    return {
        AT_AGENT: Move(phase, *effects),
        FAILED: If(e.may_reopen, Move(phase, e.reclaim_item, *effects), Move(STAY, e.flag_alive)),
        STOPPED: Move(STAY, e.flag_alive),
        (*COMPLETED, CLOSED): If(e.is_from_elsewhere, Move(phase, *effects)),
        (*NOT_ACCEPTED, MERGED): IGNORE,
    }


def _finished(phase: Phase, *effects: e.Effect) -> Row:
    return {
        AT_AGENT: Move(phase, *effects),
        FAILED: If(e.takes_late_result, Move(phase, *effects)),
        STOPPED: Move(STAY, e.stop_watching),
        (*COMPLETED, CLOSED): If(e.is_from_elsewhere, Move(phase, *effects)),
        (*NOT_ACCEPTED, MERGED): IGNORE,
    }


def _broke_off(phase: Phase, *effects: e.Effect) -> Row:
    return {
        AT_AGENT: Move(phase, *effects, e.hand_back),
        CUT_SHORT: Move(STAY, e.stop_watching),
        (*COMPLETED, CLOSED): If(e.is_from_elsewhere, Move(phase, *effects)),
        (*NOT_ACCEPTED, MERGED): IGNORE,
    }


ROWS: dict[On, Row] = {
    # Sending.
    On.TURN: {WAITING: Move(SENDING), HOLDS_SLOT + ENDED: IGNORE},
    On.ACCEPTED: {
        NOT_ACCEPTED: Move(QUEUED),
        STOPPED: Move(STAY, e.owe_late_stop),
        (*AT_AGENT, *DELIVERED, FAILED): IGNORE,
    },
    On.DEFERRED: {HOLDS_SLOT: If(e.came_from_queue, Move(WAITING)), (WAITING, *ENDED): IGNORE},
    On.REFUSED: {
        SENDING: Move(FAILED, e.never_started, e.announce, e.hand_back),
        (*CUT_SHORT, MERGED): Move(STAY, e.never_started),
        (WAITING, *AT_AGENT, *COMPLETED, CLOSED): IGNORE,
    },
    # What the agent reports.
    On.QUEUES: _at_work(QUEUED),
    On.RUNS: _at_work(RUNNING),
    On.PLANS: _at_work(NEEDS_APPROVAL, e.announce),
    On.ASKS: _at_work(NEEDS_REPLY, e.announce),
    On.PAUSES: _at_work(PAUSED, e.announce),
    On.DELIVERS: _finished(NEEDS_REVIEW, e.announce),
    On.FINISHES: _finished(DONE, e.announce),
    On.FINISHES_CLOSED: _finished(CLOSED),
    On.FAILS: _broke_off(FAILED, e.announce),
    On.CANCELS: _broke_off(STOPPED),
    # What people do.
    On.APPROVE: {
        NEEDS_APPROVAL: Move(RUNNING, e.await_reaction),
        (*NOT_ACCEPTED, *WORKING, NEEDS_REPLY, PAUSED, *ENDED): NO_PLAN,
    },
    On.MESSAGE: {
        # Even one that is shown as working, since it may have finished since the last poll.
        WORKING: Move(STAY, e.await_reaction),
        (*WAITS_ON_PERSON, *COMPLETED, CLOSED, *CUT_SHORT): Move(RUNNING, e.await_reaction),
        NOT_ACCEPTED: NOT_STARTED,
        MERGED: IS_MERGED,
    },
    On.TAKE_OVER: {
        COMPLETED + CUT_SHORT: Move(STAY, e.leave_inbox),
        OPEN: Refuse("This session is still at work ({badge}). Follow up once it has finished."),
        CLOSED: Refuse("Its pull request is closed. Reopen it, or dispatch the item again."),
        MERGED: IS_MERGED,
    },
    On.STOP: {
        OPEN: Move(STOPPED, e.watch, e.owe_stop, e.free_quota, e.end_rounds, e.hand_back),
        STOPPED: If(e.may_be_stopped_again, Move(STAY, e.owe_stop)),
        FAILED: If(e.may_be_stopped_again, Move(STOPPED, e.watch, e.owe_stop), HAS_ENDED),
        DELIVERED: HAS_ENDED,
    },
    # What we conclude.
    On.UNHEARD: {
        RUNNING: If(e.is_steered, Move(BACK)),
        (*NOT_ACCEPTED, QUEUED, *WAITS_ON_PERSON, *ENDED): IGNORE,
    },
    On.LOST: {
        HOLDS_SLOT: Move(FAILED, e.watch, e.free_quota, e.announce, e.hand_back),
        (WAITING, *ENDED): IGNORE,
    },
    On.OVERRAN: {
        WORKING: Move(FAILED, e.watch, e.owe_stop, e.announce, e.hand_back),
        NOT_ACCEPTED + WAITS_ON_PERSON + ENDED: IGNORE,
    },
    On.GONE: {
        AT_AGENT: Move(STOPPED, e.hand_back),
        ENDED: Move(STAY, e.stop_watching),
        NOT_ACCEPTED: IGNORE,
    },
    # What the forge reports. A merge wins in every phase; the rest waits for the agent to finish.
    On.PULL_OPEN: {
        (DONE, CLOSED): Move(NEEDS_REVIEW, e.announce),
        CUT_SHORT: Move(STAY),
        (*OPEN, NEEDS_REVIEW, MERGED): IGNORE,
    },
    On.PULL_CLOSED: {
        COMPLETED: Move(CLOSED),
        CUT_SHORT: Move(STAY),
        (*OPEN, CLOSED, MERGED): IGNORE,
    },
    On.PULL_MERGED: {
        (*OPEN, *COMPLETED, CLOSED, *CUT_SHORT): Move(
            MERGED, e.free_quota, e.reclaim_item, e.announce
        ),
        MERGED: IGNORE,
    },
}

TABLE: dict[tuple[Phase, On], Rule] = {
    (phase, event): rule
    for event, row in ROWS.items()
    for phases, rule in row.items()
    for phase in (phases if isinstance(phases, tuple) else [phases])
}

# The event by which an agent reports each phase.
REPORT_OF = {
    QUEUED: On.QUEUES,
    RUNNING: On.RUNS,
    NEEDS_APPROVAL: On.PLANS,
    NEEDS_REPLY: On.ASKS,
    PAUSED: On.PAUSES,
    NEEDS_REVIEW: On.DELIVERS,
    DONE: On.FINISHES,
    CLOSED: On.FINISHES_CLOSED,
    FAILED: On.FAILS,
    STOPPED: On.CANCELS,
}


def move(session: AgentSession, event: On, *, note: str = "", actor: Actor | None = None) -> bool:
    """Apply the table, and have the item follow. Say whether the session changed phase.

    If it has moved since it was loaded, whatever was to be said of it is out of date.
    """
    with change():
        rule, left = require(session, event), Phase(session.phase)
        if rule is None or not session.unmoved().exists():
            return False
        if (phase := _target(session, rule)) != left:
            _enter(session, phase, note, actor)
        for effect in rule.effects:
            effect(session, left)
        e.follow_session(session)
        if WAITING in (left, phase):
            line_up(session)
    if phase != left:
        logging.getLogger(session.agent).info(
            "%s session state changed: session=%s item=%s %s -> %s",
            *(session.agent, session.pk, session.item_id, left, phase),
        )
    return phase != left


def require(session: AgentSession, event: On) -> Move | None:
    """Give the move that the event calls for, or raise its refusal."""
    rule = _rule(session, event)
    if isinstance(rule, Refuse):
        raise Conflict(rule.why.format(badge=session.badge))
    return rule


def leads_to(session: AgentSession, event: On) -> Phase | None:
    """None if the event would be refused or ignored."""
    rule = _rule(session, event)
    return _target(session, rule) if isinstance(rule, Move) else None


def allows(session: AgentSession, event: On) -> bool:
    return leads_to(session, event) is not None


def copy_phase(session: AgentSession, phase: Phase, note: str) -> None:
    """A history row is only a record of a life lived elsewhere, so it makes no moves of its own."""
    assert session.history
    since = session.phase_since if phase == session.phase else timezone.now()
    working_since = timezone.now() if phase in WORKING else None
    session.update(
        phase=phase, note=note, phase_since=since, working_since=working_since, **AT_REST
    )


def _rule(session: AgentSession, event: On) -> Move | Refuse | None:
    # History is not open, whatever phase it shows.
    phase = DONE if session.history and session.phase in OPEN else Phase(session.phase)
    rule = TABLE[phase, event]
    if isinstance(rule, If):
        rule = rule.then if rule.test(session) else rule.otherwise
    is_old_news = isinstance(rule, Move) and rule.to == phase
    return IGNORE if is_old_news else rule


def _target(session: AgentSession, rule: Move) -> Phase:
    if isinstance(rule.to, Phase):
        return rule.to
    return Phase(session.steered_from if rule.to == BACK else session.phase)


def _enter(session: AgentSession, phase: Phase, note: str, actor: Actor | None) -> None:
    now = timezone.now()
    e.count_ending(session, phase)
    session.update(
        phase=phase,
        phase_since=now,
        note=note,
        worked=session.runtime,
        working_since=now if phase in WORKING else None,
        dismissed=False,
        **AT_REST,
    )
    session.poll.update(**HEALTHY)
    if phase == SENDING:
        kind = EventKind.DISPATCHED
        text = f"Dispatched to {session.destination}, as queued by {session.sent_by}"
    else:
        kind = EventKind.PHASE
        text = f"{session.profile.label}: {phase.label}" + (f". {note}" if note else "")
    record(kind, text, actor=actor, session=session, phase=phase)
