"""What every agent owes the board, each against its own simulator."""

from dataclasses import replace
from functools import partial
from uuid import uuid4

import pytest
from django.utils import timezone

from backlog.admin.agents import set_enabled
from backlog.agents.errors import (
    AgentError,
    AuthError,
    Delivery,
    NotFound,
    RateLimited,
    Unsupported,
)
from backlog.agents.protocol import Capability, Connection
from backlog.agents.registry import PROFILES, RUNNER_PROFILES
from backlog.agents.types import ActivityKind, State, Task
from backlog.connections.agents import connect
from backlog.core.actors import Actor
from backlog.core.refusals import AgentRefused, ConsentRequired
from backlog.models import AgentSession, EgressConsent
from backlog.queries.usage import usage_of
from backlog.sessions.consent import grant_consent
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.prompts import marker_line
from backlog.sessions.steer import send_message
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Drop, Html, Malformed, Status
from tests.conftest import REPO
from tests.looks import fresh, standing

# On runners, agents differ only in whether they plan. These are one of each kind.
AGENTS = PROFILES | {name: RUNNER_PROFILES[name] for name in ("claude", "gemini")}


def only(names):
    return pytest.mark.parametrize("profile", list(names), indirect=True)


def able_to(capability):
    """Run a test for just the agents that claim this capability."""
    return only(name for name, profile in AGENTS.items() if profile.can(capability))


# For tests that are about a vendor's HTTP or key, neither of which a runner has.
in_a_cloud = only(PROFILES)
on_a_runner = only(name for name in AGENTS if name not in PROFILES)


def new_task(**fields):
    marker = uuid4()
    prompt = f"Fix the “ü” in the cart\n\n{marker_line(marker)}"
    return Task(marker=str(marker), repo=REPO, branch="dev", title="Fix", prompt=prompt, **fields)


@pytest.fixture(params=AGENTS)
def profile(request):
    return AGENTS[request.param]


@pytest.fixture
def vendor(request, db, profile, github):
    """The agent's simulator, switched on, with its pull requests on the simulated GitHub."""
    if profile.on_runners:
        simulator = request.getfixturevalue("make_runner")(agents=[profile.name])
        set_enabled(actor=Actor.shell(), agent=profile.name, enabled=True)
        grant_consent(actor=Actor.shell(), repo=REPO, agent=profile.name)
    else:
        simulator = request.getfixturevalue(profile.name)
    if simulator is not github:
        simulator.github = github
    return simulator


@pytest.fixture
def connection(vendor):
    return Connection(base_url=vendor.url, key=vendor.key, retry=False)


@pytest.fixture
def agent(request, profile, vendor):
    if profile.on_runners:
        return connect(profile)
    return profile.connect(request.getfixturevalue("connection"))


@pytest.fixture
def working(agent, vendor):
    """The simulator's side of a session that the client has started."""
    agent.create(new_task())
    vendor.sessions[-1].work()
    return vendor.sessions[-1]


