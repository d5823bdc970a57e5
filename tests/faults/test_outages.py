"""With one worker and one beat, so that neither can hide behind a twin if it fails to come back."""

import httpx
import pytest
from redis import Redis

from backlog.simulator.jules import JulesSimulator
from tests.faults.board import Board
from tests.faults.client import NoAnswer
from tests.processes import DISPATCHER, wait_until

pytestmark = pytest.mark.slow

REPO = "acme/shop"
FREEZE_IN_A_CHANGE = """
import signal
from backlog.core.changes import change
with change():
    print("Holding the lock", flush=True)
    signal.raise_signal(signal.SIGSTOP)
"""


@pytest.fixture(scope="module")
def agent():
    with JulesSimulator() as simulator:
        simulator.add_source(REPO)
        yield simulator


@pytest.fixture(scope="module")
def board(agent, tmp_path_factory):
    with Board(tmp_path_factory.mktemp("outages"), {"jules": agent}) as board:
        yield board


@pytest.fixture(scope="module")
def api(board):
    api = board.launch("postgresql", copies=1)
    api.agree(f"/consent/jules/{REPO}/")
    return api


def started(agent, title):
    return [session for session in agent.sessions if session.title == title]


def health(api):
    """As a monitor sees it, which is not signed in."""
    url = api.base_url.join("/healthz")
    return httpx.get(url, timeout=api.timeout, trust_env=False).status_code


def wait_for_phase(api, item, phase):
    def session():
        return api.call("get_item", item_id=item)["session"]

    wait_until(lambda: session()["phase"] == phase, session)


@pytest.mark.parametrize("outage", ["down", "frozen"])
def test_without_redis_pages_work_and_a_dispatch_waits_for_it(board, api, agent, outage):
    title = f"Sent while Redis was {outage}"
    with getattr(board.services["redis"], outage)():
        item = api.call("create_item", title=title, repo=REPO)["id"]
        form = {"agent": "jules", "repo": REPO, "prompt": title, "open_pull_request": "on"}
        api.post(f"/items/{item}/dispatch/", **form)

        session = api.call("get_item", item_id=item)["session"]
        assert session["phase"] == "sending"
        for path in ("/", f"/items/{item}/", f"/sessions/{session['id']}/"):
            assert title in api.get(path, follow_redirects=True).raise_for_status().text
        for path in ("/inbox/", "/queue/", "/settings/"):
            api.get(path).raise_for_status()
        assert not started(agent, title)

    wait_for_phase(api, item, "queued")
    [task] = started(agent, title)
    task.complete()
    wait_for_phase(api, item, "needs_review")


def test_a_worker_that_holds_a_message_outlives_redis(board, api):
    assert board.celery("call", "backlog.tick", "--countdown", "600").wait() == 0
    with Redis.from_url(board.env["REDIS_URL"]) as redis:
        wait_until(lambda: redis.hlen("unacked") and not redis.llen("dispatcher"))

    with board.services["redis"].down():
        item = api.call("create_session", prompt="Sent after a restart", repo=REPO)["item_id"]

    wait_for_phase(api, item, "queued")


def test_what_ends_while_the_database_is_down_is_picked_up_afterwards(board, api, agent):
    title = "Finished while the database was down"
    item = api.call("create_session", prompt=title, repo=REPO)["item_id"]
    wait_for_phase(api, item, "queued")

    with board.services["postgresql"].down():
        [task] = started(agent, title)
        task.complete()
        assert health(api) == 503
        with pytest.raises(NoAnswer, match="503"):
            api.call("get_item", item_id=item)
        board.services["worker1"].process.wait_for(r"backlog\.tick.*OperationalError")

    wait_for_phase(api, item, "needs_review")
    assert health(api) == 200


def test_a_host_that_vanishes_in_a_change_does_not_keep_the_write_lock(board, api):
    board.start([*DISPATCHER, "shell", "-c", FREEZE_IN_A_CHANGE]).wait_for("Holding the lock")

    item = api.call("create_session", prompt="Sent all the same", repo=REPO)["item_id"]

    wait_for_phase(api, item, "queued")
    assert "idle-in-transaction timeout" in board.services["postgresql"].process.output
