from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from backlog.simulator.faults import Status


def test_a_waiting_session_holds_its_slot_until_it_is_archived(sim, http, create):
    sim.concurrent_limit = 1
    session = sim.add_session()
    session.ask("Which database?")
    assert create().json()["error"]["status"] == "FAILED_PRECONDITION"
    assert http.post(f"{session.name}:archive", json={}).json()["state"] == "PAUSED"
    assert http.get("/sessions").json() == {}
    everything = {"filter": "archived = true OR archived = false"}
    assert http.get("/sessions", params=everything).json()["sessions"][0]["archived"] is True
    assert create().status_code == 200
    assert sim.peak_concurrent == 1
    assert "archived" not in http.post(f"{session.name}:unarchive", json={}).json()
    assert sim.peak_concurrent == 2


@pytest.mark.parametrize("code", [400, 403, 429])
def test_failed_tasks_count_against_the_rolling_day(sim, create, clock, code):
    sim.daily_limit, sim.limit_code = 1, code
    sim.add_session().fail()
    assert create().status_code == code
    clock.shift(timedelta(days=1))
    assert create().status_code == 200


def test_a_refused_create_can_have_started_a_session(sim, create):
    sim.inject(Status(400, status="FAILED_PRECONDITION"), on="create", after=True)
    assert create().json()["error"]["status"] == "FAILED_PRECONDITION"
    assert len(sim.sessions) == 1


def test_creates_at_once_mostly_fail_blaming_the_source(sim, create):
    sim.latency = 0.3
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda _: create(), range(10)))
    errors = [answer.json()["error"]["message"] for answer in answers if answer.is_error]
    assert 5 < len(errors) == 10 - len(sim.sessions) < 10
    assert set(errors) == {"Source sources/github/acme/shop was not found."}


def test_a_new_session_and_its_activities_can_give_404_at_first(sim, http, create, clock):
    sim.session_delay, sim.activities_delay = 2, 4
    name = create().json()["name"]
    for expected in ([404, 404], [200, 404], [200, 200]):
        assert [http.get(name + path).status_code for path in ("", "/activities")] == expected
        clock.shift(2)


@pytest.mark.parametrize(("revives", "state"), [(True, "IN_PROGRESS"), (False, "COMPLETED")])
def test_an_unapproved_plan_completes_and_may_be_revived(sim, http, clock, revives, state):
    sim.plan_lifetime, sim.approval_revives = 600, revives
    session = sim.add_session()
    session.propose_plan()
    clock.shift(600)
    expired = http.get(session.name).json()
    assert (expired["state"], expired.get("outputs")) == ("COMPLETED", None)
    assert http.post(f"{session.name}:approvePlan", json={}).json() == {}
    assert session.state == state
    assert ("planApproved" in http.get(f"{session.name}/activities").text) is revives


def test_state_and_update_time_can_lag_behind_a_message(sim, http, clock):
    sim.state_lags = sim.empty_bodies = True
    session = sim.add_session()
    session.ask("Which database?")
    before = http.get(session.name).json()
    clock.shift(60)
    answer = http.post(f"{session.name}:sendMessage", json={"prompt": "SQLite"})
    assert (answer.status_code, answer.content) == (200, b"")
    assert session.messages == ["SQLite"]
    assert http.get(session.name).json() == before


def test_activity_lists_allow_120_a_minute_and_give_no_retry_after(sim, http, clock):
    path = f"{sim.add_session().name}/activities"
    answers = [http.get(path) for _ in range(121)]
    assert [answer.status_code for answer in answers] == [200] * 120 + [429]
    assert "Retry-After" not in answers[-1].headers
    clock.shift(60)
    assert http.get(path).status_code == 200
