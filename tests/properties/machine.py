"""People, agents, GitHub and the clock, each acting in any order on one real board."""

import logging
from contextlib import ExitStack, suppress
from functools import wraps
from logging.handlers import BufferingHandler

import pytest
import time_machine
from django.db import transaction
from django.test import override_settings
from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from backlog import tasks
from backlog.admin import roles
from backlog.admin.agents import set_caps, set_enabled
from backlog.connections.agents import _client
from backlog.core.actors import Actor
from backlog.core.lookups import find_session
from backlog.core.refusals import Refusal
from backlog.history import discovery
from backlog.items import blockers
from backlog.items.edit import create_item, update_item
from backlog.items.move import move_item
from backlog.models import AgentSession, BacklogItem, Event, Role
from backlog.sessions import archive, consent, read
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.draft import draft_dispatch
from backlog.sessions.queue import cancel_item, queue_items, set_paused
from backlog.sessions.steer import approve_plan, send_message
from backlog.sessions.stop import stop_session
from backlog.states import AT_AGENT, ENDED, HOLDS_SLOT, Phase, Status
from tests.conftest import make_user
from tests.properties import invariants
from tests.properties.agents import (
    DOUBTFUL_REFUSAL,
    FAULTS,
    MOVES,
    NAMES,
    ON_RUNNER,
    PLANNERS,
    REFUSALS,
    REPOS,
    Agents,
    is_alive,
)
from tests.properties.pages import Pages
from tests.properties.wiretap import Crash, Wiretap

MINUTE, HOUR, DAY = 60, 60 * 60, 24 * 60 * 60
# Each is just past one of the engine's limits.
PAUSES = (5, MINUTE + 1, 11 * MINUTE, HOUR + MINUTE, DAY + MINUTE)
SETTLING = (*[MINUTE + 1] * 4, *[11 * MINUTE] * 4, *[HOUR + MINUTE] * 4)

# Which one to act on, counting round those that there are.
which = st.integers(0, 7)
# Now, or in the midst of the next request: (only a write will do, the agent has had it).
timing = st.sampled_from([*[None] * 8, (True, True), (True, False), (False, True)])
# How many times a page has changed since someone loaded it.
ages = st.sampled_from([0, 0, 0, 1, 2])
# What becomes of the next write: (the fault, whether the agent acts all the same).
mishaps = st.none() | st.tuples(st.sampled_from([*FAULTS, DOUBTFUL_REFUSAL]), st.booleans())


def pick(candidates, index):
    candidates = list(candidates)
    if not candidates:
        raise Refusal("There is nothing to do this to.")
    return candidates[index % len(candidates)]


def step(**strategies):
    """A rule that may be refused, may overlap a request, and may be followed by a poll."""

    def decorate(act):
        @wraps(act)
        def run(self, when, then_poll, **arguments):
            def attempt():
                before = list(BacklogItem.objects.values())
                told = Event.objects.latest("pk").pk
                try:
                    act(self, **arguments)
                except Refusal as refusal:
                    if not self.wiretap.was_just_interrupted:
                        invariants.a_refusal_changes_no_item(refusal, before, since=told)
                    return False
                return True

            self.clock.shift(1)
            if when:
                self.wiretap.interrupt(attempt, writes_only=when[0], delivered=when[1])
                return
            with suppress(Crash):
                if attempt() and then_poll:
                    self.tick(MINUTE + 1)

        del run.__wrapped__  # Hypothesis checks the strategies against the signature.
        return rule(when=timing, then_poll=st.booleans(), **strategies)(run)

    return decorate