class TestProtocol:
    @in_a_cloud
    def test_a_bad_key_is_told_from_a_good_one_and_never_quoted(self, profile, connection, agent):
        agent.check_connection()
        with pytest.raises(AuthError, match=profile.service.label) as caught:
            profile.connect(replace(connection, key="wrong-secret")).check_connection()
        assert "wrong-secret" not in str(caught.value)

    def test_it_knows_which_repositories_it_can_reach(self, profile, agent):
        assert [source.repo for source in agent.list_sources()] == [REPO]
        assert agent.get_source(REPO.upper()).repo.casefold() == REPO
        if not profile.on_runners:  # There, only a clone can tell.
            with pytest.raises(NotFound):
                agent.get_source("acme/unknown")

    def test_a_task_runs_from_queued_to_completed(self, profile, agent, vendor, github):
        task = new_task()
        created = agent.create(task)
        [remote] = vendor.sessions
        assert (created.id, created.state, remote.prompt) == (remote.id, State.QUEUED, task.prompt)

        remote.work()
        running = agent.read(created.id)
        assert (running.id, running.state, running.repo) == (created.id, State.RUNNING, REPO)
        assert running.url.startswith("https://") != profile.on_runners
        assert [session.id for session in agent.list_sessions().sessions] == [created.id]

        remote.complete()
        done, [pull] = agent.read(created.id), github.pulls
        assert (done.state, done.pull_request.url, pull.base) == (State.COMPLETED, pull.url, "dev")

    def test_a_glance_never_contradicts_a_read(self, agent, vendor):
        ids = [agent.create(new_task()).id for _ in range(3)]
        vendor.sessions[0].work()
        vendor.sessions[1].fail("No disk")

        seen = agent.glance(dict.fromkeys(ids[:2], timezone.now()))

        assert set(seen) <= set(ids[:2])
        assert all(agent.read(each).state == seen[each].state for each in seen)

    @in_a_cloud
    def test_a_lost_answer_is_doubtful_and_the_marker_finds_the_task(self, agent, vendor):
        task, sent_at = new_task(), timezone.now()
        vendor.inject(Drop(), on="create", after=True)
        with pytest.raises(AgentError) as caught:
            agent.create(task)
        agent.create(new_task())
        ours, other = vendor.sessions
        ours.work()
        other.work()

        assert caught.value.delivery is Delivery.UNKNOWN
        assert agent.find(task, sent_at=sent_at).id == ours.id
        assert agent.find(new_task(), sent_at=sent_at) is None

    @in_a_cloud
    def test_a_429_says_how_long_to_wait(self, agent, vendor):
        vendor.inject(Status(429, retry_after=12), on="create")
        with pytest.raises(RateLimited) as caught:
            agent.create(new_task())
        assert (caught.value.retry_after, vendor.sessions) == (12, [])

    @in_a_cloud
    def test_a_service_that_has_ended_gives_only_typed_errors(self, agent, vendor, working):
        def every_call_fails():
            for call in [
                agent.check_connection,
                agent.list_sessions,
                lambda: list(agent.list_sources()),
                lambda: agent.create(new_task()),
                lambda: agent.read(working.id),
            ]:
                with pytest.raises(AgentError):
                    call()

        for fault in [Status(401), Status(410), Html(), Malformed()]:
            vendor.inject(fault, times=None)
            every_call_fails()
            vendor.heal()
        vendor.stop()
        every_call_fails()


