import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from backlog.simulator.faults import Drop, Html, Malformed, Stall, Status


def test_a_fault_spoils_only_the_named_call_and_only_so_often(sim, http):
    sim.inject(Status(429, retry_after=7), on="list_sessions", times=2)
    assert http.get("/sources").status_code == 200
    answers = [http.get("/sessions") for _ in range(3)]
    assert [call.status for call in sim.calls] == [200, 429, 429, 200]
    assert answers[0].headers["Retry-After"] == "7"
    assert answers[0].json()["error"]["status"] == "RESOURCE_EXHAUSTED"
    assert sim.count("list_sessions") == 3


@pytest.mark.parametrize(("after", "sessions"), [(False, 0), (True, 1)])
def test_a_lost_answer_may_or_may_not_hide_a_session(sim, create, after, sessions):
    sim.inject(Drop(), on="create", after=after)
    with pytest.raises(httpx.RemoteProtocolError):
        create()
    assert len(sim.sessions) == sessions
    assert sim.calls[0].status is None


@pytest.mark.parametrize("fault", [Html(), Malformed()])
def test_an_answer_can_be_other_than_json_until_healed(sim, http, fault):
    sim.inject(fault, times=None)
    for _ in range(2):
        with pytest.raises(json.JSONDecodeError):
            http.get("/sessions").raise_for_status().json()
    sim.heal()
    assert http.get("/sessions").json() == {}


def test_chance_is_repeatable(sim, http):
    sim.inject(Status(503), times=None, chance=0.5)

    def run():
        sim.random.seed(1)
        return [http.get("/sessions").status_code for _ in range(12)]

    first = run()
    assert set(first) == {200, 503}
    assert run() == first


def test_a_misspelt_call_name_is_refused(sim):
    with pytest.raises(ValueError, match="creat"):
        sim.inject(Drop(), on="creat")
    with pytest.raises(ValueError, match="creat"):
        sim.count("creat")


def test_a_stall_holds_up_one_call_until_healed(sim, http, create):
    sim.inject(Stall(60), on="create")
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(create)
        while not (sim.calls or stalled.done()):
            time.sleep(0.005)
        assert http.get("/sessions").json() == {}
        sim.heal()
        assert stalled.result().status_code == 200


def test_a_stopped_server_cuts_connections_and_comes_back_as_it_was(sim, http, create):
    session, url = create().json(), sim.url
    sim.stop()
    with pytest.raises(httpx.ConnectError):
        http.get("/sessions")
    sim.start()
    assert sim.url == url
    assert http.get(session["name"]).status_code == 200


def test_connections_are_kept_alive_even_after_an_error(http, create):
    streams = [
        answer.extensions["network_stream"] for answer in (create(bogus=1), http.get("/sessions"))
    ]
    assert streams[0] is streams[1]


def test_gzip_needs_the_switch_and_a_client_that_accepts_it(sim, http):
    assert "Content-Encoding" not in http.get("/sources").headers
    sim.gzip = True
    plain = http.get("/sources", headers={"Accept-Encoding": "identity"})
    zipped = http.get("/sources")
    assert "Content-Encoding" not in plain.headers
    assert zipped.headers["Content-Encoding"] == "gzip"
    assert zipped.json() == plain.json()
