import httpx
import pytest

from backlog.simulator.github import GitHubSimulator
from backlog.simulator.jules import JulesSimulator

REPO = "acme/shop"


@pytest.fixture
def sim(clock):
    with GitHubSimulator(autopilot=10) as simulator:
        yield simulator


@pytest.fixture
def pull(sim):
    return sim.open_pull(REPO, head="fix")


@pytest.fixture
def get(sim):
    headers = {"Authorization": f"Bearer {sim.key}"}
    with httpx.Client(headers=headers, trust_env=False, verify=False) as client:
        yield lambda path, **options: client.get(f"{sim.url}/repos/{REPO}/{path}", **options)


def test_a_merge_is_only_closed_and_lists_say_nothing_of_mergeability(pull, get):
    assert [get("pulls/1").json()["mergeable"] for _ in range(2)] == [None, True]
    assert "mergeable" not in get("pulls").json()[0]
    pull.merge()
    assert get("pulls").json() == []
    assert get("pulls/1").json()["state"] == "closed"


def test_neither_checks_nor_conflicts_count_as_an_update(sim, pull, get, clock):
    def latest_first():
        clock.shift(5)
        return [each["number"] for each in get("pulls?sort=updated&direction=desc").json()]

    sim.open_pull(REPO, head="newer")
    tip = get("branches/main").json()["commit"]["sha"]
    clock.shift(5)
    pull.set_check("tests", "failure")
    pull.conflict()
    assert latest_first() == [2, 1]
    assert get("branches/main").json()["commit"]["sha"] != tip
    pull.review("APPROVED")
    assert latest_first() == [1, 2]


def test_an_id_is_not_a_number(pull, get):
    assert get("pulls/1").json()["id"] == pull.id
    assert get(f"pulls/{pull.id}").status_code == 404


def test_a_commit_that_waits_for_approval_is_pending_with_no_check_runs(pull, get):
    pull.set_check("tests", "action_required")
    status = get(f"commits/{pull.head_sha}/status").json()
    assert (status["state"], status["statuses"]) == ("pending", [])
    assert get(f"commits/{pull.head_sha}/check-runs").json()["check_runs"] == []
    assert get("actions/runs").json()["workflow_runs"][0]["conclusion"] == "action_required"


def test_issues_include_pull_requests_and_a_head_needs_its_owner(sim, pull, get):
    sim.add_issue(REPO, "Slow search")
    assert ["pull_request" in issue for issue in get("issues").json()] == [False, True]
    assert len(get("pulls?head=other").json()) == 1
    assert get("pulls?head=acme:other").json() == []


def test_everything_but_a_304_costs_quota(sim, pull, get):
    etag = get("issues").headers["ETag"]
    unchanged = get("issues", headers={"If-None-Match": etag})
    assert (unchanged.status_code, unchanged.headers["X-RateLimit-Remaining"]) == (304, "4999")
    assert get("pulls/9").headers["X-RateLimit-Remaining"] == "4998"


def test_a_renamed_repository_redirects_unless_it_is_hidden(sim, pull, get):
    sim.rename(REPO, "acme/store")
    moved = get("pulls?state=all")
    assert moved.status_code == 301
    assert moved.headers["Location"] == f"{sim.url}/repos/acme/store/pulls?state=all"
    sim.hide("acme/store")
    assert get("pulls").status_code == 404


def test_the_autopilot_passes_the_checks_and_then_merges(sim, pull, clock):
    seen = []
    for seconds in (10, 20, 150):
        clock.shift(seconds)
        conclusions = {check.conclusion for check in sim.pull(pull.url).checks}
        seen.append((conclusions, pull.merged_at is not None))
    assert seen == [({None}, False), ({"success"}, False), ({"success"}, True)]


def test_the_autopilot_merges_nothing_that_a_person_would_not(sim, pull, clock):
    pull.conflict()
    sim.open_pull(REPO, head="draft", draft=True)
    sim.open_pull(REPO, head="red").set_check("tests", "failure")
    sim.open_pull(REPO, head="held", autopilot=False)
    clock.shift(3600)
    assert [each.state for each in sim.pulls] == ["open"] * 4


def test_jules_opens_its_pull_request_here_and_pushes_a_follow_up_to_it(sim):
    sim.add_issue(REPO, "Takes the first number")
    session = JulesSimulator(github=sim).add_session("Fix the cart", REPO, branch="dev")
    session.complete()
    pull = sim.pull(session.pull_request_url)
    assert (pull.number, pull.title, pull.base) == (2, "Fix the cart", "dev")
    first_sha = pull.head_sha
    session.complete()
    assert sim.pulls == [pull]
    assert pull.head_sha != first_sha
