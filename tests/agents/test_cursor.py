from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import httpx
import pytest

from backlog.agents.cursor import PROFILE, http
from backlog.agents.cursor.questions import ends_with_question
from backlog.agents.errors import (
    AgentError,
    AtCapacity,
    AuthError,
    ClientError,
    Delivery,
    InvalidResponse,
    NotFound,
    RateLimited,
)
from backlog.agents.protocol import Connection
from backlog.agents.types import ActivityKind, Command, State, Task
from backlog.simulator.cursor import CursorSimulator
from backlog.simulator.faults import Drop, Html, Status

REPO = "acme/shop"


@pytest.fixture
def sim():
    with CursorSimulator() as simulator:
        simulator.requests_per_minute = None
        simulator.add_source(REPO, default_branch="trunk")
        yield simulator


def connect(sim, key=None):
    return PROFILE.connect(Connection(base_url=sim.url, key=key or sim.key, retry=False))


@pytest.fixture
def agent(sim):
    return connect(sim)


@pytest.fixture
def task():
    return Task(marker=str(uuid4()), repo=REPO, branch="trunk", title="Fix it", prompt="Fix it.")


@pytest.fixture
def remote(sim):
    return sim.add_session(repo=REPO)


def started(sessions):
    return {session.id: session.created_at for session in sessions}


class TestCreating:
    def test_the_request(self, sim, agent, task):
        created = agent.create(replace(task, title="🙂" * 70, open_pull_request=False))
        assert sim.calls[-1].body == {
            "agentId": f"bc-{task.marker}",
            "prompt": {"text": "Fix it."},
            "repos": [{"url": "https://github.com/acme/shop", "startingRef": "trunk"}],
            "autoCreatePR": False,
            "name": "🙂" * 50,
        }
        assert (created.state, created.repo, created.branch) == (State.QUEUED, REPO, "trunk")

    def test_a_lost_answer_is_found_by_one_read_and_a_resend_makes_nothing(self, sim, agent, task):
        assert agent.find(task, sent_at=datetime.now(UTC)) is None
        sim.inject(Drop(), on="create", after=True)
        with pytest.raises(AgentError) as lost:
            agent.create(task)
        assert lost.value.delivery == Delivery.UNKNOWN
        found = agent.find(task, sent_at=datetime.now(UTC))
        assert [found.id] == [agent.create(task).id] == [each.id for each in sim.sessions]
        assert sim.count("list_sessions") == 0

    @pytest.mark.parametrize("status", [404, 429])
    def test_a_conflict_that_cannot_be_read_is_no_refusal(self, sim, agent, task, status):
        agent.create(task)
        sim.inject(Status(status), on="get_session")
        with pytest.raises(AgentError) as raised:
            agent.create(task)
        assert raised.value.delivery == Delivery.UNKNOWN

    @pytest.mark.parametrize("wrapped", [True, False])
    @pytest.mark.parametrize(
        ("switches", "changes", "kind", "words"),
        [
            ({"paid_plan": False}, {}, ClientError, "need a paid plan"),
            ({"usage_spent": True}, {}, AtCapacity, "usage limit"),
            ({"concurrent_limit": 0}, {}, AtCapacity, "as many agents"),
            ({"github_connected": False}, {}, ClientError, r"https://cursor\S+connect=github"),
            ({}, {"repo": "acme/other"}, NotFound, "acme/other: Cursor cannot reach"),
            ({}, {"branch": "gone"}, ClientError, "exists on GitHub"),
        ],
    )
    def test_refusals_are_clear(self, sim, agent, task, wrapped, switches, changes, kind, words):
        vars(sim).update(switches, wraps_errors=wrapped)
        with pytest.raises(kind, match=words) as raised:
            agent.create(replace(task, **changes))
        assert raised.value.delivery == Delivery.REFUSED

    def test_another_limit_is_the_tasks_own_fault(self, sim, agent, task):
        sim.inject(Status(400, message="The prompt is over the limit."), on="create")
        with pytest.raises(ClientError) as raised:
            agent.create(task)
        assert not isinstance(raised.value, AtCapacity)

    def test_slow_calls_are_given_their_time(self, agent, remote, monkeypatch):
        allowed, stream = {}, httpx.Client.stream

        def timed(client, method, url, **options):
            allowed[url.rpartition("/")[2]] = options["timeout"].read
            return stream(client, method, url, **options)

        monkeypatch.setattr(httpx.Client, "stream", timed)
        remote.complete()
        agent.get_source(REPO)
        agent.send_message(remote.id, "More")
        assert allowed["repositories"] >= 60
        assert allowed["runs"] > 90

    def test_a_bad_key(self, sim):
        with pytest.raises(AuthError, match="Cursor rejected the key"):
            connect(sim, key="wrong").check_connection()


