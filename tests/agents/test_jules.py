"""The Jules agent against the simulator."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from backlog.agents.errors import (
    AgentError,
    AtCapacity,
    ClientError,
    Delivery,
    InvalidResponse,
    NetworkError,
    NotFound,
    ServerError,
)
from backlog.agents.jules import PROFILE
from backlog.agents.jules.client import JulesClient
from backlog.agents.protocol import Connection
from backlog.agents.types import ActivityKind, RemoteSource, State, Task
from backlog.simulator.faults import Drop, Html, Malformed, Status
from backlog.simulator.jules import JulesSimulator
from tests.agents.servers import GzippingProxy

MARKER = str(uuid4())
TASK = Task(marker=MARKER, repo="acme/web", branch="dev", title="Fix", prompt=f"Fix ü\n\n{MARKER}")


@pytest.fixture
def simulator():
    with JulesSimulator() as simulator:
        simulator.add_source("acme/web", default_branch="trunk", branches=["trunk", "dev"])
        yield simulator


@pytest.fixture
def connection(simulator):
    return Connection(base_url=simulator.url, key=simulator.key)


@pytest.fixture
def jules(connection):
    return PROFILE.connect(connection)


def test_all_twelve_calls_work_through_a_proxy_that_gzips(
    simulator, connection, jules, monkeypatch
):
    with GzippingProxy(simulator.url).running() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        source = RemoteSource(
            repo="acme/web", default_branch="trunk", branches=("trunk", "dev"), is_private=True
        )
        assert list(jules.list_sources()) == [source] == [jules.get_source("acme/web")]

        created = jules.create(replace(TASK, require_plan_approval=True))
        [session] = simulator.sessions
        assert (created.id, created.state) == (session.id, State.QUEUED)
        assert (session.prompt, session.branch) == (TASK.prompt, "dev")
        assert (session.require_plan_approval, session.automation_mode) == (True, "AUTO_CREATE_PR")

        session.propose_plan(["Look", "Leap"])
        jules.approve_plan(session.id)
        jules.send_message(session.id, "Mind the gap")
        plan, approval, message = jules.list_activities(session.id).activities
        assert [step.title for step in plan.steps] == ["Look", "Leap"]
        assert (approval.kind, message.text) == (ActivityKind.PLAN_APPROVED, "Mind the gap")
        assert JulesClient(connection).get_activity(session.id, plan.id).plan_generated

        jules.stop(session.id)
        [listed] = jules.list_sessions().sessions
        assert (listed.state, listed.archived, listed.repo) == (State.PAUSED, True, "acme/web")
        assert listed.prompt == ""

        jules.unarchive(session.id)
        session.complete(patch="the diff")
        done = jules.read(session.id)
        assert (done.state, done.archived, done.patch.diff) == (State.COMPLETED, False, "the diff")
        assert done.pull_request.url == session.pull_request_url

        jules.delete(session.id)
        assert simulator.sessions == []
    assert len({call.name for call in simulator.calls}) == 12
    assert len(proxy.requests) == len(simulator.calls)


def test_sources_are_listed_across_pages(simulator, jules):
    for number in range(150):
        simulator.add_source(f"acme/service-{number}")
    assert len({source.repo for source in jules.list_sources()}) == 151


def test_an_unconnected_repository_is_named_with_where_to_connect_it(jules):
    words = "acme/api is not connected to Jules. Connect it at https://jules.google.com"
    with pytest.raises(NotFound, match=words):
        jules.get_source("acme/api")
    with pytest.raises(NotFound, match=words):
        jules.create(replace(TASK, repo="acme/api"))


def test_any_other_refusal_is_final_and_quotes_jules(jules):
    with pytest.raises(ClientError, match="unpushed") as caught:
        jules.create(replace(TASK, branch="unpushed"))
    assert caught.value.delivery is Delivery.REFUSED


def test_a_full_account_is_at_capacity_and_a_search_finds_nothing(simulator, jules):
    simulator.concurrent_limit = 0
    with pytest.raises(AtCapacity, match=r"at once or per day.*Precondition check failed"):
        jules.create(TASK)
    assert jules.find(TASK, sent_at=datetime.now(UTC)) is None


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (Drop(), NetworkError),
        (Status(503), ServerError),
        (Status(400, "FAILED_PRECONDITION"), AtCapacity),
        (Malformed(), InvalidResponse),
        (Html(), InvalidResponse),
    ],
)
def test_a_create_with_a_spoiled_answer_is_doubtful_and_can_be_found(simulator, jules, fault, kind):
    simulator.inject(fault, on="create", after=True)
    with pytest.raises(kind) as caught:
        jules.create(TASK)
    assert caught.value.delivery is Delivery.UNKNOWN
    [session] = simulator.sessions
    assert jules.find(TASK, sent_at=datetime.now(UTC)).id == session.id


@pytest.mark.parametrize("refuse_masks", [False, True])
def test_find_reaches_an_archived_session_behind_many_newer_ones(simulator, jules, refuse_masks):
    simulator.refuse_masks = refuse_masks
    created = jules.create(TASK)
    jules.archive(created.id)
    for _ in range(110):
        simulator.add_session()
    assert jules.find(TASK, sent_at=datetime.now(UTC)).id == created.id


def test_one_call_glances_at_sixty_sessions(simulator, jules):
    sessions = [simulator.add_session(repo="acme/web") for _ in range(60)]
    sessions[0].complete()
    seen = jules.glance({session.id: session.created_at for session in sessions})
    assert (len(seen), simulator.count()) == (60, 1)
    finished = seen[sessions[0].id]
    assert (finished.pull_request.url, finished.patch) == (sessions[0].pull_request_url, None)


def test_a_refused_mask_is_remembered(simulator, jules):
    simulator.refuse_masks = True
    created = {s.id: s.created_at for s in [simulator.add_session(), simulator.add_session()]}
    assert jules.glance(created) == jules.glance(created) == {}
    assert len(jules.list_sessions().sessions) == 2
    assert [call.status for call in simulator.calls] == [400, 200]


def test_following_the_cursor_skips_nothing_even_when_times_are_shared(simulator, jules):
    simulator.max_page_size = 2
    session = simulator.add_session()
    seen, cursor = set(), ""
    for _ in range(3):
        for _ in range(3):
            session.work(command="make", image=True)
            session.activities[-1].created = session.activities[0].created
        while True:
            page = jules.list_activities(session.id, cursor=cursor)
            seen |= {activity.id for activity in page.activities}
            cursor = page.cursor
            if not page.has_more:
                break
        assert seen == {activity.id for activity in session.activities}


def test_one_agent_serves_many_threads(simulator, jules):
    ids = [simulator.add_session().id for _ in range(16)]
    with ThreadPoolExecutor(8) as pool:
        assert [session.id for session in pool.map(jules.read, ids)] == ids


@pytest.mark.parametrize("fault", [*map(Status, [401, 403, 404, 410]), Html(), Html(404), None])
def test_once_jules_has_ended_every_call_gives_a_typed_error(simulator, jules, fault):
    if fault:
        simulator.inject(fault, times=None)
    else:
        simulator.stop()
    now = datetime.now(UTC)
    for call in [
        jules.check_connection,
        jules.list_sessions,
        lambda: list(jules.list_sources()),
        lambda: jules.get_source("acme/web"),
        lambda: jules.create(TASK),
        lambda: jules.find(TASK, sent_at=now),
        lambda: jules.glance({"1": now, "2": now}),
        lambda: jules.read("1"),
        lambda: jules.list_activities("1"),
        lambda: jules.stop("1"),
    ]:
        with pytest.raises(AgentError, match="Jules"):
            call()