class TestCapabilities:
    def test_a_call_is_unsupported_just_when_it_is_not_claimed(self, profile, agent):
        for call, *needs in [
            (agent.approve_plan, Capability.APPROVE_PLAN),
            (partial(agent.send_message, text="Hello"), Capability.REPLY, Capability.FOLLOW_UP),
            (agent.stop, Capability.STOP),
            (agent.archive, Capability.ARCHIVE),
            (agent.unarchive, Capability.ARCHIVE),
            (agent.delete, Capability.DELETE),
            (agent.list_activities, Capability.ACTIVITIES),
        ]:
            with pytest.raises(NotFound if any(map(profile.can, needs)) else Unsupported):
                call(str(uuid4()))

    @able_to(Capability.APPROVE_PLAN)
    def test_a_plan_waits_to_be_approved(self, agent, vendor):
        created = agent.create(new_task(require_plan_approval=True))
        vendor.sessions[0].propose_plan()
        assert agent.read(created.id).state == State.NEEDS_APPROVAL
        agent.approve_plan(created.id)
        assert agent.read(created.id).state == State.RUNNING

    @able_to(Capability.REPLY)
    def test_a_reply_sets_it_working_again(self, agent, working):
        working.ask("Which currency?")
        assert agent.read(working.id).state == State.NEEDS_REPLY
        agent.send_message(working.id, "Euros")
        assert agent.read(working.id).state == State.RUNNING

    @able_to(Capability.FOLLOW_UP)
    def test_a_follow_up_reopens_a_finished_session(self, agent, working):
        working.complete()
        agent.send_message(working.id, "Add a test")
        assert agent.read(working.id).state in (State.QUEUED, State.RUNNING)

    @able_to(Capability.FOLLOW_UP_TASK)
    def test_a_follow_up_task_takes_over_the_pull_request(self, agent, vendor, working, github):
        working.complete()
        [pull] = github.pulls
        successor = agent.create(new_task(head_branch=pull.head))
        vendor.sessions[-1].complete()
        assert successor.id != working.id
        assert (agent.read(successor.id).pull_request.url, github.pulls) == (pull.url, [pull])

    @able_to(Capability.STOP)
    def test_a_stop_halts_the_work(self, profile, agent, working):
        agent.stop(working.id)
        stopped = agent.read(working.id)
        assert stopped.state in (State.CANCELLED, State.PAUSED)
        assert stopped.archived == profile.can(Capability.STOP_ARCHIVES)

    @able_to(Capability.ARCHIVE)
    def test_an_archived_session_is_still_listed_and_comes_back(self, agent, working):
        working.complete()
        agent.archive(working.id)
        assert [session.archived for session in agent.list_sessions().sessions] == [True]
        agent.unarchive(working.id)
        assert not agent.read(working.id).archived

    @able_to(Capability.DELETE)
    def test_a_deleted_session_is_not_found(self, agent, working):
        working.complete()
        agent.delete(working.id)
        with pytest.raises(NotFound):
            agent.read(working.id)

    @able_to(Capability.ACTIVITIES)
    def test_the_log_goes_on_from_its_cursor(self, agent, working):
        first = agent.list_activities(working.id)
        working.complete()
        rest = agent.list_activities(working.id, cursor=first.cursor)
        assert ActivityKind.COMPLETED not in [activity.kind for activity in first.activities]
        assert rest.activities[-1].kind == ActivityKind.COMPLETED

    @able_to(Capability.PATCH)
    def test_finished_work_comes_with_its_patch(self, agent, working):
        working.complete(patch="the diff\n")
        assert agent.read(working.id).patch.diff == "the diff\n"

    @able_to(Capability.CHOOSE_MODEL)
    def test_the_chosen_model_is_asked_for(self, agent, vendor):
        agent.create(new_task(model="gpt-5.4"))
        agent.create(new_task())
        assert [remote.model for remote in vendor.sessions] == ["gpt-5.4", ""]

    @able_to(Capability.DEDUPLICATES)
    def test_a_task_sent_twice_starts_once(self, agent, vendor):
        task = new_task()
        assert agent.create(task).id == agent.create(task).id
        assert len(vendor.sessions) == 1