class TestSources:
    def test_lookups_share_one_list(self, sim, agent, clock):
        for _ in range(20):
            source = agent.get_source("ACME/Shop")
            clock(60)
        assert (source.repo, source.branches, sim.count()) == (REPO, (), 1)

    def test_misses_stay_within_the_hourly_limit_and_notice_a_new_one(self, sim, agent, clock):
        for _ in range(130):
            with pytest.raises(NotFound, match="not connected to Cursor"):
                agent.get_source("acme/new")
            clock(30)
        sim.add_source("acme/new")
        clock(120)
        assert agent.get_source("acme/new").repo == "acme/new"
        assert {call.status for call in sim.calls} == {200}

    def test_the_lists_own_limit_is_not_the_accounts_nor_a_miss(self, sim, agent):
        list(connect(sim).list_sources())
        for _ in range(2):
            with pytest.raises(AgentError, match="once a minute") as raised:
                agent.get_source(REPO)
            assert not isinstance(raised.value, RateLimited | NotFound)
        assert sim.count() == 2


class TestStates:
    @pytest.mark.parametrize(
        ("status", "state", "failure"),
        [
            ("CREATING", State.RUNNING, ""),
            ("WAITING_FOR_BACKGROUND_WORK", State.RUNNING, ""),
            ("FINISHED", State.COMPLETED, ""),
            ("CANCELLED", State.CANCELLED, ""),
            ("ERROR", State.FAILED, "Cursor stopped with an error and gave no cause"),
            ("EXPIRED", State.FAILED, "The run expired at Cursor before it finished"),
            ("DREAMING", State.UNKNOWN, ""),
        ],
    )
    def test_a_read(self, agent, remote, status, state, failure):
        remote.state = status
        read = agent.read(remote.id)
        assert (read.state, read.failure.partition(".")[0]) == (state, failure)

    @pytest.mark.parametrize(
        ("error", "words"),
        [
            ({"code": "oom", "message": "Out of memory"}, "Out of memory"),
            ({"code": "oom"}, "oom"),
            ("Out of memory", "Out of memory"),
            ([7], "gave no cause"),
        ],
    )
    def test_a_runs_error_is_its_failure(self, agent, remote, monkeypatch, error, words):
        remote.fail()
        sent = remote.run.as_json() | {"error": error}
        monkeypatch.setattr(remote.run, "as_json", lambda: sent)
        assert words in agent.read(remote.id).failure

    def test_a_missing_link_leaves_the_branch(self, agent, remote):
        remote.complete(reported=False)
        read = agent.read(remote.id)
        assert (read.pull_request, read.head_branch) == (None, remote.head_branch)

    def test_a_missing_run_is_not_a_missing_session(self, agent, remote):
        remote.overrides = {"latestRunId": "run-gone"}
        with pytest.raises(AgentError, match="cannot find its latest run") as raised:
            agent.read(remote.id)
        assert not isinstance(raised.value, NotFound)

    def test_one_list_covers_all_that_work(self, sim, agent):
        ended, malformed, *working = sessions = [sim.add_session() for _ in range(30)]
        ended.complete()
        malformed.overrides = {"status": 7}
        assert set(agent.glance(started(sessions))) == set(started(working))
        assert sim.count() == 1
        assert "items[28].status" in agent.list_sessions().problems[0]

    def test_paging_stops_once_it_is_past_the_oldest_wanted(self, sim, agent):
        sim.max_page_size = 2
        for _ in range(10):
            sim.add_session(created_at=datetime.now(UTC) - timedelta(days=1))
        sessions = [sim.add_session() for _ in range(9)]
        for session in sessions[:6]:
            session.vanish()
        assert len(agent.glance(started(sessions))) == 3
        assert sim.count() == 2

    def test_each_that_stays_active_is_left_for_a_read_in_turn(self, sim, agent, clock):
        wanted = started([sim.add_session() for _ in range(3)])
        left_out = []
        for _ in range(10):
            left_out += set(wanted) - set(agent.glance(wanted))
            clock(41)
        assert sorted(left_out) == sorted(wanted)

    def test_an_ending_that_was_read_outweighs_a_stale_list(self, agent, remote):
        remote.overrides = {"status": "ACTIVE"}
        remote.complete()
        agent.read(remote.id)
        assert agent.list_sessions().sessions[0].state == State.COMPLETED