class Board(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = stack = ExitStack()
        stack.enter_context(transaction.atomic())
        stack.callback(transaction.set_rollback, True)
        self.clock = stack.enter_context(time_machine.travel("2027-03-01T09:00Z", tick=False))
        self.agents = Agents(stack)
        stack.enter_context(override_settings(API_URLS=self.agents.urls, API_KEYS=self.agents.keys))
        # A client remembers what it was told, and an earlier server may have had this port.
        _client.cache_clear()
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setattr("backlog.sessions.dispatch.REFUSAL_WAIT_SECONDS", 0)
        # Waiting is no use: whoever holds the lease is further up this very stack.
        patch.setattr("backlog.sessions.steer.PATIENCE_SECONDS", 0)
        self.wiretap = Wiretap(self.agents, patch)
        self.errors = BufferingHandler(capacity=1000)
        self.errors.setLevel(logging.ERROR)
        logging.getLogger("backlog").addHandler(self.errors)
        stack.callback(logging.getLogger("backlog").removeHandler, self.errors)
        self.admin = Actor.of(make_user("admin", Role.ADMIN))
        self.member = make_user("member", Role.MEMBER)
        self.placed = {}
        self.pages = Pages()
        self.messages_sent = 0
        self.is_sound = False

    @property
    def person(self):
        """Someone who is deactivated gets in nowhere."""
        self.member.refresh_from_db()
        return Actor.of(self.member) if self.member.is_active else self.admin

    def item(self, index, **preferably):
        everything = BacklogItem.objects.order_by("pk")
        return pick(everything.filter(**preferably) or everything, index).pk

    def session(self, index, **preferably):
        everything = AgentSession.objects.order_by("-pk")
        return pick(everything.filter(**preferably) or everything, index).pk

    def expect(self, mishap, agent, on="create"):
        if mishap:
            self.agents.spoil(agent, mishap[0], on=on, times=1, acted=mishap[1])

    def call_in(self):
        if ON_RUNNER in self.names:
            self.agents.runner.call_in()

    def tick(self, seconds):
        """Ticks are few here, so reads that had to wait for the request budget get a second."""
        for pause in (seconds, 20):
            self.clock.shift(pause)
            with suppress(Crash):
                self.call_in()
            with suppress(Crash):
                tasks.tick()
            if not any(read.due_for_reading(agent).exists() for agent in self.names):
                return

    @initialize(
        names=st.sampled_from([*[[name] for name in NAMES], NAMES]),
        slots=st.integers(1, 3),
        daily=st.sampled_from([15, 15, 2]),
        head_start=st.sampled_from(["open a pull request", "plan", "ask", None]),
    )
    def open_the_board(self, names, slots, daily, head_start):
        self.names = names
        self.call_in()
        for agent in self.names:
            set_enabled(actor=self.admin, agent=agent, enabled=True)
            set_caps(actor=self.admin, agent=agent, concurrent=slots, daily=daily)
            consent.grant_consent(actor=self.admin, repo=REPOS[0], agent=agent)
        for _ in range(len(names) + 3):
            create_item(actor=self.admin, title="Fix the cart", repo=REPOS[0])
        for index, agent in enumerate(names):
            dispatch_item(actor=self.person, item_id=self.item(index), agent=agent)
        if head_start:
            self.call_in()
            for name, task in self.agents.tasks():
                self.agents.move(name, task, head_start)
            self.tick(MINUTE + 1)

    # What people do.

    @step(item=which, agent=which, queue=st.booleans(), plan=st.booleans(), mishap=mishaps)
    def dispatch(self, item, agent, queue, plan, mishap):
        agent = pick(self.names, agent)
        self.expect(mishap, agent)
        dispatch_item(
            actor=self.person,
            item_id=self.item(item, status=Status.READY),
            agent=agent,
            queue=queue,
            require_plan_approval=plan and agent in PLANNERS,
        )

    @step(item=which, age=ages, queue=st.booleans(), mishap=mishaps)
    def retry(self, item, age, queue, mishap):
        self.pages.look()
        item = self.item(item, status=Status.READY, latest_session__isnull=False)
        seen, latest = (self.pages.latest_session_of(item, each) for each in (age, 0))
        before = AgentSession.objects.filter(item=item).count()
        draft = draft_dispatch(actor=self.person, item_id=item, retry=True)
        self.expect(mishap, draft.profile.name)
        dispatch_item(
            actor=self.person,
            item_id=item,
            agent=draft.profile.name,
            branch=draft.branch,
            prompt=draft.prompt,
            require_plan_approval=draft.require_plan_approval and draft.profile.name in PLANNERS,
            queue=queue,
            seen_session_id=seen,
        )
        if seen != latest and not self.wiretap.was_just_interrupted:
            after = AgentSession.objects.filter(item=item).count()
            assert after == before, "a dialog that was out of date started a session"

    @step(chosen=st.lists(which, min_size=1, max_size=4), agent=which, mishap=mishaps)
    def queue(self, chosen, agent, mishap):
        ids, agent = [self.item(index) for index in chosen], pick(self.names, agent)
        self.expect(mishap, agent)
        queue_items(actor=self.person, item_ids=ids, agent=agent)

    @step(item=which, status=st.sampled_from(Status))
    def move(self, item, status):
        moved = move_item(actor=self.person, item_id=self.item(item), status=status)
        self.placed[moved.pk] = status

    @step(
        item=which,
        other=which,
        how=st.sampled_from(["block", "create", "retitle", "switch", "release", "cancel"]),
    )
    def edit(self, item, other, how):
        on = {"actor": self.person, "item_id": self.item(item)}
        match how:
            case "block":
                update_item(**on, blocked_by=[self.item(other)])
            case "create":
                create_item(actor=self.person, title="More", repo=pick(REPOS, other))
            case "retitle":
                update_item(**on, title=f"Take {other}")
            case "switch":
                update_item(**on, repo=pick(REPOS, other))
            case "release":
                blockers.release(**on)
            case "cancel":
                cancel_item(**on)

    @step(session=which, mishap=mishaps)
    def stop(self, session, mishap):
        found = find_session(self.session(session, phase__in=HOLDS_SLOT))
        self.expect(mishap, found.agent, on="stop")
        try:
            stop_session(actor=self.person, session_id=found.pk)
        except Refusal:
            assert not found.is_open, "Stop always succeeds"

    @precondition(lambda self: self.agents.plans)
    @step(session=which, age=ages, replaced=st.sampled_from([False, False, True]), mishap=mishaps)
    def approve(self, session, age, replaced, mishap):
        self.pages.look()
        found = find_session(self.session(session, phase=Phase.NEEDS_APPROVAL))
        page = self.pages.of_plan(found.pk, age)
        if replaced and (task := self.agents.task_of(found)) and is_alive(task):
            self.agents.move(found.agent, task, "plan")
            self.clock.shift(1)
        self.wiretap.plans_read.append(page.text)
        self.expect(mishap, found.agent, on="steer")
        approve_plan(actor=self.person, session_id=found.pk, plan_id=page.seen.activity_id)

    @step(session=which, age=ages, mishap=mishaps)
    def reply(self, session, age, mishap):
        self.write(self.session(session, phase__in=AT_AGENT), age, mishap)

    @step(session=which, age=ages, mishap=mishaps)
    def follow_up(self, session, age, mishap):
        """For Copilot, that is a task that takes over."""
        self.write(self.session(session, phase__in=ENDED, remote_id__gt=""), age, mishap)

    def write(self, session_id, age, mishap):
        self.pages.look()
        page, now = (self.pages.of_session(session_id, each) for each in (age, 0))
        agent = find_session(session_id).agent
        self.expect(mishap, agent, on="create" if agent == "copilot" else "steer")
        self.messages_sent += 1
        message = f"Message {self.messages_sent}"
        send_message(actor=self.person, session_id=session_id, message=message, seen=page.seen)
        assert not page.differs_from(now), f"{message} was written for {page}, and sent to {now}"

    @step(
        session=which,
        operation=st.sampled_from(
            [
                archive.archive_session,
                archive.unarchive_session,
                archive.dismiss_session,
                discovery.adopt_as_item,
            ]
        ),
    )
    def shelve(self, session, operation):
        operation(actor=self.person, session_id=self.session(session))

    @step(
        what=st.sampled_from(["consent", "caps", "pause", "agent", "member"]),
        on=st.booleans(),
        agent=which,
        repo=st.sampled_from(REPOS),
    )
    def administer(self, what, on, agent, repo):
        admin, agent = self.admin, pick(self.names, agent)
        match what:
            case "consent":
                operation = consent.grant_consent if on else consent.revoke_consent
                operation(actor=admin, repo=repo, agent=agent)
            case "caps":
                set_caps(actor=admin, agent=agent, concurrent=3 if on else 1)
            case "pause":
                set_paused(actor=admin, paused=not on)
            case "agent":
                set_enabled(actor=admin, agent=agent, enabled=on)
            case "member":
                (roles.reactivate if on else roles.deactivate)(actor=admin, name="member")

    # What agents and GitHub do.

    @precondition(lambda self: self.agents.unfinished())
    @step(task=which, move=st.sampled_from(MOVES))
    def agent_moves(self, task, move):
        self.agents.move(*pick(self.agents.unfinished(), task), move)

    @precondition(lambda self: self.agents.unfinished())
    @step(task=which)
    def agent_delivers(self, task):
        self.agents.move(*pick(self.agents.unfinished(), task), "open a pull request")

    @precondition(lambda self: self.agents.unfinished())
    @step(task=which)
    def agent_plans(self, task):
        self.agents.move(*pick(self.agents.unfinished(), task), "plan")

    @precondition(lambda self: self.agents.github.pulls)
    @step(pull=which, merge=st.booleans())
    def reviewer_decides(self, pull, merge):
        pull = pick([each for each in self.agents.github.pulls if not each.merged_at], pull)
        if pull.state != "open":
            pull.reopen()
        elif merge:
            pull.merge()
        else:
            pull.close("Not this way.")

    @precondition(lambda self: ON_RUNNER in self.names)
    @step()
    def runner_calls_in(self):
        self.agents.runner.call_in()

    # What goes wrong.

    @rule(
        agent=which,
        fault=st.sampled_from([*FAULTS, DOUBTFUL_REFUSAL, *REFUSALS]),
        on=st.sampled_from(["create", "create", "get_session", "stop", "steer", None]),
        times=st.sampled_from([1, 3, None]),
        acted=st.booleans(),
    )
    def answers_go_wrong(self, agent, fault, on, times, acted):
        self.agents.spoil(pick(self.names, agent), fault, on=on, times=times, acted=acted)

    @rule(agent=which, how=st.sampled_from(["recovers"] * 3 + ["full", "down", "key", "foreign"]))
    def account_changes(self, agent, how):
        agent = pick(self.names, agent)
        match how:
            case "recovers":
                self.agents.recover()
            case "full":
                self.agents.fill_up(agent)
            case "down":
                self.agents.by_name[agent].stop()
            case "key":
                self.agents.revoke_key(agent)
            case "foreign":
                self.agents.start_elsewhere(agent)

    @rule(delivered=st.booleans(), writes_only=st.booleans(), crash=st.booleans())
    def worker_dies_or_is_overtaken(self, delivered, writes_only, crash):
        def die():
            raise Crash

        act = die if crash else tasks.tick
        self.wiretap.interrupt(act, writes_only=writes_only, delivered=delivered)

    @rule(seconds=st.sampled_from(PAUSES), times=st.integers(1, 2))
    def time_passes(self, seconds, times):
        for _ in range(times):
            self.tick(seconds)

    @invariant()
    def promises_hold(self):
        self.is_sound = False
        assert not self.wiretap.broken_promises, self.wiretap.broken_promises
        assert not self.agents.runner.broken_promises, self.agents.runner.broken_promises
        assert not self.errors.buffer, [self.errors.format(each) for each in self.errors.buffer]
        invariants.nothing_is_sent_twice(self.agents)
        invariants.items_follow_their_sessions(self.placed)
        invariants.sessions_account_for_themselves(self.agents)
        invariants.history_tells_each_change_once()
        invariants.counters_count_a_dispatch_once()
        invariants.nothing_waits_for_itself()
        invariants.the_queue_is_in_step()
        invariants.no_lease_outlives_its_work()
        self.pages.look()
        self.is_sound = True

    def teardown(self):
        with self.stack:
            try:
                if self.is_sound:
                    self.everything_settles()
            finally:
                for event in Event.objects.all():
                    note(f"{event.created_at:%d %T} #{event.item_id}/{event.session_id} {event}")

    def everything_settles(self):
        """With the faults over, the board comes to agree with the agents, and then is still."""
        self.wiretap.interruption = None
        self.agents.recover()
        set_paused(actor=self.admin, paused=False)
        for agent in self.names:
            set_enabled(actor=self.admin, agent=agent, enabled=True)
        for seconds in SETTLING:
            told = Event.objects.count()
            self.tick(seconds)
            self.promises_hold()
            if Event.objects.count() == told and not any(invariants.disagreements(self.agents)):
                return
        pytest.fail(f"It never settled: {list(invariants.disagreements(self.agents))}")