class TestThroughTheEngine:
    @pytest.fixture
    def dispatch(self, member, profile, vendor, consent):
        return lambda item: dispatch_item(actor=member, item_id=item.pk, agent=profile.name)

    @pytest.fixture
    def remote(self, vendor, session):
        return vendor.sessions[-1]

    @pytest.fixture
    def wait(self, clock, tick):
        """`wait(MINUTES)` polls once a minute, which even the smallest request budget allows."""

        def wait_(minutes=1):
            for _ in range(minutes):
                clock(60)
                tick()

        return wait_

    def test_an_item_is_followed_to_its_merge(self, profile, session, remote, github, wait):
        assert fresh(session).badge == f"{profile.label}: Queued"
        assert remote.prompt == session.prompt
        remote.work()
        wait()
        assert standing(session) == ("running", "in_progress")

        remote.complete()
        wait()
        [pull] = github.pulls
        assert standing(session) == ("needs_review", "review")
        assert (fresh(session).pull_request_url, pull.base) == (pull.url, "trunk")

        pull.merge()
        wait(2)
        assert standing(session) == ("merged", "done")

    def test_a_follow_up_comes_back_on_the_same_pull_request(
        self, member, session, remote, vendor, github, wait
    ):
        remote.complete()
        wait()

        again = send_message(actor=member, session_id=session.pk, message="Add a test")
        vendor.sessions[-1].work()
        wait()
        assert standing(again) == ("running", "in_progress")

        vendor.sessions[-1].complete()
        wait()
        [pull] = github.pulls
        assert standing(again) == ("needs_review", "review")
        assert fresh(again).pull_request_url == pull.url

    @pytest.mark.parametrize("fault", [Drop(), Status(503), Html(), Malformed()], ids=repr)
    @in_a_cloud
    def test_a_task_whose_answer_is_lost_starts_once(self, dispatch, item, vendor, wait, fault):
        vendor.inject(fault, on="create", after=True)
        session = dispatch(item)
        wait()
        vendor.sessions[0].work()
        wait(2)

        assert [remote.id for remote in vendor.sessions] == [fresh(session).remote_id]
        assert standing(session) == ("running", "in_progress")
        assert (vendor.count("create"), usage_of(fresh(session).account).daily_used) == (1, 1)

    @in_a_cloud
    def test_a_lost_request_is_resent_only_where_that_is_safe(
        self, profile, dispatch, item, vendor, clock, wait
    ):
        vendor.inject(Drop(), on="create")
        session = dispatch(item)
        wait(2)
        clock(600)
        wait()

        if profile.can(Capability.DEDUPLICATES):
            assert [remote.id for remote in vendor.sessions] == [fresh(session).remote_id]
        else:
            assert (standing(session), vendor.count("create")) == (("failed", "ready"), 1)
            assert "never confirmed" in fresh(session).note
        assert usage_of(fresh(session).account).daily_used == 1

    @in_a_cloud
    def test_a_rate_limited_create_is_sent_after_the_wait(self, dispatch, item, vendor, wait):
        vendor.inject(Status(429, retry_after=100), on="create")
        session = dispatch(item)
        wait()
        assert vendor.count("create") == 1
        wait()
        assert [remote.id for remote in vendor.sessions] == [fresh(session).remote_id]

    @in_a_cloud
    def test_a_refusal_leaves_the_item_ready_and_the_key_trusted(self, dispatch, item, vendor):
        vendor.inject(Status(403), on="create")
        with pytest.raises(AgentRefused):
            dispatch(item)

        session = AgentSession.objects.get()
        assert standing(session) == ("failed", "ready")
        assert (session.account.rejected_at, usage_of(session.account).daily_used) == (None, 0)

    def test_a_failure_gives_the_item_back_with_the_reason(self, session, remote, wait):
        remote.fail("npm install ran out of memory")
        wait()

        assert standing(session) == ("failed", "ready")
        assert fresh(session).note == "npm install ran out of memory"
        assert "ran out of memory" in session.item.events.last().text

    @in_a_cloud
    def test_a_vanished_session_gives_the_item_back(self, session, remote, wait):
        remote.vanish()
        wait(2)
        assert fresh(session).phase == "queued"
        wait()
        assert standing(session) == ("failed", "ready")
        assert "vanished" in fresh(session).note

    @on_a_runner
    def test_a_runner_that_stays_silent_gives_the_item_back(
        self, session, remote, vendor, settings, tick
    ):
        settings.POLL_SECONDS, settings.UNREACHABLE_SECONDS = 60, 300
        remote.work()
        vendor.silent = True
        tick(3)
        assert standing(session) == ("running", "in_progress")
        tick(5)
        assert standing(session) == ("failed", "ready")

    @in_a_cloud
    def test_a_rejected_key_stops_the_clocks(self, profile, session, remote, vendor, clock, wait):
        remote.work()
        key, vendor.key = vendor.key, "rotated"
        wait()
        assert fresh(session).badge == f"{profile.label}: Reconnect required"
        clock(2 * 86_400)
        wait(3)

        vendor.key = key
        wait(2)

        assert fresh(session).badge == f"{profile.label}: Running"

    def test_stop_gives_the_item_back_and_says_whether_the_task_goes_on(
        self, profile, member, session, remote, wait
    ):
        remote.work()
        stop_session(actor=member, session_id=session.pk)
        wait(2)

        assert standing(session) == ("stopped", "ready")
        assert ("goes on" in fresh(session).note) != profile.can(Capability.STOP)
        assert remote.state == "stopped" or not profile.on_runners

    def test_consent_for_the_other_agents_is_not_enough(self, profile, dispatch, item, vendor):
        EgressConsent.objects.filter(agent=profile.name).delete()
        with pytest.raises(ConsentRequired) as caught:
            dispatch(item)

        assert profile.recipient in str(caught.value)
        assert (vendor.sessions, AgentSession.objects.count()) == ([], 0)