class TestQuestions:
    @pytest.mark.parametrize(
        ("text", "asks"),
        [
            ("I read it.\n\n**Which currency?**\n", True),
            ("Which do you want?\n\n1. Euros\n2. Pounds\n\nLet me know.", True),
            ("I need to know:\n- Which currency?\n- The rounding rule", True),
            ("Euros or pounds? Tell me and I will go on.", True),
            ("どの通貨ですか\N{FULLWIDTH QUESTION MARK}", True),
            ("Why did it fail?\n\nThe total was rounded twice.", False),
            ("Nothing to change. Let me know if you want more.", False),
            ("The query is now:\n```sql\nSELECT 1 WHERE id = ?\n```", False),
            ("It now matches `colou?`", False),
            ("Please see https://example.com/?page=2", False),
            ("", False),
        ],
    )
    def test_what_counts_as_one(self, text, asks):
        assert ends_with_question(text) == asks

    def test_beside_a_pull_request_or_in_the_archive_it_needs_no_reply(self, sim, agent, remote):
        remote.complete(summary="Shall I add more tests?")
        shelved = sim.add_session(repo=REPO)
        shelved.ask("Which one?")
        shelved.archived = True
        assert {agent.read(each.id).state for each in (remote, shelved)} == {State.COMPLETED}

    def test_waiting_costs_no_reads_until_someone_answers(self, agent, remote):
        remote.ask("Which one?")
        assert agent.glance(started([remote])) == {}
        read = agent.read(remote.id)
        assert agent.glance(started([remote])) == {remote.id: read}
        remote.follow_up("This one")
        remote.complete()
        assert agent.glance(started([remote])) == {}


class TestSteering:
    def test_a_message_reaches_the_run_that_is_working(self, agent, remote):
        agent.send_message(remote.id, "Mind the tax")
        assert (remote.messages, len(remote.runs)) == (["Mind the tax"], 1)

    def test_a_steer_that_just_misses_the_run_is_sent_once(self, sim, agent, remote):
        remote.complete()
        sim.inject(Status(409, "agent_busy"), on="send_message")
        agent.send_message(remote.id, "More")
        assert (remote.messages, len(remote.runs)) == (["More"], 2)

    def test_without_steering_a_follow_up_waits_for_the_end(self, sim, agent, remote):
        sim.steering = False
        with pytest.raises(ClientError, match="cannot steer") as raised:
            agent.send_message(remote.id, "More")
        assert raised.value.delivery == Delivery.REFUSED
        remote.complete()
        first = agent.read(remote.id)
        agent.send_message(remote.id, "More")
        remote.complete()
        second = agent.read(remote.id)
        assert remote.messages == ["More"]
        assert (second.state, second.pull_request) == (State.COMPLETED, first.pull_request)
        assert second.raw_state != first.raw_state

    def test_stop_archive_unarchive_and_delete(self, agent, remote):
        agent.stop(remote.id)
        agent.stop(remote.id)
        agent.archive(remote.id)
        read = agent.read(remote.id)
        assert (read.state, read.archived) == (State.CANCELLED, True)
        with pytest.raises(ClientError, match="Unarchive it first"):
            agent.send_message(remote.id, "More")
        agent.unarchive(remote.id)
        assert not agent.read(remote.id).archived
        agent.delete(remote.id)
        with pytest.raises(NotFound):
            agent.read(remote.id)


class Reader:
    """Keeps the first version of each activity, as the engine does."""

    def __init__(self, agent, remote):
        self.agent, self.remote, self.cursor, self.stored = agent, remote, "", {}

    def __call__(self):
        while True:
            page = self.agent.list_activities(self.remote.id, cursor=self.cursor)
            self.cursor = page.cursor
            for activity in page.activities:
                self.stored.setdefault(activity.id, activity)
            if not page.has_more:
                return [each.title or each.text or each.kind for each in self.stored.values()]


