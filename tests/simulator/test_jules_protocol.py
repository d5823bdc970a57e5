import re
from datetime import UTC, datetime, timedelta

import pytest

MASK = "nextPageToken,sessions(id,state,outputs.pullRequest.url)"


def test_a_bad_key_is_told_that_keys_are_not_supported(sim, http):
    sim.key = "another"
    error = http.get("/sources").json()["error"]
    assert (error["code"], error["status"]) == (401, "UNAUTHENTICATED")
    assert "not supported" in error["message"]


def test_sources_are_read_by_name_or_filtered(sim, http):
    sim.add_source("acme/site", private=False)
    sim.add_source("acme/docs")
    shop = http.get("/sources/github/acme/shop").json()
    assert shop["githubRepo"]["defaultBranch"] == {"displayName": "trunk"}
    wanted = "name=sources/github/acme/shop OR name=sources/github/acme/site"
    first, second = http.get("/sources", params={"filter": wanted}).json()["sources"]
    assert first == shop
    assert "isPrivate" not in second["githubRepo"]
    assert http.get("/sources/github/acme%2Fshop").status_code == 404


def test_a_create_gives_a_huge_id_and_no_state_or_times(sim, http, create):
    answer = create("Line one\nLine two", branch="dev", requirePlanApproval=True).json()
    assert int(answer["id"]) >= 2**64
    assert answer["title"] == "Line one\nLine two"
    assert not {"state", "createTime", "updateTime"} & answer.keys()
    assert (sim.sessions[0].branch, sim.sessions[0].require_plan_approval) == ("dev", True)
    read = http.get(answer["name"]).json()
    assert read["state"] == "QUEUED"
    assert re.search(r"\.\d{6}Z", read["createTime"])
    assert re.search(r"\.\d{9}Z", read["updateTime"])


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"repo": "acme/unconnected"}, 404),
        ({"branch": "main"}, 400),
        ({"prompt": ""}, 400),
        ({"requestId": "1"}, 400),
        ({"automationMode": "NONE"}, 400),
        ({"requirePlanApproval": "yes"}, 400),
        ({"sourceContext": {"source": "sources/github/acme/shop", "branch": "dev"}}, 400),
    ],
)
def test_a_bad_create_starts_nothing(sim, create, fields, code):
    assert create(**fields).status_code == code
    assert sim.sessions == []


@pytest.mark.parametrize(
    "query",
    [
        {"createTime": "2026-01-01T00:00:00Z"},
        {"filter": "state = FAILED"},
        {"filter": 'create_time>"2026-01-01T00:00:00"'},
        {"pageSize": "many"},
        {"pageToken": "stale"},
        {"fields": "activities(id,colour)"},
        {"fields": "activities(id"},
    ],
)
def test_a_bad_parameter_is_refused(sim, http, query):
    assert http.get(f"{sim.add_session().name}/activities", params=query).status_code == 400


def test_sessions_are_paged_newest_first_and_at_most_a_hundred(sim, http):
    ids = [sim.add_session().id for _ in range(101)]
    oldest = sim.add_session(created_at=datetime.now(UTC) - timedelta(days=1))
    assert len(http.get("/sessions").json()["sessions"]) == 30
    first = http.get("/sessions", params={"pageSize": 500}).json()
    last = http.get("/sessions", params={"pageToken": first["nextPageToken"]}).json()
    assert [each["id"] for each in first["sessions"]] == ids[:0:-1]
    assert [each["id"] for each in last["sessions"]] == [ids[0], oldest.id]
    assert "nextPageToken" not in last


def test_a_mask_trims_a_list_unless_masks_are_refused(sim, http):
    session = sim.add_session(repo="acme/shop")
    session.complete()
    outputs = [{}, {"pullRequest": {"url": "https://github.com/acme/shop/pull/1"}}]
    assert http.get("/sessions", params={"fields": MASK}).json() == {
        "sessions": [{"id": session.id, "state": "COMPLETED", "outputs": outputs}]
    }
    sim.refuse_masks = True
    assert http.get("/sessions", params={"fields": MASK}).status_code == 400


def test_empty_and_zero_values_are_left_out(sim, http):
    session = sim.add_session()
    assert http.get(f"{session.name}/activities").json() == {}
    session.propose_plan(["First", "Second"])
    session.work(command="true", patch="")
    session.complete(pull_request=False, patch="")
    plan, work, end = http.get(f"{session.name}/activities").json()["activities"]
    assert [step.get("index") for step in plan["planGenerated"]["plan"]["steps"]] == [None, 1]
    assert work["artifacts"][0] == {"bashOutput": {"command": "true"}}
    assert "unidiffPatch" not in work["artifacts"][1]["changeSet"]["gitPatch"]
    assert end["sessionCompleted"] == {}
    assert http.get(end["name"]).json() == end
    assert not {"sourceContext", "outputs", "archived"} & http.get(session.name).json().keys()


def test_the_time_cursor_is_exclusive_to_the_nanosecond(sim, http, clock):
    session = sim.add_session()
    for _ in range(3):
        session.work()
    path = f"{session.name}/activities"
    activities = http.get(path).json()["activities"]

    def after(time):
        return http.get(path, params={"filter": f'create_time>"{time}"'}).json()["activities"]

    assert after("2026-10-01T09:00:00Z") == activities[1:]
    assert after("2026-10-01T09:00:00.000001+00:00") == activities[1:]
    assert after("2026-10-01T09:00:00.000001417Z") == activities[2:]


def test_a_session_can_be_misshapen_unlisted_gone_or_deleted(sim, http):
    odd, unlisted, gone, deleted = (sim.add_session() for _ in range(4))
    odd.overrides, unlisted.listed = {"state": 7}, False
    gone.vanish()
    assert http.delete(deleted.name).json() == {}
    assert [each["state"] for each in http.get("/sessions").json()["sessions"]] == [7]
    assert [http.get(s.name).status_code for s in (unlisted, gone, deleted)] == [200, 404, 404]
