import httpx
import pytest

from backlog.simulator.cursor import CursorSimulator
from backlog.simulator.github import GitHubSimulator

AGENT_ID = "bc-00000000-0000-4000-8000-000000000001"
TASK = {
    "prompt": {"text": "Fix the cart"},
    "repos": [{"url": "https://github.com/acme/shop"}],
    "autoCreatePR": True,
}


@pytest.fixture
def sim():
    with CursorSimulator() as simulator:
        simulator.add_source("acme/shop", default_branch="trunk")
        yield simulator


@pytest.fixture
def http(sim):
    headers = {"Authorization": f"Bearer {sim.key}"}
    url = f"{sim.url}/v1"
    with httpx.Client(base_url=url, headers=headers, trust_env=False, verify=False) as client:
        yield client


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.mark.parametrize(
    "fields",
    [
        {"title": "Unknown key"},
        {"repos": [{"url": "https://github.com/acme/shop", "ref": "trunk"}]},
        {"prompt": "Not an object"},
        {"prompt": {"text": " "}},
        {"agentId": "mine"},
        {"name": "x" * 101},
    ],
)
def test_a_bad_create_starts_nothing(sim, http, fields):
    assert refusal(http.post("/agents", json=TASK | fields)) == (400, "validation_error")
    assert sim.sessions == []


def test_only_the_agent_id_makes_a_resend_safe(sim, http):
    for _ in range(2):
        http.post("/agents", json=TASK, headers={"Idempotency-Key": "same"})
    named = TASK | {"agentId": AGENT_ID}
    assert http.post("/agents", json=named).status_code == 201
    assert refusal(http.post("/agents", json=named)) == (409, "agent_id_conflict")
    assert len(sim.sessions) == 3


def test_twenty_requests_a_minute(http, clock):
    assert [http.get("/me").status_code for _ in range(21)] == [200] * 20 + [429]
    clock.shift(45)
    assert http.get("/me").headers["Retry-After"] == "15"
    clock.shift(15)
    assert http.get("/me").status_code == 200


def test_repositories_are_listed_once_a_minute_and_thirty_times_an_hour(http, clock):
    statuses = []
    for _ in range(62):
        statuses.append(http.get("/repositories").status_code)
        clock.shift(30)
    assert statuses == [200, 429] * 30 + [429, 429]


def test_a_working_run_has_a_frozen_time_and_a_stream_that_never_ends(sim, http, clock):
    session = sim.add_session()
    path = f"/agents/{session.id}/runs/{session.run.id}"
    clock.shift(60)
    session.say("Two words")
    assert http.get(path).json()["updatedAt"] == "2026-10-01T09:00:00.000Z"
    with http.stream("GET", f"{path}/stream", timeout=0.5) as stream:
        chunks = stream.iter_text()
        assert next(chunks).count("event: assistant") == 2
        with pytest.raises(httpx.ReadTimeout):
            next(chunks)


def test_an_ended_stream_resumes_and_then_expires(sim, http, clock):
    session = sim.add_session()
    session.ask("Two words")
    path = f"/agents/{session.id}/runs/{session.run.id}/stream"
    rest = http.get(path, headers={"Last-Event-ID": session.run.events[0][0]}).text
    assert rest.count("event: assistant") == rest.count("event: result") == 1
    assert refusal(http.get(path, headers={"Last-Event-ID": "x"})) == (400, "invalid_last_event_id")
    clock.shift(24 * 60 * 60)
    assert refusal(http.get(path)) == (410, "stream_expired")


@pytest.mark.parametrize(
    ("tag", "state"),
    [("[sim:fail]", "ERROR"), ("[sim:ask]", "FINISHED"), ("[sim:hang]", "RUNNING")],
)
def test_a_tag_steers_the_autopilot(sim, http, clock, tag, state):
    sim.autopilot = 1
    http.post("/agents", json=TASK | {"prompt": {"text": tag}})
    clock.shift(60)
    assert (sim.sessions[0].state, sim.sessions[0].pull_request_url) == (state, None)


def test_the_autopilot_opens_one_pull_request_for_all_runs(sim, http, clock):
    sim.autopilot, sim.github = 1, GitHubSimulator()
    sim.github.add_source("acme/shop", default_branch="trunk")
    http.post("/agents", json=TASK | {"agentId": AGENT_ID})
    clock.shift(4)
    http.post(f"/agents/{AGENT_ID}/runs", json={"prompt": {"text": "Add a test"}})
    clock.shift(4)
    runs = http.get(f"/agents/{AGENT_ID}/runs").json()["items"]
    assert [run["status"] for run in runs] == ["FINISHED", "FINISHED"]
    assert [pull.url for pull in sim.github.pulls] == [runs[0]["git"]["branches"][0]["prUrl"]]


def test_a_steer_needs_the_feature_and_becomes_a_follow_up_after_the_end(sim, http):
    session = sim.add_session()
    path, steer = f"/agents/{session.id}/runs", {"prompt": {"text": "More"}, "delivery": "steer"}
    assert http.post(path, json=steer).json() == {"delivery": "steered", "runId": session.run.id}
    session.complete()
    assert http.post(path, json=steer).json() == {"delivery": "queued", "runId": session.runs[1].id}
    sim.steering = False
    assert refusal(http.post(path, json=steer))[1] == "feature_unavailable"


def test_the_limit_on_agents_has_no_code_of_its_own(sim, http):
    sim.concurrent_limit = 0
    assert refusal(http.post("/agents", json=TASK)) == (400, "validation_error")