class TestLog:
    @pytest.fixture
    def read(self, agent, remote):
        return Reader(agent, remote)

    def test_a_message_read_halfway_is_stored_once_and_whole(self, sim, remote, read):
        remote.work("Tested", "pytest", "1 failed\n", exit_code=2)
        remote.say("One test")
        assert read() == ["Tested"]
        remote.say(" fails.")
        remote.work("Fixed")
        assert read() == ["Tested", "One test fails.", "Fixed"]
        assert sim.calls[-1].headers["last-event-id"] == remote.run.events[1][0]
        tested = next(iter(read.stored.values()))
        assert tested.commands == (Command(command="pytest", output="1 failed\n", exit_code=2),)

    def test_a_call_read_halfway_keeps_its_arguments(self, remote, read):
        remote.work("Tested", "pytest")
        finish = remote.run.events.pop()
        assert read() == []
        remote.run.events.append(finish)
        assert read() == ["Tested"]

    def test_a_silent_stream_gives_what_it_has(self, sim, remote, read, monkeypatch):
        monkeypatch.setattr(http, "QUIET_SECONDS", 0.2)
        # The headers take longer than the quiet that ends the body.
        sim.heartbeats, sim.latency = False, 0.3
        remote.work("Fixed")
        began = datetime.now(UTC)
        assert read() == ["Fixed"]
        assert datetime.now(UTC) - began < timedelta(seconds=10)

    def test_runs_follow_in_order_with_the_same_ids_for_any_reader(self, sim, remote, read):
        remote.work("First")
        read()
        remote.ask("Which one?")
        remote.follow_up("This one")
        remote.cancel()
        remote.follow_up("Again")
        remote.fail("Out of disk")
        read.agent.read(remote.id)
        whole = ["First", "Which one?", "completed", "The run ended: cancelled.", "Out of disk"]
        assert read() == read() == whole
        times = [activity.created_at for activity in read.stored.values()]
        assert times == sorted(times)
        late = Reader(connect(sim), remote)
        late()
        assert list(late.stored) == list(read.stored)

    def test_an_expired_log_still_gives_the_result(self, sim, remote, read):
        remote.ask("Which one?")
        sim.log_lifetime = 0
        assert read() == ["Cursor no longer keeps this run's log.", "Which one?", "completed"]

    def test_a_pause_in_the_replay_is_not_its_end(self, sim, remote, read):
        remote.work("Fixed")
        sim.replay_pause = (10, 1.2)
        assert read() == ["Fixed"]

    def test_a_stream_that_fails_is_taken_up_where_it_broke(self, sim, remote, read):
        remote.work("First")
        remote.ask("Which one?")
        sim.stream_failures, sim.events_before_failure = 1, 3
        assert read() == ["First", "Which one?", "completed"]
        assert sim.calls[-1].headers["last-event-id"] == remote.run.events[1][0]

    def test_a_stream_that_keeps_failing_is_read_later(self, sim, remote, read):
        remote.work("First")
        sim.stream_failures = 100
        assert read() == []
        remote.ask("Which one?")
        with pytest.raises(AgentError, match="broke off"):
            read()
        sim.stream_failures = 0
        assert read() == ["First", "Which one?", "completed"]

    def test_a_stream_that_never_recovers_leaves_a_note(self, sim, remote, read, clock):
        remote.ask("Which one?")
        sim.stream_failures, sim.events_before_failure = 100, 1
        clock(600)
        note, *rest = read()
        assert "rest of this run's log" in note
        assert rest == ["Which one?", "completed"]

    def test_a_truncated_result_has_no_exit_code(self, remote, read):
        remote.work("Tested", "pytest", exit_code=1, truncated=True)
        read()
        [[command]] = [activity.commands for activity in read.stored.values()]
        assert (command.command, command.exit_code) == ("pytest", None)

    def test_a_forgotten_place_starts_over(self, sim, remote, read):
        remote.work("First")
        read()
        remote.work("Second")
        sim.inject(Status(400, "invalid_last_event_id"), on="stream")
        assert read() == ["First", "Second"]

    def test_odd_events_hide_no_others(self, remote, read):
        remote.run.log("assistant", {"text": 7})
        remote.run.log("thinking", {"text": "Hmm"})
        remote.run.log("tool_call", {"callId": "1", "name": "web_search", "args": [], "result": 1})
        remote.ask("A\x00")
        assert read() == ["Web search", "A\N{REPLACEMENT CHARACTER}", ActivityKind.COMPLETED]

    def test_an_oversized_log_is_refused(self, remote, read, monkeypatch):
        monkeypatch.setattr("backlog.limits.ANSWER_BYTES", 2**20)
        remote.work(command="yes", output="y" * 2**20)
        with pytest.raises(InvalidResponse, match="over 1 MB"):
            read()

    def test_a_web_page_is_not_an_empty_log(self, sim, read):
        sim.inject(Html(), on="stream")
        with pytest.raises(InvalidResponse, match="not an event stream"):
            read()
